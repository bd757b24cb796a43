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

// liftParents returns the upgrades that make a target's dependents let go of it.
// A major step of one of the project's own dependencies comes last, and is not taken
// for the sake of a compatible version deep below it, which an override brings with less risk.
func (p *planner) liftParents(ctx context.Context, t target, held []demand, good []string) ([]move, error) {
	if t.node.Patched || t.node.Bundled {
		return nil, nil
	}
	var moves []move
	for _, d := range held {
		p.steps = 0
		lifts, err := p.lift(ctx, d, good, false, 1)
		mayStep := isDirect(d.edge.From) || !sameLine(t.bump.From, t.bump.To) || p.tool.isNPM6
		if p.steps = 0; err == nil && lifts == nil && mayStep && t.bump.Kind != KindOverride {
			lifts, err = p.lift(ctx, d, good, true, 1)
		}
		if err != nil {
			return nil, err
		}
		for _, m := range lifts {
			m.why = fmt.Sprintf("%s goes to %s, since it holds back %s", m.edge.To, m.to, t.node)
			moves = append(moves, m)
		}
	}
	return moves, nil
}

// lift returns the topmost moves that lead to a dependent which takes a good version, or nil.
func (p *planner) lift(ctx context.Context, d demand, good []string, majors bool, height int) ([]move, error) {
	parent := d.edge.From
	if p.steps++; !parent.Published || parent.Bundled || parent.Patched || height > maxHeight || p.steps > maxSteps {
		return nil, nil
	}
	helps := map[string]bool{}
	helpful, err := p.noWorse(ctx, parent.Name, parent.Version, func(r release) bool {
		spec, needs := r.needs[d.edge.Alias]
		if _, known := helps[spec]; needs && !known {
			asked := npm.ParseSpec(d.edge.Alias, spec)
			helps[spec] = asked.Name != d.edge.To.Name || slices.ContainsFunc(good, asked.Matcher())
		}
		return !needs || helps[spec]
	})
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
		lifts, err := p.lift(ctx, above, helpful, majors, height+1)
		if lifts == nil {
			return nil, err
		}
		moves = append(moves, lifts...)
	}
	return moves, nil
}
