package hunt

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const (
	shortestSession = 2 * time.Second
	// A harness's first sessions are short, so that what they learn is soon shared.
	firstSession   = 8 * time.Second
	longestSession = time.Minute
	gainingWeight  = 4
	focusWeight    = 3
	// A harness is given up after this many sessions in a row that a limit ended.
	mostSetbacks = 3
	// The guard is taken off a harness after this many of its finds came to nothing.
	mostFalseAlarms = 4
)

// contender is one harness in a campaign.
type contender struct {
	fuzz.Harness
	corpus  *corpus
	stats   report.Harness
	history fuzz.History
	focused bool
	// stale means that its last session found no new coverage.
	stale bool
	// least is the shortest session that is of use to it.
	least time.Duration
	// share is the time that it has been given, over its weight at the time.
	share                 time.Duration
	setbacks, falseAlarms int
	failure               error
}

func (c *contender) weight() time.Duration {
	weight := time.Duration(1)
	if !c.stale {
		weight *= gainingWeight
	}
	if c.focused {
		weight *= focusWeight
	}
	return weight
}

// allowForStart gives a harness that has yet to run an input a longer session next time, and says so meanwhile.
func (c *contender) allowForStart(length time.Duration) {
	if c.stats.Problem = ""; c.stats.Executions == 0 {
		c.least, c.stats.Problem = min(4*length, longestSession), "its sessions ended before it had started; hunt for longer"
	}
}

// campaign shares cores and time between harnesses. Each session has a fresh
// sandbox, so nothing that a harness leaves behind outlasts it.
type campaign struct {
	build  *build
	length time.Duration
	jobs   int
	logDir string
	leads  Leads
	found  func(fuzz.Harness, fuzz.Find)

	mu         sync.Mutex
	contenders []*contender
	ends       time.Time
}

func (c *campaign) enter(h fuzz.Harness, corpus *corpus, stats report.Harness) {
	stats.Name, stats.Language, stats.Problem = h.Name, h.Language, ""
	focused := c.leads.favours(h) || slices.ContainsFunc(c.build.target.Settings.Fuzz.Focus, func(word string) bool {
		return word != "" && strings.Contains(strings.ToLower(h.Name+" "+h.Source), strings.ToLower(word))
	})
	entrant := &contender{Harness: h, corpus: corpus, stats: stats, focused: focused}
	entrant.share = time.Duration(stats.Fuzzed) * time.Millisecond / entrant.weight() // one that has had no turn goes first
	c.contenders = append(c.contenders, entrant)
}

// run fuzzes until the time is up or stop ends. It fails if every harness had to be given up.
func (c *campaign) run(ctx, stop context.Context) error {
	c.ends = time.Now().Add(c.length)
	workers, ctx := errgroup.WithContext(ctx)
	for range c.jobs {
		workers.Go(func() error {
			for stop.Err() == nil {
				next, length := c.next(time.Until(c.ends))
				if next == nil {
					break
				}
				if err := c.session(ctx, stop, next, length); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil || slices.ContainsFunc(c.contenders, func(h *contender) bool { return h.failure == nil }) {
		return err
	}
	return c.contenders[0].failure
}

// next picks the harness that has had the least for its weight.
func (c *campaign) next(left time.Duration) (*contender, time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	able := slices.DeleteFunc(slices.Clone(c.contenders), func(h *contender) bool { return h.failure != nil })
	if len(able) == 0 || left <= min(shortestSession/2, c.length/2) {
		return nil, 0
	}
	next := slices.MinFunc(able, func(a, b *contender) int { return cmp.Compare(a.share, b.share) })
	const rounds = 4
	length := min(max(c.length*time.Duration(c.jobs)/time.Duration(rounds*len(able)), shortestSession), firstSession<<min(next.history.Sessions, 4), longestSession)
	if len(able) == 1 { // there is nobody to make way for
		length = min(firstSession<<min(2*next.history.Sessions, 6), 2*longestSession)
	}
	if length = max(length, next.least); left < length+shortestSession {
		length = left
	}
	next.share += length / next.weight()
	return next, length
}

func (c *campaign) session(ctx, stop context.Context, h *contender, length time.Duration) error {
	j := c.build.job
	log, err := j.dir.CreateLog(path.Join(c.logDir, h.Name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	c.mu.Lock()
	history, covered, began := h.history, h.stats.Coverage, time.Now()
	history.Unguarded = h.falseAlarms >= mostFalseAlarms
	c.mu.Unlock()
	s := &fuzz.Session{
		Harness: h.Harness, History: history, Symbols: &c.build.symbols, MemoryBytes: j.Limits.WithDefaults().Memory, Length: length, Log: &boundedLog{log, 1 << 20},
		Found: func(find fuzz.Find) { c.found(h.Harness, find) },
		Progress: func(executions int64, coverage int) {
			c.mu.Lock()
			defer c.mu.Unlock()
			h.stats.Executions, h.stats.Coverage = h.stats.Executions+executions, max(h.stats.Coverage, coverage)
		},
	}
	size, err := c.fuzz(ctx, stop, s, h.corpus)

	c.mu.Lock()
	defer c.mu.Unlock()
	h.history.Learn(history, s.History)
	h.stats.Fuzzed += time.Since(began).Milliseconds()
	h.stale = h.stats.Coverage <= covered
	_, limited := errors.AsType[sandbox.LimitError](err)
	switch {
	case err == nil:
		if h.stats.Corpus, h.setbacks = size, 0; stop.Err() == nil || h.stats.Executions > 0 {
			h.allowForStart(length)
		}
	case limited && h.setbacks+1 < mostSetbacks:
		h.setbacks++
		j.emit.Warnf("%s: %v", h.Name, err)
	case limited || cannotRun(err):
		if h.failure == nil {
			j.emit.Warnf("%s is given up: %s", h.Name, strings.ReplaceAll(err.Error(), "\n", " "))
		}
		h.failure, h.stats.Problem = err, strings.Replace(err.Error(), "\n", " ", 1)
	default:
		return err
	}
	return nil
}

func (c *campaign) fuzz(ctx, stop context.Context, s *fuzz.Session, corpus *corpus) (size int, err error) {
	if s.Box, err = c.build.start(ctx, s.Harness); err != nil {
		return 0, err
	}
	defer s.Box.Close()
	before, err := corpus.entries()
	if err != nil {
		return 0, err
	}
	files, err := treeOf(before)
	if err != nil {
		return 0, err
	}
	if files, err = s.Run(stop, languageOf(s.Harness), files); err != nil {
		return 0, err
	}
	return corpus.update(before, entriesOf(files))
}

func (c *campaign) noteFalseAlarm(harness string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.contenders {
		if h.Name == harness {
			h.falseAlarms++
		}
	}
}

func (c *campaign) stats() []report.Harness {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := make([]report.Harness, len(c.contenders))
	for i, h := range c.contenders {
		stats[i] = h.stats
	}
	return stats
}

// boundedLog drops what is past its limit, so a flood of crashes fills no disk.
type boundedLog struct {
	to   io.Writer
	left int
}

func (l *boundedLog) Write(p []byte) (int, error) {
	n, err := l.to.Write(p[:min(len(p), l.left)])
	l.left -= n
	return len(p), err
}
