package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/patch"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

const runHelp = "\n\nRUN is a run's directory or ID, or `last` for the one that began last."

// withRun claims a run for work.
func (a *app) withRun(ctx context.Context, name string, work func(*run.Dir) error) error {
	dir, err := a.runs().Find(name)
	if err != nil {
		return err
	}
	if err := a.runs().Claim(ctx, dir); err != nil {
		return err
	}
	defer dir.Release()
	return work(dir)
}

// withStoppableRun is withRun for work that leaves the run's state alone, and that `caulk stop` must end all the same.
func (a *app) withStoppableRun(ctx context.Context, name string, work func(context.Context, *run.Dir) error) error {
	return a.withRun(ctx, name, func(dir *run.Dir) error {
		ctx, cancel := dir.UntilStopped(ctx)
		defer cancel()
		if err := work(ctx, dir); err == nil || !errors.Is(context.Cause(ctx), run.ErrStopped) {
			return err
		}
		return run.ErrStopped
	})
}

// settle lays the flags and the settings over a run's limits and protected paths, and returns the level that they ask for.
func (a *app) settle(f *runFlags, limits *sandbox.Limits, protected *[]string) (sandbox.Level, error) {
	level, asked, err := f.sandbox.resolve(a.settings)
	*limits, *protected = asked.Or(*limits), slices.Compact(slices.Sorted(slices.Values(slices.Concat(*protected, a.settings.ProtectedPaths))))
	return level, err
}

// reopenFix lets a run's record raise the isolation that the operator's settings ask for, but never lower it.
func (a *app) reopenFix(ctx context.Context, dir *run.Dir, f *runFlags, roles []role.Definition) (pipeline fix.Pipeline, request fix.Request, err error) {
	if err := dir.Load(run.RequestFile, &request); err != nil {
		return pipeline, request, fault.Input("%w", err)
	}
	level, err := a.settle(f, &request.Limits, &request.Protected)
	if err != nil {
		return pipeline, request, err
	}
	if f.sandbox.isolation.value == "" {
		level = sandbox.Stronger(level, request.Isolation)
	}
	request.Isolation, request.Weak = level, f.weak
	modules, err := a.goModules(ctx)
	if err != nil {
		return pipeline, request, err
	}
	if pipeline, err = a.fixPipeline(ctx, modules, fix.AdvisoriesOf(dir, request), f.egress); err == nil {
		pipeline.Agency, err = a.agency(ctx, f.models, &request.Agents, roles)
	}
	return pipeline, request, err
}

// adviseResume returns err, and has its message say how to go on.
func (a *app) adviseResume(dir *run.Dir, err error) error {
	if !fault.IsInput(err) {
		a.afterError = "\nfinished steps are kept; continue with: " + text.ShellCommand([]string{"caulk", "resume", dir.Path})
	}
	return err
}

// refuseFlags is for those that would be ignored, for the reason given.
func refuseFlags(cmd *cobra.Command, reason string, names ...string) error {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return fault.Input("--%s %s; leave it out", names[i], reason)
	}
	return nil
}

func onlyForHunts(cmd *cobra.Command, dir *run.Dir, names ...string) error {
	if dir.Manifest.Kind == hunt.Kind {
		return nil
	}
	return refuseFlags(cmd, "is for the run of a hunt for crashes, and this one is of the kind "+dir.Manifest.Kind, names...)
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume RUN",
		Short: "Continue a run or its patching, deliver a finished fix, or hunt for longer",
		Long:  "Continue a run after its last finished step, from its own copy of the source." + runHelp,
	}
	all := allFlag(cmd, "let the fleet go on after `caulk stop --all`")
	f, search := addRunFlags(cmd).withDelivery(cmd).withModel(cmd), addSearchFlags(cmd, "fuzz for this long from now (default: what is left of the hunt's time)")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		if *all {
			return a.resumeAll(ctx, f.format)
		}
		return a.withRun(ctx, args[0], func(dir *run.Dir) error {
			if f.pull.wanted && dir.Manifest.Kind != fix.Kind {
				return fault.Input("a hunt's bugs stay private until you publish them; leave out --pr")
			}
			if !f.pull.wanted {
				if err := refuseFlags(cmd, "names the branch of a pull request, and needs --pr", "base"); err != nil {
					return err
				}
			}
			if pending, found := patch.Pending(dir); found && (!cmd.Flags().Changed("time") || search.background) {
				if err := refuseFlags(cmd, "cannot be used before this run's patching is finished", "background", "branch", "jobs", "bisect", "novelty"); err != nil {
					return err
				}
				pending.Apply = f.apply
				return a.patch(ctx, dir, pending, f)
			}
			switch dir.Manifest.Kind {
			case hunt.Kind:
				return a.resumeHunt(ctx, cmd, dir, f, search)
			case loghunt.Kind:
				return a.resumeLogs(ctx, cmd, dir, f, search.background)
			}
			if err := onlyForHunts(cmd, dir, "time", "jobs", "bisect", "novelty", "background"); err != nil {
				return err
			}
			return a.resumeFix(ctx, dir, f)
		})
	})
	return cmd
}

func (a *app) resumeFix(ctx context.Context, dir *run.Dir, f *runFlags) error {
	roles := fix.Roles()
	_, f.pull.wasShown = fix.Result(dir)
	if result, finished := fix.Result(dir); finished && (f.apply || f.branch != "" || f.pull.wanted || len(result.Unfixed) == 0) {
		roles = nil // what is delivered is what was shown
	}
	pipeline, request, err := a.reopenFix(ctx, dir, f, roles)
	if err == nil && pipeline.Agency.HasModel() {
		err = fix.Reconsider(dir)
	}
	if err != nil {
		return err
	}
	if f.branch != "" && f.branch != request.Branch {
		if err := request.Checkout.CheckNewBranch(ctx, f.branch); err != nil {
			return err
		}
	}
	if err := a.preparePull(ctx, f.pull, request.Checkout, request.Revision, false); err != nil {
		return err
	}
	if result, _ := fix.Result(dir); result.Applied || f.branch != "" {
		request.Apply = false // only the flag asks for it again
	}
	request.Apply, request.Branch = request.Apply || f.apply, cmp.Or(f.branch, request.Branch)
	if err := dir.Save(run.RequestFile, request); err != nil {
		return err
	}
	return a.finishRun(ctx, pipeline, dir, request, f)
}
