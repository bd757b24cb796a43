package loghunt

import (
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"sync"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/replay"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// Floor is the least isolation for an application that is sent an attacker's requests.
const Floor = sandbox.GVisor

// Request is what a run was asked to do. It holds no credential.
type Request struct {
	// Root is the checkout's directory, and Scope leads from there to the application.
	Root     string            `json:"root"`
	Scope    string            `json:"scope"`
	Revision git.Revision      `json:"revision"`
	Settings config.Repository `json:"settings"`
	Logs     []logs.Source     `json:"logs"`
	// Hunters is how many leads get one of their own.
	Hunters   int            `json:"hunters"`
	Protected []string       `json:"protected_paths,omitempty"`
	Agents    agent.Choice   `json:"agents,omitzero"`
	Isolation sandbox.Level  `json:"isolation"`
	Limits    sandbox.Limits `json:"limits"`
	// WasWeak means that some of the run's work, now or earlier, went below the floor.
	WasWeak bool `json:"was_weak,omitempty"`
}

// IsWeak reports whether the request goes below the floor.
func (r Request) IsWeak() bool { return r.Isolation.Below(Floor) }

// Take reads the application that the operator named. Its source leaves out the logs, if they lie in it.
func (r *Request) Take(ctx context.Context, dir string, operator config.Operator) (tree.Tree, error) {
	checkout, files, err := git.Open(ctx, dir)
	if err != nil {
		return files, err
	}
	r.Root, r.Scope, r.Revision = checkout.Root, checkout.Scope, checkout.Revision(ctx)
	if r.Settings, err = operator.For(files, checkout.Scope, func() string { return checkout.Name(ctx) }); err != nil {
		return files, err
	}
	without := tree.Edits{}
	for _, source := range r.Logs {
		if name, err := filepath.Rel(r.Root, source.Path); err == nil && files.File(name) != nil {
			without[name] = nil
		}
	}
	if len(without) > 0 && len(without) == len(files.Paths()) {
		return files, fault.Input("--logs takes in all of %s; name the directory of the application's source, and with --logs only its logs", dir)
	}
	return files.With(without)
}

// RequestOf returns what a run was asked to do.
func RequestOf(dir *run.Dir) (request Request, _ error) {
	if dir.Manifest.Kind != Kind {
		return request, fault.Input("%s is the run of a %s; name one of `caulk logs hunt`", dir.Path, dir.Manifest.Kind)
	} else if err := dir.Load(run.RequestFile, &request); err != nil {
		return request, fault.Input("%w", err)
	}
	return request, request.Settings.For(request.Scope).App.Check(dir.File(run.RequestFile))
}

// Pipeline holds what the hunt needs from the machine and its operator.
type Pipeline struct {
	Manager *sandbox.Manager
	Presets *preset.Source
	Roots   image.Roots
	Agency  agent.Agency
	// Reading is the level of sandboxes that run nothing of the application's.
	Reading sandbox.Level
	Version string
	Show    run.Emit
}

// job is a run at work.
type job struct {
	Pipeline
	Request
	dir       *run.Dir
	emit      run.Emit
	logEgress func(egress.Decision)
	team      *agent.Team

	archive io.Closer
	source  tree.Tree
	ledger  *ledger
	index   *logs.Index
	files   []logs.File

	// replaying lets one claim be put to the test at a time, and guards build.
	replaying sync.Mutex
	build     *replay.Build
}

func (p Pipeline) open(dir *run.Dir, request Request) (j *job, err error) {
	j = &job{Pipeline: p, Request: request, dir: dir, emit: dir.Record(p.Show)}
	if j.ledger, err = loadLedger(dir); err != nil {
		return nil, err
	}
	j.logEgress = egress.JournalOf(dir, j.emit)
	j.team = p.Agency.Team(agent.Site{
		Dir: dir, Emit: j.emit, Manager: p.Manager, Isolation: p.Reading, Weak: j.IsWeak(), Limits: j.Limits, Settings: j.Settings.For(j.Scope), LogEgress: j.logEgress,
	})
	j.source, j.archive, err = dir.Source()
	return j, err
}

func (j *job) openIndex(ctx context.Context) error {
	if j.index != nil {
		return nil
	}
	index, err := OpenIndex(ctx, j.dir)
	if err != nil {
		return err
	}
	j.index = &index
	return j.dir.Load(filesFile, &j.files)
}

// OpenIndex opens a run's.
func OpenIndex(ctx context.Context, dir *run.Dir) (logs.Index, error) {
	if _, err := RequestOf(dir); err != nil {
		return logs.Index{}, err
	}
	return logs.Open(ctx, dir.File(indexFile))
}

func (j *job) close() {
	if j.build != nil {
		j.build.Remove()
	}
	if j.index != nil {
		j.index.Close()
	}
	_ = j.archive.Close()
}

func (j *job) app() *config.App { return j.Settings.For(j.Scope).App }

// buildOf builds some state of the source.
func (j *job) buildOf(ctx context.Context, files tree.Tree, name, logDir string) (replay.Build, error) {
	roots := j.Roots
	roots.Level, roots.Limits, roots.Emit, roots.LogEgress = j.Reading, j.Limits, j.emit, j.logEgress
	root, err := roots.ForRun(ctx, j.dir, j.Settings.RootFor(j.Scope), nil)
	if err != nil {
		return replay.Build{}, err
	}
	boxes := toolbox.Boxes{Manager: j.Manager, Spec: sandbox.Spec{Level: j.Isolation, Limits: j.Limits, Root: root, Name: "app"}, Presets: j.Presets, LogEgress: j.logEgress}
	return replay.App{Files: files, Scope: j.Scope, Settings: j.Settings, Boxes: boxes, Record: j.dir}.Build(ctx, sandbox.Snapshot(j.dir.Key()+"-"+name), logDir)
}

// built returns the unpatched application, which is built once for each process.
func (j *job) built(ctx context.Context) (replay.Build, error) {
	if j.build == nil {
		if err := j.emit.Step("build", func() (string, error) {
			b, err := j.buildOf(ctx, j.source, "app", "build")
			if err == nil {
				j.build = &b
			}
			return "", j.asInput(err)
		}); err != nil {
			return replay.Build{}, err
		}
	}
	return *j.build, nil
}

// tryApp finds wrong settings before any token is spent.
func (j *job) tryApp(ctx context.Context) error {
	if j.app() == nil {
		j.emit.Warnf("caulk.yaml has no `app`, so nothing can be replayed, and incidents stay unconfirmed; docs/logs.md describes it")
		return nil
	}
	b, err := j.built(ctx)
	if err != nil {
		return err
	}
	return j.emit.Step("start", func() (string, error) {
		return "", j.asInput(b.Serve(ctx, "build", func(replay.Copy) error { return nil }))
	})
}

// asInput is for the unpatched application, which only its owner can mend.
func (j *job) asInput(err error) error {
	if broken, isBroken := errors.AsType[replay.Broken](err); isBroken {
		return fault.Input("%w\nthe log is %s; mend caulk.yaml, and hunt again", err, j.dir.File(broken.Log))
	}
	return err
}

// within returns only the application's own files.
func (j *job) within() (tree.Tree, error) {
	edits := j.source.Edits()
	maps.DeleteFunc(edits, func(name string, _ *tree.File) bool { return !tree.Within(name, j.Scope) })
	return tree.Tree{}.With(edits)
}
