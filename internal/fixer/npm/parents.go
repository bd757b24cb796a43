package npm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/npm"
)

const (
	// maxHeight is how far above a package a helpful upgrade is looked for, and maxSteps at how many packages.
	maxHeight = 8
	maxSteps  = 400
)

// kindOverride is the Kind of a bump that takes an override sooner than a parent's next major version.
const kindOverride = "override"

// liftParents returns the upgrades that make a target's dependents let go of it.
func (p *planner) liftParents(ctx context.Context, t target) (moves []move, err error) {
	if t.node.Patched {
		return nil, nil
	}
	if p.steps = 0; t.node.Bundled { // what a release bundles shows only in its archive
		moves, err = p.lift(ctx, bundler(t.node), func(r release) bool { return !r.bundles }, false, 1)
	}
	for _, d := range t.held {
		lifts, err := p.liftFor(ctx, t, d)
		if err != nil {
			return nil, err
		}
		moves = append(moves, lifts...)
	}
	for i, m := range moves {
		moves[i].why = fmt.Sprintf("%s goes to %s, since it holds back %s", m.edge.To, m.to, t.node)
	}
	if moves != nil && allPeers(t.held) {
		moves = append(moves, t.moves...)
	}
	return moves, err
}

func (p *planner) liftFor(ctx context.Context, t target, d demand) ([]move, error) {
	p.steps = 0
	lifts, err := p.lift(ctx, d.edge.From, takesOneOf(d, t.good), false, 1)
	if lifts != nil || err != nil || !p.mayStep(t, d) {
		return lifts, err
	}
	p.steps = 0
	if lifts, err = p.lift(ctx, d.edge.From, takesOneOf(d, t.good), true, 1); lifts != nil && !p.tool.isNPM6 {
		t.bump.Kind = kindOverride
		p.otherwise = append(p.otherwise, t.bump)
	}
	return lifts, err
}

// mayStep reports whether one of the project's own dependencies may go to its next major version.
// It does not for the sake of a compatible version deep below it, which an override brings with less risk.
func (p *planner) mayStep(t target, d demand) bool {
	isDirect := slices.ContainsFunc(d.edge.From.Wanted, func(e *npm.Edge) bool { return e.From.Package != nil })
	return t.bump.Kind != kindOverride && (isDirect || !sameLine(t.bump.From, t.bump.To) || p.tool.isNPM6)
}

// takesOneOf returns the test of whether a release of the dependent allows a good version, or needs none.
func takesOneOf(d demand, good []string) func(release) bool {
	helps := map[string]bool{}
	return func(r release) bool {
		spec, needs := r.needs[d.edge.Alias]
		if _, known := helps[spec]; needs && !known {
			asked := npm.ParseSpec(d.edge.Alias, spec)
			helps[spec] = asked.Name != d.edge.To.Name || slices.ContainsFunc(good, asked.Matcher())
		}
		return !needs || helps[spec]
	}
}

// lift returns the topmost moves that lead to a release of parent that helps, or nil.
func (p *planner) lift(ctx context.Context, parent *npm.Node, helps func(release) bool, majors bool, height int) ([]move, error) {
	if p.steps++; !parent.Published || parent.Bundled || parent.Patched || height > maxHeight || p.steps > maxSteps {
		return nil, nil
	}
	helpful, err := p.noWorse(ctx, parent.Name, parent.Version, helps)
	if _, unserved := errors.AsType[fixer.Refusal](err); unserved || err == nil && helpful == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	granted := slices.DeleteFunc(slices.Clone(helpful), func(v string) bool { return !majors && !sameLine(parent.Version, v) })
	moves, held, err := p.sortOut(ctx, parent, helpful, granted)
	if err != nil {
		return nil, err
	}
	// Peers must move together. Anything else waits until all above it has made way.
	if !allPeers(held) {
		moves = nil
	}
	for _, above := range held {
		lifts, err := p.lift(ctx, above.edge.From, takesOneOf(above, helpful), majors, height+1)
		if lifts == nil {
			return nil, err
		}
		moves = append(moves, lifts...)
	}
	return moves, nil
}

func allPeers(demands []demand) bool {
	return !slices.ContainsFunc(demands, func(d demand) bool { return d.edge.Section != npm.Peer })
}

// bundler returns the package whose archive holds a bundled one.
func bundler(node *npm.Node) *npm.Node {
	above, seen := []*npm.Node{node}, map[*npm.Node]bool{}
	for i := 0; i < len(above); i++ {
		if !above[i].Bundled {
			return above[i]
		}
		for _, edge := range above[i].Wanted {
			if !seen[edge.From] {
				above, seen[edge.From] = append(above, edge.From), true
			}
		}
	}
	return &npm.Node{Name: "another", Version: "package"}
}
