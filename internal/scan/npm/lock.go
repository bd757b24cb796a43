package npm

import (
	"cmp"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Lock is what a project installs, and what asks for each package.
type Lock struct {
	Tool string
	// Format is the version that the file declares, such as 3 or 5.4. Yarn 1's is 1.
	Format string
	// File is the lockfile, or the package.json of a project without one.
	Dir, File string
	Text      string
	// Members are the root and then its workspaces.
	Members   []*Node
	Packages  []*Node
	Overrides []Override
}

// Node is a member, or one entry of the lockfile.
type Node struct {
	Name, Version string
	// Key finds the entry in the lockfile.
	Key  string
	File string
	Line int
	// Published is false for what comes from git, a URL or a directory.
	Published bool
	// Bundled means that it comes inside another package's archive.
	Bundled bool
	Patched bool
	// Edges lead to its dependencies, and Wanted from its dependents.
	Edges, Wanted []*Edge
	// Package is a member's package.json, and nil for other nodes.
	Package *Package
}

// Edge is one package's need for another.
type Edge struct {
	From, To *Node
	// Alias is the name under which From asks. Spec is what it asks for, which pnpm records only for members.
	Alias, Spec string
	// Section is the part of package.json that holds it.
	Section string
	// Optional marks a peer that may be absent.
	Optional bool
	// Site is where a member's Spec is written.
	Site Site
}

// Site is a value in a JSON or YAML file.
type Site struct {
	File string
	Path []string
}

// Manifest returns the path of a member's package.json.
func (n *Node) Manifest() string { return n.Package.File }

func (n *Node) String() string { return n.Name + " " + n.Version }

func (e *Edge) link(to *Node) {
	if e.To = to; to != nil {
		to.Wanted = append(to.Wanted, e)
	}
}

func (n *Node) need(section, alias, spec string) *Edge {
	edge := &Edge{From: n, Alias: alias, Spec: spec, Section: section}
	n.Edges = append(n.Edges, edge)
	return edge
}

// Path returns the tree's path for a file of the project's directory.
func (l *Lock) Path(name string) string { return path.Join(l.Dir, name) }

// IsBerry reports whether Yarn 2 or later wrote the lockfile.
func (l *Lock) IsBerry() bool { return l.Tool == Yarn && l.Format != "1" }

// Load reads the project that a lockfile, or a package.json without one, stands for.
func Load(files tree.Tree, name string) (*Lock, error) {
	return load(files, name, slices.DeleteFunc(files.Paths(), func(name string) bool { return path.Base(name) != PackageJSON }))
}

// load returns, with an error, as much as it had read.
func load(files tree.Tree, name string, manifests []string) (*Lock, error) {
	l := &Lock{Dir: path.Dir(name), File: name}
	read := l.readPins
	switch path.Base(name) {
	case PackageLock, Shrinkwrap:
		l.Tool, read = NPM, l.readPackageLock
	case PNPMLock:
		l.Tool, read = PNPM, l.readPNPM
	case YarnLock:
		l.Tool, read = Yarn, l.readYarn
	}
	err := l.readMembers(files, manifests)
	if err == nil {
		l.Text, err = readText(files, name)
	}
	if err == nil {
		err = read()
	}
	return l, err
}

// readPins takes the exact versions of a project without a lockfile for all that it installs.
func (l *Lock) readPins() error {
	members := l.membersByName()
	for _, member := range l.Members {
		lines := newLineIndex(member.Package.text)
		for _, edge := range member.Edges {
			spec := ParseSpec(edge.Alias, edge.Spec)
			if version := spec.Exact(); members[edge.Alias] != nil {
				edge.link(members[edge.Alias])
			} else if version != "" && edge.Section != Peer {
				node := &Node{Name: spec.Name, Version: version, File: edge.Site.File, Published: true}
				if node.File == member.Manifest() {
					node.Line = lines.at(member.Package.offsets[edge.Alias])
				}
				l.Packages = append(l.Packages, node)
				edge.link(node)
			}
		}
	}
	return nil
}

func (l *Lock) membersByName() map[string]*Node {
	members := map[string]*Node{}
	for _, member := range l.Members[1:] {
		members[member.Name] = member
	}
	return members
}

// unlocked names the members' dependencies that the lockfile lacks.
func (l *Lock) unlocked() string {
	var names []string
	for _, member := range l.Members {
		for _, edge := range member.Edges {
			if edge.To == nil && (edge.Section == Regular || edge.Section == Dev) && ParseSpec(edge.Alias, edge.Spec).FromRegistry() {
				names = append(names, edge.Alias)
			}
		}
	}
	if slices.Sort(names); names == nil {
		return ""
	}
	return text.List(slices.Compact(names), 3)
}

// reach returns the nodes that the members lead to, nearest first, with the node before each.
func (l *Lock) reach(withDev bool) ([]*Node, map[*Node]*Node) {
	order, parents := slices.Clone(l.Members), map[*Node]*Node{}
	for i := 0; i < len(order); i++ {
		for _, edge := range order[i].Edges {
			if to := edge.To; to != nil && to.Package == nil && parents[to] == nil && (withDev || edge.Section != Dev) {
				order, parents[to] = append(order, to), order[i]
			}
		}
	}
	return order, parents
}

// maxVia keeps a long chain from costing its length squared.
const maxVia = 64

func (l *Lock) dependencies() []manifest.Dependency {
	shipped, shippedVia := l.reach(false)
	all, via := l.reach(true)
	var dependencies []manifest.Dependency
	listed := map[string]bool{}
	for i, node := range slices.Concat(shipped, all, l.Packages) {
		if !node.Published || listed[node.String()] {
			continue
		}
		listed[node.String()] = true
		dependency, parents := manifest.Dependency{Name: node.Name, Version: node.Version, File: cmp.Or(node.File, l.File), Line: node.Line}, shippedVia
		if i >= len(shipped) {
			dependency.Dev, parents = via[node] != nil, via
		}
		for step := node; parents[node] != nil && step != nil && len(dependency.Via) < maxVia; step = parents[step] {
			dependency.Via = append(dependency.Via, step.Name)
		}
		if slices.Reverse(dependency.Via); node.Bundled {
			dependency.Note = "bundled inside another package"
		}
		dependencies = append(dependencies, dependency)
	}
	return dependencies
}
