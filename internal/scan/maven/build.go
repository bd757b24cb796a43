package maven

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Build is a POM and its modules, resolved.
type Build struct {
	Modules []Module
	// Unread are the artifacts whose POMs could not be read.
	Unread   []Coordinates
	Problems []manifest.Problem

	inputs []string
}

// Module is one POM of a build.
type Module struct {
	Coordinates
	// POMs are its own and then its ancestors, as far as they are in the repository.
	POMs  []*Element
	Nodes []*Node
}

// Resolve computes what Maven would, for the build whose top POM is named.
func (r *Repository) Resolve(ctx context.Context, files tree.Tree, top string) (Build, error) {
	return r.newResolver(files, files.Paths(), top).resolveAll(ctx)
}

func (r *resolver) resolveAll(ctx context.Context) (Build, error) {
	var b Build
	var gaps []gap
	for _, pom := range r.modules {
		m := r.modelOf(ctx, pom, nil)
		module := Module{Coordinates: m.Coordinates, Nodes: r.resolve(ctx, m)}
		module.POMs = slices.DeleteFunc(slices.Clone(m.lineage), func(pom *Element) bool { return !pom.IsLocal() })
		b.Modules, gaps = append(b.Modules, module), append(gaps, module.gaps(m)...)
	}
	b.inputs, b.Problems = slices.Sorted(maps.Keys(r.poms)), r.problems
	if r.options.file != "" {
		b.inputs = append(b.inputs, r.options.file)
	}
	b.report(gaps, r.repository.Failure())
	return b, ctx.Err()
}

// gaps returns what is missing, each at an element of the repository.
func (m Module) gaps(effective *model) []gap {
	gaps := slices.Clone(effective.gaps)
	for _, n := range m.Nodes {
		switch {
		case n.Version == "" && len(effective.gaps) > 0: // what would have supplied it is reported
		case n.err != nil:
			gaps = append(gaps, gap{n.Coordinates, n.Direct().element, n.err})
		case n.model != nil && !n.InBuild && len(n.model.gaps) > 0:
			gaps = append(gaps, gap{n.model.gaps[0].Coordinates, n.Direct().element, n.model.gaps[0].err})
		}
	}
	for i, g := range gaps {
		if !g.at.IsLocal() {
			gaps[i].at = m.POMs[len(m.POMs)-1].Child("parent")
		}
	}
	return gaps
}

// report names each missing POM once, and a repository that is down once for all.
func (b *Build) report(gaps []gap, down error) {
	seen, saidDown := map[Coordinates]bool{}, false
	for _, g := range gaps {
		if seen[g.Coordinates] {
			continue
		}
		seen[g.Coordinates], b.Unread = true, append(b.Unread, g.Coordinates)
		isDown := down != nil && !errors.Is(g.err, ErrNotServed) && g.err.Error() == down.Error()
		if !isDown || !saidDown {
			reason := fmt.Sprintf("the POM of %s could not be read, so what it brings in is unknown: %v", text.Shorten(g.String(), 200), g.err)
			b.Problems = append(b.Problems, manifest.Problem{File: g.at.File, Line: g.at.Line, Reason: reason})
		}
		saidDown = saidDown || isDown
	}
}

func (b Build) project(top string) manifest.Project {
	project := manifest.Project{Tool: "maven", Dir: path.Dir(top), Name: b.Modules[0].Name, File: top, Inputs: b.inputs}
	places := map[Coordinates]int{}
	for _, m := range b.Modules {
		for _, n := range m.Nodes {
			if _, isNamed := folder(n.Name); n.InBuild || !isNamed || !isPlain(n.Version) {
				continue
			}
			at := m.origin(n)
			d := manifest.Dependency{Name: n.Name, Version: n.Version, File: at.File, Line: at.Line, Dev: !n.Shipped}
			for step := n; step != nil; step = step.Parent {
				d.Via = append(d.Via, step.Name)
			}
			d.Via = append(d.Via, m.Name)
			slices.Reverse(d.Via)
			if i, listed := places[n.Coordinates]; !listed {
				places[n.Coordinates], project.Dependencies = len(project.Dependencies), append(project.Dependencies, d)
			} else if old := project.Dependencies[i]; old.Dev && !d.Dev || old.Dev == d.Dev && len(d.Via) < len(old.Via) {
				project.Dependencies[i] = d
			}
		}
	}
	return project
}

// origin returns the element of the repository that comes closest to deciding a node's version.
func (m Module) origin(n *Node) *Element {
	for ; n != nil; n = n.Parent {
		for _, source := range n.Sources {
			for _, e := range []*Element{source.Definition(), source.Written} {
				if e.IsLocal() {
					return e
				}
			}
		}
	}
	return m.POMs[0]
}
