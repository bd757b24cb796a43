package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/patch"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

func (a *app) patchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "patch RUN",
		Short: "Have a model fix a hunt's bugs, and prove each fix",
		Long: `Have a model draft a fix for each bug of a hunt, and put it to the whole proof:
vet, build, replay, test, compare coverage, fuzz again, and set a fresh agent on
it. The evidence of a failure goes back to the model, for a few rounds.

The result is a diff with a regression test. Nothing is applied without --apply.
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
		return a.withRun(ctx, args[0], func(dir *run.Dir) error { return a.patch(ctx, dir, request, f) })
	})
	return cmd
}

func (a *app) patch(ctx context.Context, dir *run.Dir, request patch.Request, f *runFlags) error {
	hunted, err := hunt.RequestOf(dir)
	if err != nil {
		return err
	}
	hunted.Agents = request.Agents.Or(hunted.Agents.ForLater())
	pipeline, err := a.huntPipeline(ctx, f, &hunted, patch.Roles())
	if err != nil {
		return err
	}
	request.Agents = hunted.Agents
	result, err := patch.Run(ctx, pipeline, dir, hunted, request)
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
