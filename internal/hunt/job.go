package hunt

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/fuzz/clang"
	"github.com/caulk-project/caulk/internal/fuzz/golang"
	"github.com/caulk-project/caulk/internal/fuzz/rust"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/patch"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// languages are all that a hunt knows. Adding one is adding it here.
func languages() []fuzz.Language {
	return []fuzz.Language{clang.Language{}, golang.Language{}, rust.Language{}}
}

func languageOf(h fuzz.Harness) fuzz.Language {
	all := languages()
	return all[max(slices.IndexFunc(all, func(l fuzz.Language) bool { return l.Name() == h.Language }), 0)]
}

// Request is what a run was asked to do. It holds no credential.
type Request struct {
	Origin
	Leads
	Time time.Duration `json:"time_ns"`
	Jobs int           `json:"jobs"`
	// Only are patterns for the names of harnesses.
	Only    []string `json:"only,omitempty"`
	MaxBugs int      `json:"max_bugs,omitempty"`
	// Corpus is the directory that the corpus comes from and goes back to.
	Corpus string `json:"corpus"`
	// Since is the commit that new bugs are told from old ones by.
	Since     string       `json:"since,omitempty"`
	Bisect    bool         `json:"bisect,omitempty"`
	Novelty   bool         `json:"novelty,omitempty"`
	Protected []string     `json:"protected_paths,omitempty"`
	Agents    agent.Choice `json:"agents,omitzero"`
	// Pause stops the run before each wave of finders.
	Pause bool `json:"pause,omitempty"`
	// Isolation is the level of fuzzers and reproducers, and BuildIsolation that of builds and tests.
	Isolation      sandbox.Level  `json:"isolation"`
	BuildIsolation sandbox.Level  `json:"build_isolation"`
	Limits         sandbox.Limits `json:"limits"`
	// WasWeak means that some of the run's work, now or earlier, went below the floor.
	WasWeak bool `json:"was_weak,omitempty"`
}

// Floor is the least isolation for code that crashes.
const Floor = sandbox.GVisor

// IsWeak reports whether the request goes below the floor.
func (r Request) IsWeak() bool { return r.Isolation.Below(Floor) }

// Pipeline holds what hunting needs from the machine and its operator.
type Pipeline struct {
	Manager *sandbox.Manager
	Access  preset.Access
	Roots   image.Roots
	Agency  agent.Agency
	// Mirrors keeps copies of remote repositories.
	Mirrors string
	Version string
	Show    run.Emit
	// Cloned means that targets come from a forge, so nobody has read where their source: leads.
	Cloned bool
}

// job is a run at work.
type job struct {
	Pipeline
	Request
	dir  *run.Dir
	emit run.Emit

	archive io.Closer
	// source is pristine with the written harnesses.
	pristine, source tree.Tree
	written          []report.WrittenHarness
	ledger           *ledger
	pulse            *pulse
	// histories carry what was learnt about harnesses from one stage of fuzzing to the next.
	histories map[string]fuzz.History

	// asked is the request's level for builds, which code by a model raises.
	asked     sandbox.Level
	logEgress func(egress.Decision)
	team      *agent.Team
	desk      *desk
	workrooms workrooms

	rootOnce sync.Once
	workshop fuzz.Workshop
	rootErr  error
}

func (p Pipeline) open(dir *run.Dir, request Request) (j *job, err error) {
	j = &job{Pipeline: p, Request: request, dir: dir, emit: dir.Record(p.Show), pulse: loadPulse(dir), asked: request.BuildIsolation}
	if j.ledger, err = loadLedger(dir, request); err != nil {
		return nil, err
	}
	if j.pristine, j.archive, err = dir.Source(); err != nil {
		return nil, err
	}
	j.histories, j.workrooms.rooms = map[string]fuzz.History{}, map[string]agent.Place{}
	j.logEgress = egress.JournalOf(dir, j.emit)
	// Roles have floors of their own, which only the operator's level raises.
	j.team = p.Agency.Team(agent.Site{
		Dir: dir, Emit: j.emit, Manager: p.Manager, Isolation: j.BuildIsolation, Weak: j.IsWeak(), Limits: j.Limits, Settings: j.Settings.For(j.Scope), LogEgress: j.logEgress,
	})
	if dir.Has(patch.Dir) { // a diff that is handed in may be one of those
		j.distrustBuilds()
	}
	if err := j.layHarnesses(); err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func (j *job) close() {
	j.clearWorkrooms()
	_ = j.archive.Close()
}

// shop prepares the root the first time that a sandbox needs it.
func (j *job) shop(ctx context.Context) (fuzz.Workshop, error) {
	j.rootOnce.Do(func() {
		j.workshop = fuzz.Workshop{Manager: j.Manager, Level: j.BuildIsolation, Limits: j.Limits, Access: j.Access, LogEgress: j.logEgress}
		target := j.target(j.source)
		var needed []string
		for _, language := range detect(target) {
			needed = append(needed, language.Packages()...)
		}
		if needed == nil { // a harness is about to be written
			needed = j.languageFor(nil).Packages()
		}
		roots := j.Roots // no model has a hand in a root
		roots.Level, roots.Limits, roots.Emit, roots.LogEgress = j.asked, j.Limits, j.emit, j.logEgress
		j.workshop.Root, j.rootErr = roots.ForRun(ctx, j.dir, j.Settings.RootFor(j.Scope), needed)
	})
	return j.workshop, j.rootErr
}

func detect(t fuzz.Target) []fuzz.Language {
	return slices.DeleteFunc(languages(), func(l fuzz.Language) bool { return !l.Detect(t) })
}

// target takes what to build from the named directory's own settings, and the rest from outer ones too.
func (o Origin) target(files tree.Tree) fuzz.Target {
	settings, own := o.Settings.For(o.Scope), config.Fuzz{}
	if layers := o.Settings.Layers(o.Scope); layers[len(layers)-1].Dir == o.Scope {
		own = layers[len(layers)-1].Fuzz
	}
	own.KnownBugs = settings.Fuzz.KnownBugs
	settings.Fuzz = own
	return fuzz.Target{Files: files, Scope: o.Scope, Name: o.Name, Settings: settings, Added: o.added}
}

// fixtures are the files that belong to the harnesses, and not to the code that they test.
func (o Origin) fixtures(files tree.Tree) []string {
	target, names := o.target(files), slices.Clone(o.DroppedIn)
	for _, language := range detect(target) {
		names = append(names, language.Fixtures(target)...)
	}
	for _, added := range o.added {
		names = append(names, added.File)
	}
	return names
}
