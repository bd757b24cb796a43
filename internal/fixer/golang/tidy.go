package golang

import (
	"cmp"
	"path"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// settle tidies modules, and raises Go wherever it is chosen if they came to
// need a newer one. That changes go lines, which can need more tidying.
func (e *editor) settle(modules []*gomod.Module) error {
	for range fixer.MaxRounds {
		before := e.inventory()
		var workspaces []*gomod.Workspace
		for _, m := range modules {
			if err := e.tidy(m); err != nil {
				return err
			}
			if m.Workspace != nil && !slices.Contains(workspaces, m.Workspace) {
				workspaces = append(workspaces, m.Workspace)
			}
		}
		for _, workspace := range workspaces {
			if err := e.settleWorkspace(workspace); err != nil {
				return err
			}
		}
		var err error
		if e.files, err = e.box.Collect(e.files); err != nil {
			return err
		}
		goLineRaised, err := e.alignGo(before, modules)
		if err != nil || !goLineRaised {
			return err
		}
	}
	return nil
}

func (e *editor) tidy(m *gomod.Module) error {
	run := func(args ...string) error { return e.box.Go(e.log, m.Dir, []string{"GOWORK=off"}, args...) }
	tidy := func(flags ...string) error {
		// Tidying ignores go.work, and would look for the other members on the network.
		lend, takeBack := siblingFlags(m)
		if len(lend) == 0 {
			return run(append([]string{"mod", "tidy"}, flags...)...)
		}
		if err := run(append([]string{"mod", "edit"}, lend...)...); err != nil {
			return err
		}
		err := run(append([]string{"mod", "tidy"}, flags...)...)
		return cmp.Or(run(append([]string{"mod", "edit"}, takeBack...)...), err)
	}
	if m.Workspace != nil && requiresSibling(m) && run("mod", "tidy") == nil {
		return nil // its siblings are published, and its go.sum must list them
	}
	err := tidy()
	if !sandbox.IsFailure(err) {
		return err
	}
	// Often the module could not be tidied before either. The proof decides whether it builds.
	if again := tidy("-e"); sandbox.IsFailure(again) {
		return err
	} else if again != nil {
		return again
	}
	e.notef("%s was tidied with -e, which passes over errors, because %v", m.ManifestPath(), err)
	return nil
}

func requires(m *gomod.Module, modulePath string) bool {
	return slices.ContainsFunc(m.File.Require, func(r *modfile.Require) bool { return r.Mod.Path == modulePath })
}

func requiresSibling(m *gomod.Module) bool {
	return slices.ContainsFunc(m.Workspace.Members, func(sibling *gomod.Module) bool { return requires(m, sibling.Path) })
}

// siblingFlags returns `go mod edit` flags that point at the other members of
// m's workspace, and flags that undo what tidying makes of them.
func siblingFlags(m *gomod.Module) (lend, takeBack []string) {
	if m.Workspace == nil {
		return nil, nil
	}
	for _, sibling := range m.Workspace.Members {
		if sibling == m || slices.ContainsFunc(m.File.Replace, func(r *modfile.Replace) bool { return r.Old.Path == sibling.Path }) {
			continue
		}
		lend = append(lend, "-replace="+sibling.Path+"=./"+tree.Relative(m.Dir, sibling.Dir))
		if takeBack = append(takeBack, "-dropreplace="+sibling.Path); !requires(m, sibling.Path) {
			takeBack = append(takeBack, "-droprequire="+sibling.Path)
		}
	}
	return lend, takeBack
}

func (e *editor) settleWorkspace(workspace *gomod.Workspace) error {
	if err := e.box.Go(e.log, workspace.Dir, nil, "work", "use"); err != nil { // it raises the go line to the members'
		return err
	}
	if e.files.File(path.Join(workspace.Dir, "go.work.sum")) == nil {
		return nil
	}
	for _, m := range workspace.Members { // loading packages adds the checksums that they need
		if err := e.box.Download(e.log, m.Dir, []string{"GOFLAGS=-mod=readonly -modcacherw -buildvcs=false"}); err != nil && !sandbox.IsFailure(err) {
			return err
		}
	}
	return nil
}
