package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

const runHelp = "\n\nRUN is a run's directory or ID, or `last`."

// reopened is a claimed run, ready to go on.
type reopened struct {
	dir      *run.Dir
	request  fix.Request
	pipeline fix.Pipeline
}

// withRun claims a run for work. Its record can raise the isolation that the
// operator's settings ask for, but never lower it.
func (a *app) withRun(ctx context.Context, name string, f *runFlags, work func(reopened) error) error {
	dir, err := a.runs().Find(name)
	if err != nil {
		return err
	}
	if err := a.runs().Claim(ctx, dir); err != nil {
		return err
	}
	defer dir.Release()
	r := reopened{dir: dir}
	if err := dir.Load(run.RequestFile, &r.request); err != nil {
		return fault.Input("%w", err)
	}
	level, _, err := f.sandbox.resolve(a.settings)
	if err != nil {
		return err
	}
	if f.sandbox.isolation.value == "" {
		level = sandbox.Stronger(level, r.request.Isolation)
	}
	r.request.Isolation = level
	r.request.Protected = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.request.Protected, a.settings.ProtectedPaths))))
	modules, err := a.goModules(ctx)
	if err != nil {
		return err
	}
	if r.pipeline, err = a.fixPipeline(ctx, modules, fix.AdvisoriesOf(dir, r.request), f.egress); err != nil {
		return err
	}
	return work(r)
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume RUN",
		Short: "Continue a run, or deliver a finished one with --apply or --branch",
		Long:  "Continue a run after its last finished step, from its own copy of the source." + runHelp,
		Args:  cobra.ExactArgs(1),
	}
	f := addRunFlags(cmd).withDelivery(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		return a.withRun(ctx, args[0], f, func(r reopened) error {
			if f.branch != "" && f.branch != r.request.Branch {
				if err := r.request.Checkout.CheckNewBranch(ctx, f.branch); err != nil {
					return err
				}
			}
			r.request.Limits = sandboxLimits(f.sandbox.limits).Or(r.request.Limits)
			if result, _ := fix.Result(r.dir); result.Applied || f.branch != "" {
				r.request.Apply = false // only the flag asks for it again
			}
			r.request.Apply, r.request.Branch = r.request.Apply || f.apply, cmp.Or(f.branch, r.request.Branch)
			if err := r.dir.Save(run.RequestFile, r.request); err != nil {
				return err
			}
			return a.finishRun(ctx, r.pipeline, r.dir, r.request, f.format)
		})
	})
	return cmd
}

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify RUN",
		Short: "Replay a run's proof, or put another diff to it",
		Long: "Climb a run's whole proof again in fresh sandboxes, from the source and advisories\n" +
			"that it keeps. The exit status is 0 only if the change is proven." + runHelp,
		Args: cobra.ExactArgs(1),
	}
	f := addRunFlags(cmd)
	diffFile := cmd.Flags().String("diff", "", "prove the change in this `file` instead of the run's own")
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		var diff []byte
		if *diffFile != "" {
			if diff, err = config.ReadFile(*diffFile, config.Size(tree.EditLimits.Bytes)); err != nil {
				return err
			}
		}
		return a.withRun(ctx, args[0], f, func(r reopened) error { return a.verify(ctx, r, diff, f) })
	})
	return cmd
}

func (a *app) verify(ctx context.Context, r reopened, diff []byte, f *runFlags) error {
	r.request.Limits = sandboxLimits(f.sandbox.limits).Or(sandboxLimits(a.settings.Limits)).Or(r.request.Limits)
	replayed, err := r.pipeline.Verify(ctx, r.dir, r.request, diff)
	if err != nil {
		return err
	}
	err = a.present(f.format, struct {
		schema
		Run   string      `json:"run"`
		Proof proof.Proof `json:"proof"`
	}{currentSchema, r.dir.Path, replayed}, func(t report.Terminal) {
		if t.Proof(replayed, r.dir.Path); replayed.Verdict == proof.Proven {
			t.Blank()
			t.Textf(report.Dim, report.Caveat)
		}
	})
	if err == nil && replayed.Verdict != proof.Proven {
		return exitFindings
	}
	return err
}
