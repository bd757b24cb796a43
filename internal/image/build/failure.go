package build

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// stop is the step at which a build ended, with its last lines.
type stop struct {
	said []string
	// stage counts from 0, and left is how many of its numbered steps follow.
	stage, left int
	begun       bool
	// numbered picks the instructions that count. Without it all do.
	numbered func(*dockerfile.Instruction) bool
}

func (s *stop) keep(line string) {
	const mostLines, widest = 12, 300
	if line != "" {
		s.said = append(s.said[max(len(s.said)+1-mostLines, 0):], text.Shorten(line, widest))
	}
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// explain says whose failure a build's is.
func (w *workshop) explain(end stop) error {
	if err := w.plan.bases.pullFailure(); err != nil {
		return w.plan.named(err)
	}
	command := "building " + w.plan.Dockerfile
	if end.begun && end.stage < len(w.plan.stages) {
		steps := w.copy.steps[w.plan.stages[end.stage]]
		if end.numbered != nil {
			steps = slices.DeleteFunc(slices.Clone(steps), func(in *dockerfile.Instruction) bool { return !end.numbered(in) })
		}
		if i := len(steps) - 1 - end.left; i >= 0 && i < len(steps) && steps[i] != nil {
			command = w.plan.describe(steps[i])
		}
	}
	refused := w.refusals.String()
	if err := w.gate.NetworkFailure(); err != nil && refused == "" {
		return fmt.Errorf("`%s` could not download: %w; check the network", command, err)
	}
	return sandbox.Failed(command, strings.TrimSpace(strings.Join(append(end.said, refused), "\n")))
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
