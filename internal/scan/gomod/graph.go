package gomod

import (
	"context"
	"path"
	"slices"

	"golang.org/x/mod/modfile"
	"golang.org/x/sync/errgroup"
)

// Manifests returns the go.mod of a module version.
type Manifests func(ctx context.Context, modulePath, version string) ([]byte, error)

type edge struct {
	to       string
	indirect bool
}

// Paths returns, for each wanted module path, the shortest chain of requirements
// from m to it. One that cannot be traced is missing from the result.
func (inv Inventory) Paths(ctx context.Context, m *Module, wanted []string, manifests Manifests) map[string][]string {
	g := graph{manifests: manifests, inBuild: map[string]Dependency{}, edges: map[string][]edge{m.Path: edgesOf(m.File)}}
	for _, d := range m.Dependencies {
		g.inBuild[d.Required.Path] = d
	}
	for _, replace := range m.File.Replace {
		if local := inv.Module(path.Join(m.Dir, replace.New.Path)); local != nil && local != m && replace.New.Version == "" {
			g.edges[replace.Old.Path] = edgesOf(local.File)
		}
	}
	paths := map[string][]string{}
	// A go.mod also lists what its dependencies need; those edges are a last resort.
	for _, useIndirect := range []bool{false, true} {
		g.search(ctx, m.Path, wanted, useIndirect, paths)
	}
	return paths
}

type graph struct {
	manifests Manifests
	inBuild   map[string]Dependency
	edges     map[string][]edge
}

func edgesOf(file *modfile.File) []edge {
	edges := make([]edge, len(file.Require))
	for i, require := range file.Require {
		edges[i] = edge{require.Mod.Path, require.Indirect}
	}
	return edges
}

func (g graph) search(ctx context.Context, root string, wanted []string, useIndirect bool, paths map[string][]string) {
	chains := map[string][]string{root: {root}}
	missing := func(name string) bool { return paths[name] == nil }
	for level := []string{root}; len(level) > 0 && slices.ContainsFunc(wanted, missing); {
		g.load(ctx, level)
		var next []string
		for _, from := range level {
			for _, e := range g.edges[from] {
				if chains[e.to] != nil || e.indirect && (from == root || !useIndirect) {
					continue
				}
				chains[e.to], next = append(slices.Clone(chains[from]), e.to), append(next, e.to)
				if missing(e.to) {
					paths[e.to] = chains[e.to]
				}
			}
		}
		level = next
	}
}

func (g graph) load(ctx context.Context, names []string) {
	loaded := make([][]edge, len(names))
	var group errgroup.Group
	group.SetLimit(16)
	for i, name := range names {
		d, inBuild := g.inBuild[name]
		if known, ok := g.edges[name]; ok || !inBuild {
			loaded[i] = known
			continue
		}
		group.Go(func() error {
			if data, err := g.manifests(ctx, d.InEffect.Path, d.InEffect.Version); err == nil {
				if file, err := modfile.ParseLax(name, data, nil); err == nil {
					loaded[i] = edgesOf(file)
				}
			}
			return nil
		})
	}
	_ = group.Wait()
	for i, name := range names {
		g.edges[name] = loaded[i]
	}
}
