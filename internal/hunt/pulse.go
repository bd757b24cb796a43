package hunt

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	viewInterval = 500 * time.Millisecond
	viewsPerBeat = 4
)

// pulse keeps the heartbeat, which is also the record of how much of the time is spent.
type pulse struct {
	mu   sync.Mutex
	last report.Heartbeat
	// following has been at work since began.
	following *campaign
	began     time.Time
}

func loadPulse(dir *run.Dir) *pulse {
	p := &pulse{last: report.Heartbeat{Harnesses: []report.Harness{}}}
	_ = dir.Load(heartbeatFile, &p.last) // without one, the time starts anew
	return p
}

func (p *pulse) read() report.Heartbeat {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.last
	if p.following != nil {
		now.Fuzzed, now.Harnesses = now.Fuzzed+min(time.Since(p.began), p.following.length).Milliseconds(), p.following.stats()
	}
	return now
}

func (p *pulse) statsOf(harness string) report.Harness {
	all := p.read().Harnesses
	if i := slices.IndexFunc(all, func(h report.Harness) bool { return h.Name == harness }); i >= 0 {
		return all[i]
	}
	return report.Harness{}
}

// follow counts a campaign's time and figures until the returned function is called.
func (p *pulse) follow(c *campaign) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.following, p.began = c, time.Now()
	before := p.last.Fuzzed
	return func() {
		final := p.read()
		p.mu.Lock()
		defer p.mu.Unlock()
		if c.length-time.Since(p.began) < shortestSession { // too little for another session
			final.Fuzzed = before + (c.length + time.Millisecond - 1).Milliseconds()
		}
		p.last, p.following = final, nil
	}
}

// beat writes the heartbeat and feeds the live view until the returned function is called.
func (p *pulse) beat(j *job) (stop func()) {
	write := func() {
		now := p.read()
		now.Time, now.PID = time.Now().UTC(), os.Getpid()
		_ = j.dir.Save(heartbeatFile, now) // a disk that fails here fails the next bug too
	}
	done := make(chan struct{})
	var beating sync.WaitGroup
	var plotted report.Point
	plot := func() {
		if now := p.read().Point(j.ledger.countNew()); now.Fuzzed > 0 && (now.Coverage != plotted.Coverage || now.Bugs != plotted.Bugs) {
			j.dir.Append(curveFile, now)
			plotted = now
		}
	}
	beating.Go(func() {
		for view := 0; ; view++ {
			if plot(); view%viewsPerBeat == 0 {
				write()
			}
			select {
			case <-done:
				plot()
				write()
				return
			case <-time.After(viewInterval):
				p.show(j)
			}
		}
	})
	return func() {
		close(done)
		beating.Wait()
	}
}

func (p *pulse) show(j *job) {
	now := p.read()
	executions, coverage := now.Totals()
	p.mu.Lock()
	fuzzing := p.following != nil
	p.mu.Unlock()
	message := ""
	if fuzzing {
		left := max(j.Time-time.Duration(now.Fuzzed)*time.Millisecond, 0).Round(time.Second)
		message = fmt.Sprintf("%s executions (%s/s), coverage %d, %s, %s left,", text.Amount(executions), text.Amount(executions*1000/max(now.Fuzzed, 1)),
			coverage, text.Count(j.ledger.countNew(), "bug"), left)
	}
	if n := j.team.AtWork(); n > 0 {
		message = strings.TrimSpace(message + " " + text.Count(n, "agent") + " at work,")
	}
	j.emit.Send(run.Event{Kind: run.Progress, Message: message})
}

// Curve returns the moments at which a hunt's coverage or number of bugs changed.
func Curve(dir *run.Dir) []report.Point {
	return slices.Collect(run.Lines[report.Point](dir, curveFile))
}
