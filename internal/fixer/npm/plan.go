package npm

import (
	"context"
	"fmt"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/npm"
)

// planner chooses one round's moves.
type planner struct {
	lock       *npm.Lock
	tool       tool
	registry   *registry
	findingsAt func(name, version string) ([]finding.Finding, error)
	// otherwise holds the bumps that an override could make too, should their parent's next major fail.
	otherwise []fixer.Bump
	// steps counts the packages that one search for a parent has looked at.
	steps int
}

// target is an entry that a bump wants gone.
type target struct {
	node *npm.Node
	bump fixer.Bump
	// good is the bump's version, and then the later ones that are no worse.
	good []string
	// moves are for the dependents that allow one of those, and held are the others.
	moves []move
	held  []demand
}

func (p *planner) left(bumps []fixer.Bump) []target {
	var targets []target
	for _, bump := range bumps {
		for _, node := range p.lock.Packages {
			if node.Published && node.Name == bump.Package && node.Version == bump.From {
				targets = append(targets, target{node: node, bump: bump})
			}
		}
	}
	return targets
}

// plan returns the smallest kind of move that is open, since it may make the larger ones needless:
// within the ranges and of the project's own, then of parents, then by overrides.
func (p *planner) plan(ctx context.Context, targets []target) ([]move, error) {
	var free, parents, forced []move
	var blocked []target
	for _, t := range targets {
		if err := p.assess(ctx, &t); err != nil {
			return nil, err
		}
		if t.held == nil && !t.node.Bundled && !t.node.Patched {
			free = append(free, t.moves...)
		} else {
			blocked = append(blocked, t)
		}
	}
	if free != nil {
		return free, nil
	}
	for _, t := range blocked {
		lifts, err := p.liftParents(ctx, t)
		if err != nil {
			return nil, err
		}
		parents = append(parents, lifts...)
	}
	if parents != nil {
		return highest(parents), nil
	}
	for _, t := range blocked {
		if err := p.cannotForce(t); err != nil {
			return nil, err
		}
		forced = append(forced, t.moves...)
		for _, d := range t.held {
			forced = append(forced, move{d, t.bump.To, true, p.whyForced(t, d)})
		}
	}
	return forced, nil
}

func (p *planner) whyForced(t target, d demand) string {
	upgrade, risk := "of it", ""
	if !p.mayStep(t, d) {
		upgrade = "within the project's major versions"
	}
	if !sameLine(t.bump.From, t.bump.To) {
		risk = "; that is a major step, which only the tests vouch for"
	}
	return fmt.Sprintf("%s asks for %s %s, and no upgrade %s helps, so an override gives it %s%s", d.edge.From, t.node.Name, d.spec.Range, upgrade, t.bump.To, risk)
}

func (p *planner) assess(ctx context.Context, t *target) error {
	later, err := p.noWorse(ctx, t.bump.Package, t.bump.To, func(release) bool { return true })
	if t.good = slices.Insert(later, 0, t.bump.To); err == nil && !t.node.Bundled {
		t.moves, t.held, err = p.sortOut(ctx, t.node, t.good, t.good)
	}
	return err
}

// noWorse lists the later versions that are wanted, usable, and have no finding of their own.
func (p *planner) noWorse(ctx context.Context, name, than string, wanted func(release) bool) ([]string, error) {
	releases, err := p.registry.releases(ctx, name)
	if err != nil {
		return nil, err
	}
	present, err := p.findingsAt(name, than)
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, r := range releases {
		if r.Prerelease || r.Obstacle != "" || compare(r.Version, than) <= 0 || !wanted(r) {
			continue
		}
		found, err := p.findingsAt(name, r.Version)
		if err != nil {
			return nil, err
		}
		if finding.NoneNew(found, present) {
			versions = append(versions, r.Version)
		}
	}
	return versions, nil
}

// sortOut returns the moves of a node's edges that can reach a good version, and the other edges.
// The project's own ranges can be raised, to a version of those that are granted.
func (p *planner) sortOut(ctx context.Context, node *npm.Node, good, granted []string) (moves []move, held []demand, err error) {
	demands, err := p.demands(ctx, node)
	for _, d := range demands {
		switch at := slices.IndexFunc(good, d.spec.Matcher()); {
		case d.written != nil && len(granted) > 0 && (at < 0 || granted[0] == good[0]):
			moves = append(moves, move{demand: d, to: granted[0]})
		case at >= 0:
			moves = append(moves, move{demand: d, to: good[at]})
		default:
			held = append(held, d)
		}
	}
	return moves, held, err
}

func (p *planner) cannotForce(t target) error {
	switch {
	case t.node.Patched:
		return fixer.Refuse("the project patches %s; carry the patch over to a fixed version by hand", t.node)
	case t.node.Bundled:
		return fixer.Refuse("%s is bundled inside %s, where no lockfile or override reaches it; that package needs an upgrade", t.node, bundler(t.node))
	case p.tool.isNPM6:
		d := t.held[0]
		return fixer.Refuse("%s asks for %s %s, no upgrade of it helps, and a version 1 lockfile takes no override; convert it with `npm install --lockfile-version 3`", d.edge.From, t.node.Name, d.spec.Range)
	}
	return nil
}

// highest keeps one move for each edge, where several children want their parent moved.
func highest(moves []move) []move {
	slices.SortStableFunc(moves, func(a, b move) int { return compare(b.to, a.to) })
	seen := map[*npm.Edge]bool{}
	return slices.DeleteFunc(moves, func(m move) bool {
		again := seen[m.edge]
		seen[m.edge] = true
		return again
	})
}
