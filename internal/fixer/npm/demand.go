package npm

import (
	"context"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/npm"
)

// demand is the range that decides an edge.
type demand struct {
	edge *npm.Edge
	spec npm.Spec
	// written is where the project states it. It is empty for a range of another's package.
	written []written
}

// written is a range in one of the project's own files.
type written struct {
	site       npm.Site
	spec       npm.Spec
	isOverride bool
}

// move is a demand to be met by a version.
type move struct {
	demand
	to string
	// forced means that only a new override can do so.
	forced bool
	// why is what the reviewer is told.
	why string
}

func (p *planner) demands(ctx context.Context, node *npm.Node) ([]demand, error) {
	edges := node.Wanted
	if p.lock.Tool == npm.PNPM || p.tool.legacyPeers { // where an unmet peer is only worth a warning
		if firm := slices.DeleteFunc(slices.Clone(edges), func(e *npm.Edge) bool { return e.Section == npm.Peer }); len(firm) > 0 {
			edges = firm
		}
	}
	demands := make([]demand, len(edges))
	for i, edge := range edges {
		spec, err := p.specOf(ctx, edge)
		if err != nil {
			return nil, err
		}
		d := demand{edge: edge, spec: npm.ParseSpec(edge.Alias, spec)}
		if edge.From.Package != nil {
			d.written = []written{{site: edge.Site, spec: d.spec}}
		}
		if override, found := p.overrideOf(d); found {
			d.spec, d.written = override.spec, append(d.written, override)
		}
		demands[i] = d
	}
	return demands, nil
}

// specOf asks the registry where the lockfile has no range, or, like npm 5's, has the version in its place.
func (p *planner) specOf(ctx context.Context, edge *npm.Edge) (string, error) {
	if !edge.From.Published || edge.Spec != "" && (!p.tool.isNPM6 || edge.Spec != edge.To.Version) {
		return edge.Spec, nil
	}
	releases, err := p.registry.releases(ctx, edge.From.Name)
	for _, r := range releases {
		if spec, found := r.needs[edge.Alias]; found && r.Version == edge.From.Version {
			return spec, nil
		}
	}
	return edge.Spec, err
}

// overrideOf returns the override that holds an edge at its version, a scoped one before a general one.
func (p *planner) overrideOf(d demand) (chosen written, found bool) {
	for _, o := range p.lock.Overrides {
		if !o.Covers(d.edge) || found && o.Parent == "" || !selects(o, d) {
			continue
		}
		w := written{o.Site, npm.ParseSpec(o.Name, o.Spec), true}
		if name, isReference := strings.CutPrefix(o.Spec, "$"); isReference {
			own := p.lock.Members[0].Edges
			at := slices.IndexFunc(own, func(e *npm.Edge) bool { return e.Alias == name })
			if at < 0 {
				continue
			}
			w = written{own[at].Site, npm.ParseSpec(name, own[at].Spec), false}
		}
		if w.spec.Name == d.edge.To.Name && w.spec.Allows(d.edge.To.Version) {
			chosen, found = w, true
		}
	}
	return chosen, found
}

func selects(o npm.Override, d demand) bool {
	selector := npm.ParseSpec(o.Name, o.Selector)
	return o.Selector == "" || selector.Range == d.spec.Range || overlap(selector.Range, d.spec.Range)
}
