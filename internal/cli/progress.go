package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	redrawInterval = 100 * time.Millisecond
	// Away from a terminal, a step that takes long says so after this, then ever more rarely.
	firstReminder = 3 * time.Second
)

// progress shows events: with a live last line on a terminal, as plain lines elsewhere.
type progress struct {
	terminal report.Terminal
	live     bool

	mu      sync.Mutex
	printed bool
	drawn   bool
	// steps are the ones in progress, innermost last.
	steps []runningStep
	timer *time.Timer
}

type runningStep struct {
	name        string
	began       time.Time
	remindAfter time.Duration
	done, total int64
	// figures stand in for a meter.
	figures string
}

func newProgress(w io.Writer) *progress {
	_, isTerminal := terminalWidth(w)
	return &progress{terminal: terminalFor(w), live: isTerminal && os.Getenv("TERM") != "dumb"}
}

func (p *progress) show(event run.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.steps) - 1
	switch event.Kind {
	case run.Began:
		if p.steps = append(p.steps, runningStep{name: event.Step, began: event.Time, remindAfter: firstReminder}); p.timer == nil {
			p.timer = time.AfterFunc(redrawInterval, p.tick)
		}
	case run.Progress:
		if last >= 0 {
			p.steps[last].done, p.steps[last].total, p.steps[last].figures = event.Done, event.Total, event.Message
		}
	case run.Ended:
		p.steps = p.steps[:max(last, 0)]
		fallthrough
	default:
		p.erase()
		p.printed = true
		printEvent(p.terminal, event)
	}
}

func printEvent(t report.Terminal, event run.Event) {
	switch event.Kind { //nolint:exhaustive // the others have no line of their own
	case run.Ended:
		step := event.Step
		if event.Message != "" {
			step += ": " + text.Shorten(event.Message, 200)
		}
		t.Line("", report.Mark(proof.Status(event.Status)), report.Cell{Text: step}, report.Cell{Style: report.Dim, Text: report.Elapsed(event.Duration)})
	case run.Warning:
		t.Line("", report.Cell{Style: report.Yellow, Text: "warning:"}, report.Cell{Text: event.Message})
	case run.Found:
		t.Line("", report.Cell{Style: report.Red, Text: "bug"}, report.Cell{Text: event.Message})
	case run.Action:
		t.Line("  ", report.Cell{Style: report.Dim, Text: event.Step}, report.Cell{Text: event.Message})
	case run.Note:
		t.Textf(report.Dim, "%s", event.Message)
	}
}

func (p *progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.steps) == 0 {
		p.timer = nil
		return
	}
	p.timer.Reset(redrawInterval)
	step := &p.steps[len(p.steps)-1]
	elapsed := time.Since(step.began)
	line := text.Line(fmt.Sprintf("%s %s %s", step.name, step.meter(), report.Elapsed(elapsed.Milliseconds())))
	if p.live {
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		width, _ := terminalWidth(p.terminal.Out)
		p.erase()
		fmt.Fprintf(p.terminal.Out, "%c %s", frames[int(elapsed/redrawInterval)%len(frames)], text.Shorten(line, max(width-3, 20)))
		p.drawn = true
	} else if elapsed > step.remindAfter {
		step.remindAfter += min(4*step.remindAfter, 30*time.Second)
		p.terminal.Textf(report.Plain, "… %s", line)
	}
}

func (s runningStep) meter() string {
	const barWidth = 20
	size := func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
	switch {
	case s.done == 0:
		return s.figures
	case s.total < s.done:
		return size(s.done)
	}
	filled := int(barWidth * s.done / s.total)
	return fmt.Sprintf("%s%s %s of %s", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), size(s.done), size(s.total))
}

func (p *progress) erase() {
	if p.drawn {
		fmt.Fprint(p.terminal.Out, "\r\x1b[K")
		p.drawn = false
	}
}

// close clears the live line, before a result or an error is printed.
func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps = nil
	p.erase()
}
