package maven

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

const maxDepth = 100

// Node is the version of an artifact that a module gets.
type Node struct {
	Coordinates
	Type, Classifier string
	// Sources is the version as it is written, and then those of the BOMs and the parent that supplied it.
	Sources []Version
	// Parent is nil for a dependency that the module declares.
	Parent *Node
	// Shipped is false for what only tests use.
	Shipped bool
	// InBuild says that it is another module.
	InBuild bool

	dependency
	model *model
	err   error
	// needs are the nodes that stand for its dependencies, whoever chose their versions.
	needs []key
}

// Direct returns the module's own dependency that brings the node in.
func (n *Node) Direct() *Node {
	for n.Parent != nil {
		n = n.Parent
	}
	return n
}

// graph mediates versions as Maven does: the nearest wins, and then the first declared.
type graph struct {
	*resolver
	root  *model
	nodes []*Node
	byKey map[key]*Node
	// ranges are hard requirements. They outweigh nearness.
	ranges map[key][]string
	// outranged are the nodes that a range ruled out.
	outranged []*Node
}

func (r *resolver) resolve(ctx context.Context, root *model) []*Node {
	g := &graph{resolver: r, root: root, ranges: map[key][]string{}}
	for range 5 {
		if g.walk(ctx); !slices.ContainsFunc(g.nodes, func(n *Node) bool { return n.err == nil && !n.InBuild && !inAll(g.ranges[n.key], n.Version) }) {
			break
		}
	}
	for _, n := range g.nodes {
		if n.Parent == nil && n.scope != "test" {
			g.ship(n)
		}
	}
	return g.nodes
}

func (g *graph) walk(ctx context.Context) {
	g.nodes, g.outranged, g.byKey = nil, nil, map[key]*Node{}
	for _, d := range g.root.dependencies {
		g.offer(nil, d)
	}
	for done, depth := 0, 0; done < len(g.nodes) || g.readmit(); depth++ {
		level := g.nodes[done:]
		done = len(g.nodes)
		var group errgroup.Group
		group.SetLimit(4 * maxFetches)
		for _, n := range level {
			group.Go(func() error { n.err = g.load(ctx, n); return nil })
		}
		_ = group.Wait()
		for _, n := range level {
			if depth == maxDepth {
				n.err = errors.New("it lies more than 100 dependencies deep; declare it directly")
			} else if n.model != nil {
				g.expand(n)
			}
		}
	}
}

func (g *graph) offer(parent *Node, d dependency) {
	if IsRange(d.version()) && !slices.Contains(g.ranges[d.key], d.version()) {
		g.ranges[d.key] = append(g.ranges[d.key], d.version())
	}
	if g.byKey[d.key] != nil {
		return
	}
	n := &Node{Coordinates: d.sources[0].Coordinates, Type: d.kind, Classifier: d.classifier, Sources: d.sources, Parent: parent, dependency: d}
	if IsRange(n.Version) || inAll(g.ranges[d.key], n.Version) {
		g.byKey[d.key], g.nodes = n, append(g.nodes, n)
	} else {
		g.outranged = append(g.outranged, n)
	}
}

// readmit takes back the nodes whose range came from a version that has lost since.
func (g *graph) readmit() (found bool) {
	for _, n := range g.outranged {
		if g.byKey[n.key] == nil {
			g.byKey[n.key], g.nodes, found = n, append(g.nodes, n), true
			delete(g.ranges, n.key)
		}
	}
	return found
}

func (g *graph) load(ctx context.Context, n *Node) error {
	if n.scope == "system" {
		return nil
	}
	version, err := g.choose(ctx, n.Coordinates, g.ranges[n.key])
	if err != nil {
		return err
	}
	n.Version = version
	for range maxAncestors {
		if n.model, err = g.model(ctx, n.Coordinates, nil); err != nil {
			return err
		}
		n.InBuild = n.model.lineage[0].IsLocal()
		moved := n.model.lineage[0].Child("distributionManagement", "relocation")
		if moved == nil {
			break
		}
		group, artifact, _ := strings.Cut(n.Name, ":")
		n.Name = cmp.Or(n.model.text(moved, "groupId"), group) + ":" + cmp.Or(n.model.text(moved, "artifactId"), artifact)
		n.Version = cmp.Or(n.model.text(moved, "version"), n.Version)
	}
	return nil
}

func (g *graph) expand(n *Node) {
	if moved := (key{n.Name, n.kind, n.classifier}); moved != n.key {
		if other := g.byKey[moved]; other != nil {
			n.Coordinates, n.needs = other.Coordinates, []key{moved}
			return
		}
		g.byKey[moved] = n
	}
	if slices.Contains([]string{"war", "ear", "rar", "par"}, n.kind) { // they carry their dependencies inside
		return
	}
	for _, d := range n.model.dependencies {
		if d.optional || d.scope == "test" || d.scope == "provided" || d.name == g.root.Name && d.kind == "jar" && d.classifier == "" || n.excludes(d.name) {
			continue
		}
		if rule, isManaged := g.root.managed[d.key]; isManaged {
			if rule.version() != "" {
				d.sources = rule.sources
			}
			d.scope, d.exclusions = cmp.Or(rule.scope, d.scope), slices.Concat(d.exclusions, rule.exclusions)
		}
		n.needs = append(n.needs, d.key)
		g.offer(n, d)
	}
}

func (n *Node) excludes(name string) bool {
	group, artifact, _ := strings.Cut(name, ":")
	for ; n != nil; n = n.Parent {
		for _, exclusion := range n.exclusions {
			if g, a, _ := strings.Cut(exclusion, ":"); (g == group || g == "*") && (a == artifact || a == "*") {
				return true
			}
		}
	}
	return false
}

// ship marks all that n needs. A scope of test that the module sets itself stands.
func (g *graph) ship(n *Node) {
	if n == nil || n.Shipped || n.scope == "test" {
		return
	}
	n.Shipped = true
	for _, k := range n.needs {
		g.ship(g.byKey[k])
	}
}
