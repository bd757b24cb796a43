package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/tree"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify RUN",
		Short: "Put a patch to the proof, or replay a run's own",
		Long: `Check a patch in fresh sandboxes, on the source that the run keeps.

For a hunt, give your patch for one bug. caulk vets it, builds, reproduces, tests,
compares coverage, fuzzes again and, with a model, sets a fresh agent on it. For an
incident in logs it replays the requests, and compares the answers to ordinary
traffic. For a fix it proves the run's own patch again, or the one that you give.

The exit status is 0 only if the change is proven.` + runHelp,
		Example: "  caulk verify last\n  git diff >fix.diff && caulk verify last --bug 3f2a --diff fix.diff",
		Args:    cobra.ExactArgs(1),
	}
	f, length := addRunFlags(cmd).withModel(cmd), config.Duration(time.Minute)
	diffFile := cmd.Flags().String("diff", "", "prove the change in this `file`")
	bug := cmd.Flags().String("bug", "", "the `ID` of the bug or incident that it fixes, or the start of it")
	cmd.Flags().Var(&length, "time", "how long the last step fuzzes the patched code")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		diff, err := readIfNamed(*diffFile, tree.EditLimits.Bytes)
		if err != nil {
			return err
		}
		return a.withStoppableRun(ctx, args[0], func(ctx context.Context, dir *run.Dir) error {
			if err := onlyForHunts(cmd, dir, "time", "model", "max-cost", "max-tokens"); err != nil {
				return err
			} else if dir.Manifest.Kind != fix.Kind {
				return a.verifyPatch(ctx, dir, proof.Claim{Bug: *bug, Diff: diff, Time: time.Duration(length)}, f)
			}
			if err := onlyForHunts(cmd, dir, "bug"); err != nil {
				return err
			}
			return a.verifyFix(ctx, dir, diff, f)
		})
	})
	return cmd
}

func (a *app) verifyFix(ctx context.Context, dir *run.Dir, diff []byte, f *runFlags) error {
	pipeline, request, err := a.reopenFix(ctx, dir, f, nil)
	if err != nil {
		return err
	}
	replayed, err := pipeline.Verify(ctx, dir, request, diff)
	if err != nil {
		return err
	}
	return unlessProven(replayed, a.present(f.format, struct {
		schema
		Run   string      `json:"run"`
		Proof proof.Proof `json:"proof"`
	}{currentSchema, dir.Path, replayed}, func(t report.Terminal) {
		if t.Proof(replayed, dir.Path); replayed.Verdict == proof.Proven {
			t.Blank()
			t.Textf(report.Dim, report.Caveat)
		}
	}))
}

func (a *app) verifyPatch(ctx context.Context, dir *run.Dir, claim proof.Claim, f *runFlags) error {
	if claim.Diff == nil {
		return fault.Input("name the patch with --diff FILE; `git diff >FILE` writes one")
	}
	result, err := a.prove(ctx, dir, claim, f)
	if err != nil {
		return err
	}
	return unlessProven(result.Proof, a.present(f.format, struct {
		schema
		report.Verified
	}{currentSchema, result}, func(t report.Terminal) { t.Verified(result) }))
}

func (a *app) prove(ctx context.Context, dir *run.Dir, claim proof.Claim, f *runFlags) (report.Verified, error) {
	if dir.Manifest.Kind != loghunt.Kind {
		request, err := hunt.RequestOf(dir)
		if err != nil {
			return report.Verified{}, err
		}
		request.Agents = request.Agents.ForLater()
		pipeline, err := a.huntPipeline(ctx, f, &request, []role.Definition{role.Challenger().Definition})
		if err != nil {
			return report.Verified{}, err
		}
		return pipeline.Verify(ctx, dir, request, claim)
	}
	book, err := a.casebook(ctx, dir, f, &agent.Choice{}, nil)
	if err != nil {
		return report.Verified{}, err
	}
	result, err := book.Verify(ctx, claim)
	_, closeErr := book.Close()
	return result, errors.Join(err, closeErr)
}

func unlessProven(p proof.Proof, err error) error {
	if err == nil && p.Verdict != proof.Proven {
		return exitFindings
	}
	return err
}
