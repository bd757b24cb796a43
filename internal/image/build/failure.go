package build

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// ending keeps the last lines of the step that buildah is at.
type ending struct {
	lines text.Lines
	kept  []string
	// stage counts from 0, and left is how many of its steps follow.
	stage, left int
	begun       bool
}

var (
	stepLine = regexp.MustCompile(`^(?:\[(\d+)/\d+\] )?STEP (\d+)/(\d+): `)
	chatter  = regexp.MustCompile(`^(-->|(\[\d+/\d+\] )?COMMIT\b|Copying |Getting image|Trying to pull|Writing manifest|Storing signatures|subprocess exited|time="[^"]*" level=warning)`)
	// The step that buildah quotes is the copy's, and the failure names the Dockerfile's own.
	quotedStep = regexp.MustCompile(`^[Ee]rror:? building at STEP ".*?": (while running runtime: )?`)
)

func (e *ending) Write(p []byte) (int, error) {
	e.lines.Feed(p, e.keep)
	return len(p), nil
}

func (e *ending) keep(raw []byte) {
	const mostLines, widest = 12, 300
	line := strings.TrimSpace(text.WithoutColour(string(raw)))
	if match := stepLine.FindStringSubmatch(line); match != nil {
		number := func(i int) int { n, _ := strconv.Atoi(match[i]); return n }
		e.stage, e.left, e.begun, e.kept = max(number(1)-1, 0), number(3)-number(2), true, nil
	} else if line != "" && !chatter.MatchString(line) {
		e.kept = append(e.kept[max(len(e.kept)+1-mostLines, 0):], text.Shorten(quotedStep.ReplaceAllString(line, ""), widest))
	}
}

// explain says whose failure a build's is.
func (w *workshop) explain(end *ending) error {
	end.lines.Flush(end.keep)
	if err := w.plan.bases.pullFailure(); err != nil {
		return w.plan.named(err)
	}
	command := "building " + w.plan.Dockerfile
	if end.begun && end.stage < len(w.plan.stages) {
		steps := w.copy.steps[w.plan.stages[end.stage]]
		if i := len(steps) - 1 - end.left; i >= 0 && i < len(steps) && steps[i] != nil {
			command = w.plan.describe(steps[i])
		}
	}
	refused := w.refusals.String()
	if err := w.gate.NetworkFailure(); err != nil && refused == "" {
		return fmt.Errorf("`%s` could not download: %w; check the network", command, err)
	}
	return sandbox.Failure{Command: command, Output: strings.TrimSpace(strings.Join(append(end.kept, refused), "\n"))}
}

func (p *plan) describe(in *dockerfile.Instruction) string {
	return fmt.Sprintf("%s:%d: %s", p.Dockerfile, in.Line, text.Shorten(strings.Join(strings.Fields(in.Text), " "), 100))
}

// refusals keeps the last few destinations that policy refused.
type refusals struct {
	mu   sync.Mutex
	said []string
}

func (r *refusals) note(d egress.Decision) {
	const most = 3
	r.mu.Lock()
	defer r.mu.Unlock()
	if refusal := (egress.Refusal{Decision: d}).Error(); !d.Allowed && !slices.Contains(r.said, refusal) {
		r.said = append(r.said[max(len(r.said)+1-most, 0):], refusal)
	}
}

func (r *refusals) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.said, "\n")
}
