package maven

import (
	"context"
	"fmt"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/maven"
	"github.com/caulk-project/caulk/internal/tree"
)

// raiser tries edits against the host's own resolution, which takes milliseconds.
type raiser struct {
	project    manifest.Project
	repository *maven.Repository
	findingsAt func(name, version string) ([]finding.Finding, error)
	notef      func(format string, args ...any)
	// files and build are as of the last edit.
	files tree.Tree
	build maven.Build
}

// goal is a bump, in the modules that had its version to begin with.
type goal struct {
	fixer.Bump
	modules []bool
}

// Raise implements language.Manager.
func (m Manager) Raise(ctx context.Context, bench *language.Bench, project manifest.Project, bumps []fixer.Bump) error {
	r := &raiser{project: project, repository: m.Reader.Open(), findingsAt: bench.FindingsAt, notef: bench.Notef, files: bench.Files}
	if err := r.raise(ctx, bumps); err != nil {
		return err
	}
	edits, err := bench.Files.EditsTo(r.files)
	if err == nil {
		err = bench.Edit(edits)
	}
	if err != nil {
		return err
	}
	return confirm(bench, project.Dir, bumps)
}

func (r *raiser) raise(ctx context.Context, bumps []fixer.Bump) (err error) {
	if r.build, err = r.resolve(ctx, r.files); err != nil {
		return err
	}
	goals := make([]goal, len(bumps))
	for i, bump := range bumps {
		goals[i].Bump = bump
		for _, module := range r.build.Modules {
			goals[i].modules = append(goals[i].modules, slices.ContainsFunc(module.Nodes, func(n *maven.Node) bool { return n.Name == bump.Package && n.Version == bump.From }))
		}
	}
	// Raising a dependency often clears what it brings in.
	slices.SortStableFunc(goals, func(a, b goal) int { return r.depthOf(a) - r.depthOf(b) })
	for _, g := range goals {
		if err := r.reach(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

func (r *raiser) depthOf(g goal) int {
	i := slices.IndexFunc(r.project.Dependencies, func(d manifest.Dependency) bool { return d.Name == g.Package && d.Version == g.From })
	if i < 0 {
		return 0
	}
	return len(r.project.Dependencies[i].Via)
}

func (r *raiser) resolve(ctx context.Context, files tree.Tree) (maven.Build, error) {
	build, err := r.repository.Resolve(ctx, files, r.project.File)
	if err == nil {
		err = r.repository.Failure()
	}
	return build, err
}

// behind returns the nodes that have not reached the goal, by module.
func (g goal) behind(build maven.Build) (modules []maven.Module, nodes []*maven.Node) {
	for i, module := range build.Modules {
		for _, n := range module.Nodes {
			if i < len(g.modules) && g.modules[i] && n.Name == g.Package && maven.Compare(n.Version, g.To) < 0 {
				modules, nodes = append(modules, module), append(nodes, n)
			}
		}
	}
	return modules, nodes
}

func (r *raiser) reach(ctx context.Context, g goal) error {
	for {
		modules, nodes := g.behind(r.build)
		if len(nodes) == 0 {
			return nil
		}
		// A module that only has it through another goes last, when it may need nothing.
		i := max(0, slices.IndexFunc(nodes, func(n *maven.Node) bool { return !n.Direct().InBuild }))
		moved, err := r.move(ctx, g, modules[i], nodes[i])
		if err != nil {
			return err
		}
		if !moved {
			return fixer.Refusal(fmt.Sprintf("no change to %s gives it %s %s with POMs that your repositories serve", modules[i].POMs[0].File, g.Package, g.To))
		}
	}
}

func (r *raiser) move(ctx context.Context, g goal, module maven.Module, n *maven.Node) (bool, error) {
	for _, w := range waysFor(module, n) {
		found, err := r.search(ctx, g, w)
		if err != nil {
			return false, err
		}
		if found != nil {
			if r.files, r.build = found.files, found.build; w.note != nil {
				r.notef("%s", w.note(found.version))
			}
			return true, nil
		}
	}
	return false, nil
}
