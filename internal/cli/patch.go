package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/patch"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

func (a *app) patchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "patch RUN",
		Short: "Have a model fix a hunt's bugs or incidents, and prove each fix",
		Long: `Have a model draft a fix for each bug of a hunt, and put it to the whole proof:
vet, build, reproduce, test, compare coverage, fuzz again, and set a fresh agent on
it. The evidence of a failure goes back to the model, for a few rounds.

An incident from logs has a proof of its own, by replay. The result is a diff, for a
crash with a regression test. Nothing is applied without --apply.
The exit status is 0 only if every patch is proven.` + runHelp,
		Example: "  caulk patch last --model anthropic/MODEL\n  caulk patch last --bug 3f2a --apply",
		Args:    cobra.ExactArgs(1),
	}
	f, rounds, length := addRunFlags(cmd).withModel(cmd), config.Count(4), config.Duration(time.Minute)
	var request patch.Request
	cmd.Flags().StringVar(&request.Bug, "bug", "", "patch only the bug with this `ID`, or the start of it")
	cmd.Flags().Var(&rounds, "rounds", "the most proofs that one bug's patch may fail")
	cmd.Flags().Var(&length, "time", "how long to fuzz each draft")
	cmd.Flags().BoolVar(&request.Again, "again", false, "write another patch for a bug that has a proven one")
	cmd.Flags().BoolVar(&request.Apply, "apply", false, "write the proven patch into the working tree")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		request.Rounds, request.Time = int(rounds), time.Duration(length)
		return a.withRun(ctx, args[0], func(dir *run.Dir) error {
			if err := onlyForHunts(cmd, dir, "time"); err != nil {
				return err
			}
			return a.patch(ctx, dir, request, f)
		})
	})
	return cmd
}

// casebook opens either kind of hunt. It lays the model that was asked for over the run's own, and returns the result in choice.
func (a *app) casebook(ctx context.Context, dir *run.Dir, f *runFlags, choice *agent.Choice, roles []role.Definition) (patch.Casebook, error) {
	if dir.Manifest.Kind == loghunt.Kind {
		hunted, err := loghunt.RequestOf(dir)
		if err != nil {
			return nil, err
		}
		hunted.Agents = choice.Or(hunted.Agents.ForLater())
		pipeline, err := a.logsPipeline(ctx, f, &hunted, roles)
		if *choice = hunted.Agents; err != nil {
			return nil, err
		}
		return pipeline.OpenCasebook(dir, hunted)
	}
	hunted, err := hunt.RequestOf(dir)
	if err != nil {
		return nil, err
	}
	hunted.Agents = choice.Or(hunted.Agents.ForLater())
	pipeline, err := a.huntPipeline(ctx, f, &hunted, roles)
	if *choice = hunted.Agents; err != nil {
		return nil, err
	}
	return pipeline.OpenCasebook(dir, hunted)
}

func (a *app) patch(ctx context.Context, dir *run.Dir, request patch.Request, f *runFlags) error {
	book, err := a.casebook(ctx, dir, f, &request.Agents, patch.Roles())
	if err != nil {
		return err
	}
	result, err := patch.Run(ctx, book, request)
	if err != nil {
		return a.adviseResume(dir, err)
	}
	err = a.present(f.format, struct {
		schema
		report.Patches
	}{currentSchema, result}, func(t report.Terminal) { t.Patches(result) })
	if err != nil || result.Proven() == len(result.Patches) {
		return err
	}
	return cmp.Or[error](modelFailure(result.ModelFailure), exitFindings)
}
