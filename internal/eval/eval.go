// Package eval measures an operator's model. It lays out each case of a suite,
// runs the real pipeline on it, and judges the run by what it left on disk.
package eval

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/eval/suite"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	// mostErrors in a row end an eval, since each case would wait out the same outage.
	mostErrors = 2
)

// Pipeline holds what measuring needs from the machine and its operator.
type Pipeline struct {
	Manager *sandbox.Manager
	Runs    run.Store
	// Agency's limits on a run's tokens and cost hold for the whole eval.
	Agency agent.Agency
	// Isolation is the level of builds, until a model's code raises it.
	Isolation sandbox.Level
	Limits    sandbox.Limits
	// GoVersion is that of the installed go command.
	GoVersion string
	Version   string
	Show      run.Emit
}

// Request is what is to be measured.
type Request struct {
	Cases  []suite.Case
	Repeat int
	// Dir gets a directory for each case.
	Dir string
	// Port is that of the server which orders name; zero takes a free one.
	Port uint16
}

// Roles are those that cases use. Those that only write about a result are left out, as no score depends on them.
func Roles() []role.Definition {
	return []role.Definition{
		role.Recon().Definition, role.Harness().Definition, role.Seeder().Definition, role.Finder().Definition,
		role.Patcher().Definition, role.Challenger().Definition, role.Repairer().Definition,
	}
}

// NeededRoles are those without which a case cannot be passed.
func NeededRoles(c suite.Case) []role.Definition {
	switch {
	case c.Task == suite.Upgrades:
		return []role.Definition{role.Repairer().Definition}
	case c.Task == suite.Patches:
		return []role.Definition{role.Patcher().Definition}
	case c.HasHarness():
		return []role.Definition{role.Finder().Definition}
	}
	return []role.Definition{role.Recon().Definition, role.Harness().Definition, role.Finder().Definition}
}

// Run takes the cases one after the other, in whole rounds. The result is on disk after each.
func (p Pipeline) Run(ctx context.Context, request Request) (report.Eval, error) {
	result := report.Eval{Dir: request.Dir}
	if err := disk.MkdirUnversioned(request.Dir); err != nil {
		return result, err
	}
	errorsInARow := 0
	for round := 1; round <= request.Repeat; round++ {
		for _, c := range request.Cases {
			t := &trial{Pipeline: p, Case: c, path: filepath.Join(request.Dir, c.Name), port: request.Port}
			if request.Repeat > 1 {
				t.path += fmt.Sprint("-", round)
			}
			outcome := report.EvalCase{Suite: c.Suite, Name: c.Name, Round: round, Result: report.NotRun, Priced: true, Models: []string{}}
			switch affordable := spend(&t.Agency.Settings.Limits.Run, result.Spent); {
			case !affordable || result.IsCut():
				outcome.Detail = "the budget is used up"
			case errorsInARow >= mostErrors:
				outcome.Detail = "the last " + text.Count(mostErrors, "case") + " ended in errors"
			default:
				if err := t.measure(ctx, &outcome); err != nil {
					return result, err
				}
				if errorsInARow++; outcome.Result != report.Errored {
					errorsInARow = 0
				}
			}
			result.Add(outcome)
			if err := disk.WriteJSON(filepath.Join(request.Dir, run.ResultFile), result.Document()); err != nil {
				return result, err
			}
		}
	}
	return result, nil
}

// spend lowers the limits by what is spent, and reports whether anything is left. A limit of zero would be none.
func spend(limits *config.AgentLimits, spent agent.Spent) bool {
	tokens, cost := limits.Tokens-config.Count(spent.Tokens.Total()), limits.Cost-config.Money(spent.Cost)
	if limits.Tokens > 0 && tokens <= 0 || limits.Cost > 0 && cost <= 0 {
		return false
	}
	limits.Tokens, limits.Cost = max(tokens, 0), max(cost, 0)
	return true
}

// measure returns an error only if somebody has stopped the eval. Any other is the case's outcome.
func (t *trial) measure(ctx context.Context, outcome *report.EvalCase) error {
	t.Show.Notef("case %s: %s", filepath.Base(t.path), t.About)
	began := time.Now()
	err := t.run(ctx, outcome)
	if ctx.Err() != nil || errors.Is(err, run.ErrStopped) {
		return errors.Join(err, context.Cause(ctx))
	}
	if err != nil {
		outcome.Result, outcome.Detail = report.Errored, err.Error()
	}
	outcome.Duration = time.Since(began).Milliseconds()
	t.Show.Notef("case %s: %s: %s", filepath.Base(t.path), outcome.Result, text.Shorten(outcome.Detail, 200))
	return nil
}
