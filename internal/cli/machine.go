package cli

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

// machine does a fleet's tasks as the commands would with no flags.
type machine struct {
	app        *app
	advisories string
}

func (m machine) Library() (*advisory.Library, error) { return m.app.library(m.advisories, false) }

func (m machine) LayerCache() string { return m.app.dirs.Layers() }

func (m machine) Registries(ctx context.Context) (image.Registries, error) {
	access, err := (&egressFlags{}).access(ctx, m.app.settings.Egress)
	return m.app.registries(access), err
}

func (m machine) Open(ctx context.Context, dir string, library *advisory.Library) (scan.Scanner, tree.Tree, error) {
	return m.app.openScanner(ctx, dir, library)
}

func (m machine) Trace(ctx context.Context, dir string, library *advisory.Library) (scan.Result, error) {
	s, err := m.app.scanDirectory(ctx, dir, library, &scanFlags{target: &targetFlags{}, sandbox: addSandboxFlags(&cobra.Command{}), reachability: true})
	return s.Result, err
}

// forTask returns an app with the task's lessons among the operator's instructions.
// Nobody runs `caulk gc` on a worker, so it also clears up after the runs that have gone.
func (m machine) forTask(task fleet.Task) *app {
	a := *m.app
	a.runs().ForgetMissing()
	advisory.DropOrphanIndexes(a.dirs.Indexes())
	if a.show = task.Show; task.Show == nil {
		a.show = func(run.Event) {}
	}
	if task.Lessons != "" {
		lessons := config.Override{Match: "**"}
		lessons.Orders = config.Instructions{config.AllRoles: task.Lessons}
		a.settings.Repositories = append(slices.Clip(a.settings.Repositories), lessons)
	}
	return &a
}

func (m machine) flagsFor(task fleet.Task) *fixFlags {
	f := addFixFlags(&cobra.Command{})
	f.out, f.target.advisories, f.severity.value, f.models.Choice = task.Run, m.advisories, task.Severity.String(), task.Agents
	return f
}

// reopen claims a task's run. The model and its budget are today's, not those that the run has recorded.
func (m machine) reopen(ctx context.Context, task fleet.Task, roles []role.Definition, work func(fix.Pipeline, *run.Dir, fix.Request) error) error {
	a, f := m.forTask(task), m.flagsFor(task)
	return a.withRun(ctx, task.Run, func(dir *run.Dir) error {
		pipeline, request, err := a.reopenFix(ctx, dir, f.runFlags, nil)
		if request.Agents = task.Agents; err == nil {
			pipeline.Agency, err = a.agency(ctx, nil, &request.Agents, roles)
		}
		if err != nil {
			return err
		}
		request.Scan.Settings.Orders = a.settings.Apply(task.Name, config.Repository{}).Orders
		return work(pipeline, dir, request)
	})
}

func (m machine) Fix(ctx context.Context, task fleet.Task) (result report.Fix, err error) {
	if _, err := run.Open(task.Run); err == nil {
		err = m.reopen(ctx, task, fix.Roles(), func(pipeline fix.Pipeline, dir *run.Dir, request fix.Request) (err error) {
			result, err = pipeline.Run(ctx, dir, request)
			return err
		})
		return result, err
	}
	a, f := m.forTask(task), m.flagsFor(task)
	t, err := a.openTarget(ctx, []string{task.Source}, f.target)
	if err = cmp.Or(err, disk.RemoveAll(task.Run)); err != nil {
		return result, err
	}
	pipeline, dir, request, err := a.beginFix(ctx, t, f)
	if err != nil {
		return result, err
	}
	defer dir.Release()
	return pipeline.Run(ctx, dir, request)
}

func (m machine) RepairCI(ctx context.Context, task fleet.Task, breakage fix.Breakage) (repair fix.CIRepair, _ error) {
	err := m.reopen(ctx, task, []role.Definition{role.CIRepairer().Definition}, func(pipeline fix.Pipeline, dir *run.Dir, request fix.Request) (err error) {
		if !pipeline.Agency.HasModel() {
			return fleet.ErrNoModel
		}
		repair, err = pipeline.RepairCI(ctx, dir, request, breakage)
		return err
	})
	return repair, err
}

func (m machine) Hunt(ctx context.Context, task fleet.Task, length time.Duration) (result report.Hunt, _ error) {
	a, request := m.forTask(task), hunt.Request{Time: length, Jobs: runtime.GOMAXPROCS(0)}
	pipeline, err := a.huntPipeline(ctx, m.flagsFor(task).runFlags, &request, hunt.Roles())
	var files tree.Tree
	if pipeline.Cloned = true; err == nil {
		request.Origin, files, err = pipeline.Open(ctx, task.Source, a.settings)
	}
	if err == nil {
		err = request.TakeLeads(files, "", nil, a.emit())
	}
	if err != nil {
		return result, err
	}
	request.Corpus = a.corpusOf(request.Origin)
	dir, err := a.runs().Create(ctx, task.Run, run.Manifest{Kind: hunt.Kind, Target: request.Dir, Caulk: version()}, request)
	if err != nil {
		return result, err
	}
	defer dir.Release()
	if err := dir.KeepSource(files); err != nil {
		return result, err
	}
	return pipeline.Run(ctx, dir, request)
}
