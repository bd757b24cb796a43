package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	usualPort    = 8080
	startTimeout = time.Minute
	seedStep     = "seed"
)

// App is an application's source, with what its settings say about it.
type App struct {
	Files    tree.Tree
	Scope    string
	Settings config.Repository
	// Boxes give the sandbox that builds it. Its Spec is also that of the copies.
	Boxes  toolbox.Boxes
	Record *run.Dir
}

// Broken is an application that does not build or start: the fault of its code or settings, not the machine's.
type Broken struct{ Step, Output, Log string }

func (b Broken) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the application's %s step failed:\n%s", b.Step, b.Output))
}

// Own returns the settings of the app itself, or nil.
func (a App) Own() *config.App { return a.Settings.For(a.Scope).App }

// Suite returns some of the checks that the settings give the application's directory.
func (a App) Suite(names ...string) proof.Suite {
	own := a.Settings.For(a.Scope)
	all := proof.OwnSuite(a.Settings, a.Scope)
	seed := proof.Check{Name: seedStep}
	for _, line := range own.App.Seed {
		seed.Commands = append(seed.Commands, proof.Command{Dir: a.Scope, Line: line})
	}
	checks := append(slices.Clip(all.Checks), seed)
	all.Checks, all.Env = nil, append(all.Env, fmt.Sprint("PORT=", cmp.Or(own.App.Port, usualPort)))
	for _, name := range names {
		if at := slices.IndexFunc(checks, func(c proof.Check) bool { return c.Name == name && len(c.Commands) > 0 }); at >= 0 {
			all.Checks = append(all.Checks, checks[at])
		}
	}
	return all
}

// presets are those of the package managers whose files the application has.
func (a App) presets() (names []string) {
	for file, name := range map[string]string{"package.json": "npm", "requirements.txt": "pypi", "pyproject.toml": "pypi", "go.mod": "go", "Cargo.toml": "cargo", "pom.xml": "maven"} {
		if a.Files.File(path.Join(a.Scope, file)) != nil || a.Files.File(file) != nil {
			names = append(names, name)
		}
	}
	return names
}

// runAll stops at the first check that fails.
func runAll(runner proof.Runner, suite proof.Suite) error {
	for _, check := range suite.Checks {
		alone := suite
		if alone.Checks = []proof.Check{check}; !alone.NeedsNetwork() {
			runner.Sandbox.Disconnect()
		}
		outcomes, err := runner.Before(alone)
		if err != nil {
			return err
		} else if o := outcomes[check.Name]; o.Status != 0 || o.Limit != "" {
			return Broken{check.Name, o.Excerpt, o.Log}
		}
	}
	return nil
}

// Build is an application that is ready to be started any number of times.
type Build struct {
	App
	Spec sandbox.Spec
}

// Build runs install and setup with the package registries, and then build without them.
func (a App) Build(ctx context.Context, name sandbox.Snapshot, logDir string) (Build, error) {
	suite, needs := a.Suite(proof.Install, proof.Setup, proof.Build), toolbox.Needs{}
	if len(suite.Checks) > 0 && suite.NeedsNetwork() {
		needs.Presets = a.presets()
	}
	needs.Rust = slices.Contains(needs.Presets, "cargo")
	box, err := a.Boxes.Start(ctx, a.Files.Edits(), needs)
	if err != nil {
		return Build{}, err
	}
	defer box.Close()
	if err := runAll(proof.Runner{Sandbox: box.Sandbox, Online: box.Online, NetworkFailure: box.NetworkFailure, Record: a.Record, LogDir: logDir}, suite); err != nil {
		return Build{}, err
	}
	spec := box.Spec()
	spec.From, spec.Gate = name, nil
	return Build{a, spec}, box.SaveAs(name)
}

// Remove frees the build's snapshot. `caulk gc` finds one that is left.
func (b Build) Remove() {
	if b.Spec.From != "" {
		_ = b.Boxes.Manager.RemoveSnapshot(b.Spec.From)
	}
}

// Fresh calls work with a new sandbox that has the build, and no network.
func (b Build) Fresh(ctx context.Context, logDir string, work func(proof.Runner) error) error {
	box, err := b.Boxes.Manager.Start(ctx, b.Spec)
	if err != nil {
		return err
	}
	defer box.Close()
	return work(proof.Runner{Sandbox: box, Record: b.Record, LogDir: logDir})
}

// Copy is the application at work, with seeded data.
type Copy struct {
	box *sandbox.Sandbox
	app *config.App
}

// Serve calls work with a fresh copy.
func (b Build) Serve(ctx context.Context, logDir string, work func(Copy) error) error {
	return b.Fresh(ctx, logDir, func(runner proof.Runner) error {
		c, starting := Copy{runner.Sandbox, b.Own()}, b.Suite()
		if err := runAll(runner, b.Suite(proof.Services, seedStep)); err != nil {
			return err
		}
		starting.Checks, runner.LogDir = []proof.Check{{Name: proof.Services, Commands: []proof.Command{{Dir: b.Scope, Line: c.app.Start}}}}, path.Join(logDir, "app")
		err := runAll(runner, starting)
		if broken, isBroken := errors.AsType[Broken](err); isBroken {
			return Broken{"start", broken.Output, broken.Log}
		}
		for began := time.Now(); err == nil; time.Sleep(100 * time.Millisecond) {
			if err = c.box.Reach(c.port(), func(net.Conn) {}); err == nil {
				return work(c)
			} else if errors.Is(err, sandbox.ErrNotListening) && time.Since(began) < startTimeout {
				err = nil
			}
		}
		if errors.Is(err, sandbox.ErrNotListening) {
			return Broken{"start", fmt.Sprintf("nothing listens on port %d of loopback after %s; app.port names another", c.port(), startTimeout), path.Join(runner.LogDir, "services.log")}
		}
		return err
	})
}

func (c Copy) port() uint16 { return cmp.Or(c.app.Port, usualPort) }

// Send makes requests in order, with the cookies that they are given, and returns the last answer.
func (c Copy) Send(requests ...Request) (last Answer, _ error) {
	jar := map[string]string{}
	for _, r := range requests {
		if err := r.Check(); err != nil {
			return last, err
		}
		last = Answer{}
		err := c.box.Reach(c.port(), func(conn net.Conn) { last = r.exchange(conn, c.app.Headers, slices.Sorted(maps.Values(jar))) })
		if _, isLimit := errors.AsType[sandbox.LimitError](err); err != nil && !isLimit && !errors.Is(err, sandbox.ErrNotListening) { // those are the application's death
			return last, err
		}
		for _, cookie := range (&http.Response{Header: last.Header}).Cookies() {
			jar[cookie.Name] = cookie.Name + "=" + cookie.Value
		}
	}
	return last, nil
}
