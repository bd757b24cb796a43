package golang

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	buildCommand = "go build -o /dev/null ./..."
	testCommand  = "go test -json -count=1 ./..."
	// `go test` fails in a module without packages, such as one that only pins tools.
	testIfAnyCommand = `packages=$(go list -e ./...); if [ -n "$packages" ]; then ` + testCommand + `; else echo '{"Action":"skip","Package":"."}'; fi`
)

// Affected returns the modules of changed whose builds the edits can alter.
func (f Fixer) Affected(changed gomod.Inventory, edits tree.Edits) []*gomod.Module {
	touched, names := map[*gomod.Module]bool{}, edits.Paths()
	for _, name := range names {
		touched[changed.Owner(path.Dir(name))] = true
	}
	modules := slices.DeleteFunc(slices.Clone(changed.Modules), func(m *gomod.Module) bool {
		return !touched[m] && !slices.ContainsFunc(names, func(name string) bool {
			return m.VendorDir != "" && tree.Within(name, m.VendorDir) ||
				m.Workspace != nil && strings.HasPrefix(name, m.Workspace.ManifestPath()) ||
				slices.ContainsFunc(m.Pins, func(pin gomod.Pin) bool { return pin.File == name })
		})
	})
	if len(modules) == 0 {
		modules = slices.DeleteFunc(slices.Clone(changed.Modules), func(m *gomod.Module) bool { return !tree.Within(m.Dir, f.Scanner.Scope) })
	}
	return changed.WithDependents(modules)
}

func (f Fixer) envOf(m *gomod.Module) []string { return append(m.WorkspaceEnv(), f.toolchainEnv(m)...) }

// Checks returns the usual commands of every module in files.
func (f Fixer) Checks(files tree.Tree, inventory gomod.Inventory) []proof.Project {
	hasTests := map[*gomod.Module]bool{}
	for _, name := range files.Paths() {
		if strings.HasSuffix(name, "_test.go") {
			hasTests[inventory.Owner(path.Dir(name))] = true
		}
	}
	var projects []proof.Project
	for _, m := range inventory.Modules {
		project := proof.Project{Dir: m.Dir, Build: buildCommand, Test: testCommand, Env: f.envOf(m)}
		if !hasTests[m] {
			project.Test = testIfAnyCommand
		}
		projects = append(projects, project)
	}
	return projects
}

// Download fills the module cache for modules, so that they can be checked
// offline, and returns the Go releases that will build them. Code that does not
// load is no error here: building it will say why.
func (f Fixer) Download(ctx context.Context, files tree.Tree, modules []*gomod.Module, log io.Writer) ([]string, error) {
	box, err := f.Boxes.Fetcher(ctx, files)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	for _, m := range modules {
		env := f.envOf(m)
		err := box.Download(log, m.Dir, env)
		if (err == nil || sandbox.IsFailure(err)) && m.VendorDir == "" && f.isCustomised(m) {
			err = box.Go(log, m.Dir, env, "mod", "download") // other tags or tools may need more
		}
		if err != nil && !sandbox.IsFailure(err) {
			return nil, err
		}
	}
	if !f.Boxes.Root.IsHost() { // it may have a Go of its own
		if box, err = f.Boxes.Builder(ctx, files); err != nil {
			return nil, err
		}
		defer box.Close()
	}
	var releases []string
	for _, m := range modules {
		release, err := box.Version(m.Dir, f.envOf(m))
		if err != nil {
			return nil, err
		}
		if release != "" && !slices.Contains(releases, release) {
			releases = append(releases, release)
		}
	}
	return releases, nil
}

func (f Fixer) isCustomised(m *gomod.Module) bool {
	return len(m.File.Tool) > 0 || slices.ContainsFunc(f.Scanner.Settings.Layers(m.Dir), func(layer config.Layer) bool {
		return len(layer.Setup)+len(layer.Build)+len(layer.Test)+len(layer.Lint)+len(layer.Env) > 0
	})
}

// Prepare saves a snapshot of files with modules and their tests compiled. None
// of the repository's code runs, so proofs can trust the build cache in it.
func (f Fixer) Prepare(ctx context.Context, files tree.Tree, modules []*gomod.Module, revision git.Revision, name sandbox.Snapshot, log io.Writer) error {
	box, err := f.Boxes.Builder(ctx, files)
	if err != nil {
		return err
	}
	defer box.Close()
	if revision.Commit != "" {
		if err := box.StandInForGit(revision.Tag, log); err != nil {
			return err
		}
	}
	for _, m := range modules {
		env := f.envOf(m)
		for _, layer := range f.Scanner.Settings.Layers(m.Dir) {
			if value, set := layer.Env["CGO_ENABLED"]; set { // others, such as GOFLAGS, can name a program to run
				env = append(env, "CGO_ENABLED="+value)
			}
		}
		if err := box.Go(log, m.Dir, env, "test", "-count=1", "-exec=true", "./..."); err != nil && !sandbox.IsFailure(err) {
			return err
		}
	}
	return box.SaveAs(name)
}
