package npm

import (
	"cmp"
	"slices"
	"strings"
)

// yarnLock holds Yarn's entries by descriptor.
type yarnLock struct {
	*Lock
	nodes     map[string]*Node
	overrides map[string][]Override
}

func (l *Lock) readYarn() error {
	entries, err := ParseYarn(l.File, l.Text)
	if err != nil {
		return err
	}
	l.Format = "1"
	y := yarnLock{l, map[string]*Node{}, map[string][]Override{}}
	for _, o := range l.Overrides {
		y.overrides[o.Name] = append(y.overrides[o.Name], o)
	}
	for _, entry := range entries {
		switch version, has := entry.Fields["version"]; {
		case !has:
			return unreadable{l.File, entry.Line, "this entry has no version; make the file anew with `yarn install`"}
		case entry.Descriptors[0] == "__metadata":
			l.Format = version.Value
		default:
			y.add(entry)
		}
	}
	members := l.membersByName()
	var stale []*Edge
	for _, node := range slices.Concat(l.Members, l.Packages) {
		for _, edge := range node.Edges {
			if edge.Section == Peer {
				continue
			}
			if edge.link(cmp.Or(y.find(edge), members[edge.Alias])); edge.To == nil && node.Package != nil {
				stale = append(stale, edge)
			}
		}
	}
	y.adopt(stale)
	return nil
}

func (y yarnLock) add(entry *YarnEntry) {
	resolution, resolved := entry.Fields["resolution"].Value, entry.Fields["resolved"].Value
	spec := ParseSpec(SplitName(entry.Descriptors[0]))
	node := &Node{Name: spec.Name, Version: entry.Fields["version"].Value, Key: entry.Descriptors[0], Line: entry.Line}
	if resolution == "" {
		node.Published = isRegistryArchive(resolved) || !strings.HasPrefix(resolved, "git") && !strings.HasPrefix(resolved, "file:") &&
			!slices.ContainsFunc(entry.Descriptors, func(d string) bool { return !ParseSpec(SplitName(d)).FromRegistry() })
		for _, descriptor := range entry.Descriptors { // an alias may share its entry with the real name
			if alias := ParseSpec(SplitName(descriptor)); alias.Prefix != "" {
				node.Name = alias.Name
			}
		}
	} else {
		var source string
		node.Name, source = SplitName(resolution)
		if strings.HasPrefix(source, "workspace:") || strings.Contains(source, "builtin<compat/") {
			return
		}
		node.Patched = strings.HasPrefix(source, "patch:"+node.Name+"@npm")
		node.Published = node.Patched || strings.HasPrefix(source, "npm:")
	}
	node.Published = node.Published && IsVersion(node.Version)
	for _, dependency := range entry.Dependencies {
		node.need(Regular, dependency.Name, dependency.Value)
	}
	for _, descriptor := range entry.Descriptors {
		descriptor, _, _ = strings.Cut(descriptor, "::")
		y.nodes[descriptor] = node
	}
	y.Packages = append(y.Packages, node)
}

func (y yarnLock) lookUp(alias, spec string) *Node {
	return cmp.Or(y.nodes[alias+"@"+spec], y.nodes[alias+"@npm:"+spec])
}

// find minds that later Yarns file an entry under the resolution that replaced the range.
func (y yarnLock) find(edge *Edge) *Node {
	plain := y.lookUp(edge.Alias, edge.Spec)
	if plain != nil && !y.IsBerry() {
		return plain
	}
	for _, o := range y.overrides[edge.Alias] {
		selected := o.Selector == "" || strings.TrimPrefix(o.Selector, "npm:") == strings.TrimPrefix(edge.Spec, "npm:")
		if node := y.lookUp(edge.Alias, o.Spec); node != nil && selected && o.Covers(edge) {
			return node
		}
	}
	return plain
}

// adopt gives the needs that package.json has changed the entries that nothing else asks for.
func (y yarnLock) adopt(stale []*Edge) {
	orphans := map[string]*Node{}
	for _, node := range y.Packages {
		if node.Wanted == nil {
			orphans[node.Name] = node
		}
	}
	for _, edge := range stale {
		edge.link(orphans[ParseSpec(edge.Alias, edge.Spec).Name])
	}
}
