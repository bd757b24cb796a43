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
	// steps counts the packages that one search for a parent has looked at.
	steps int
}

// target is an entry that a bump wants gone.
type target struct {
	node *npm.Node
	bump fixer.Bump
}

func (p *planner) left(bumps []fixer.Bump) []target {
	var targets []target
	for _, bump := range bumps {
		for _, node := range p.lock.Packages {
			if node.Published && node.Name == bump.Package && node.Version == bump.From {
				targets = append(targets, target{node, bump})
			}
		}
	}
	return targets
}

// plan returns the smallest kind of move that is open, since it may make the larger ones needless:
// within the ranges and of the project's own, then of parents, then by overrides.
func (p *planner) plan(ctx context.Context, targets []target) ([]move, error) {
	var free, parents, forced []move
	var impossible error
	for _, t := range targets {
		good, err := p.goodFor(ctx, t)
		if err != nil {
			return nil, err
		}
		moves, held, err := p.sortOut(ctx, t.node, good, good)
		if err != nil {
			return nil, err
		}
		if held == nil && !t.node.Bundled && !t.node.Patched {
			free = append(free, moves...)
			continue
		}
		if free != nil {
			continue
		}
		lifts, err := p.liftParents(ctx, t, held, good)
		if err != nil {
			return nil, err
		}
		if parents = append(parents, lifts...); lifts != nil && allPeers(held) {
			parents = append(parents, moves...)
		}
		if err := p.cannotForce(t, held); err != nil {
			impossible = err
		}
		forced = append(forced, moves...)
		for _, d := range held {
			why := fmt.Sprintf("%s asks for %s %s, and no upgrade of it helps, so an override gives it %s", d.edge.From, t.node.Name, d.spec.Range, t.bump.To)
			if t.bump.Kind == KindOverride || sameLine(t.bump.From, t.bump.To) && !isDirect(d.edge.From) {
				why = fmt.Sprintf("%s asks for %s %s, and no upgrade within the project's major versions helps, so an override gives it %s", d.edge.From, t.node.Name, d.spec.Range, t.bump.To)
			}
			forced = append(forced, move{d, t.bump.To, true, why})
		}
	}
	switch {
	case free != nil:
		return free, nil
	case parents != nil:
		return highest(parents), nil
	}
	return forced, impossible
}

// KindOverride is the Kind of a bump that takes an override sooner than a parent's next major version.
const KindOverride = "override"

// goodFor lists the bump's version, and then the later ones that are no worse.
func (p *planner) goodFor(ctx context.Context, t target) ([]string, error) {
	later, err := p.noWorse(ctx, t.bump.Package, t.bump.To, func(release) bool { return true })
	return slices.Insert(later, 0, t.bump.To), err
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
	known := finding.IDs(present)
	var versions []string
	for _, r := range releases {
		if r.Prerelease || r.Obstacle != "" || compare(r.Version, than) <= 0 || !wanted(r) {
			continue
		}
		found, err := p.findingsAt(name, r.Version)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, func(f finding.Finding) bool { return !slices.Contains(known, f.ID) }) {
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

func (p *planner) cannotForce(t target, held []demand) error {
	switch {
	case t.node.Patched:
		return refuse("the project patches %s; carry the patch over to %s by hand", t.node, t.bump.To)
	case t.node.Bundled:
		return refuse("%s is bundled inside %s, where no lockfile or override reaches it; that package needs an upgrade", t.node, bundler(t.node))
	case p.tool.isNPM6:
		return refuse("%s asks for %s %s, no upgrade of it helps, and a version 1 lockfile takes no override; convert it with `npm install --lockfile-version 3`", held[0].edge.From, t.node.Name, held[0].spec.Range)
	}
	return nil
}

// bundler returns the nearest dependent that is installed from an archive of its own.
func bundler(node *npm.Node) string {
	for range maxHeight * maxHeight {
		if node.Wanted == nil {
			break
		}
		if node = node.Wanted[0].From; !node.Bundled {
			return node.String()
		}
	}
	return "another package"
}

func allPeers(demands []demand) bool {
	return !slices.ContainsFunc(demands, func(d demand) bool { return d.edge.Section != npm.Peer })
}

func isDirect(node *npm.Node) bool {
	return slices.ContainsFunc(node.Wanted, func(e *npm.Edge) bool { return e.From.Package != nil })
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
