package npm

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	modules     = "node_modules/"
	maxKeyBytes = 4096
)

// packageLock holds npm's entries by the directory that each is installed in.
type packageLock struct {
	*Lock
	lines    lineIndex
	nodes    map[string]*Node
	links    map[string]string
	archives map[*Node]string
}

func (l *Lock) readPackageLock() error {
	root, err := parseJSON(l.File, l.Text)
	if err != nil {
		return err
	}
	p := packageLock{l, newLineIndex(l.Text), map[string]*Node{}, map[string]string{}, map[*Node]string{}}
	for _, member := range l.Members {
		p.nodes[member.Key] = member
	}
	version, packages := root.Get("lockfileVersion"), root.Get("packages")
	switch l.Format = cmp.Or(version.Raw, "1"); {
	case version.Int() > 3 && !packages.IsObject():
		return unreadable{l.File, p.lines.at(version.Index), fmt.Sprintf("lockfile version %d is not known; update caulk", version.Int())}
	case packages.IsObject():
		err = p.addPackages(packages)
	default:
		err = p.addNested(root.Get("dependencies"), "", 0)
	}
	if err != nil {
		return err
	}
	for _, nodes := range [][]*Node{l.Members, l.Packages} {
		for _, node := range nodes {
			for _, edge := range node.Edges {
				p.resolve(edge)
			}
		}
	}
	return nil
}

func (p packageLock) addPackages(packages gjson.Result) error {
	for key, entry := range Fields(packages) {
		if len(key.Str) > maxKeyBytes || strings.Count(key.Str, "/") > 3*maxDepth {
			return p.tooDeep(key)
		}
		if key.Str == "" || p.nodes[key.Str] != nil {
			continue
		}
		fields := entry.Map()
		if fields["link"].Bool() {
			p.links[key.Str] = cmp.Or(fields["resolved"].Str, ".")
			continue
		}
		at := strings.LastIndex("/"+key.Str, "/"+modules)
		name := path.Base(key.Str)
		if at >= 0 {
			name = key.Str[at+len(modules):]
		}
		node := p.add(key, key.Str, cmp.Or(fields["name"].Str, name), fields["version"].Str, fields["resolved"].Str)
		// What the root bundles is installed like anything else.
		node.Published, node.Bundled = node.Published && at >= 0, fields["inBundle"].Bool() && at > 0 && fields["integrity"].Str == ""
		listed, meta := map[string]bool{}, fields["peerDependenciesMeta"].Map()
		for _, section := range []string{Optional, Regular, Peer} {
			for alias, spec := range Fields(fields[section]) {
				if !listed[alias.Str] {
					listed[alias.Str] = true
					node.need(section, alias.Str, spec.Str).Optional = meta[alias.Str].Get("optional").Bool()
				}
			}
		}
	}
	return nil
}

// addNested reads version 1.
func (p packageLock) addNested(dependencies gjson.Result, dir string, depth int) error {
	for key, entry := range Fields(dependencies) {
		if depth == maxDepth || len(dir)+len(key.Str) > maxKeyBytes {
			return p.tooDeep(key)
		}
		fields := entry.Map()
		spec := ParseSpec(key.Str, fields["version"].Str)
		node := p.add(key, dir+modules+key.Str, spec.Name, spec.Range, fields["resolved"].Str)
		node.Bundled = fields["bundled"].Bool()
		for alias, spec := range Fields(fields["requires"]) {
			node.need(Regular, alias.Str, spec.Str)
		}
		if err := p.addNested(fields["dependencies"], node.Key+"/", depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (p packageLock) tooDeep(key gjson.Result) error {
	return unreadable{p.File, p.lines.at(key.Index), fmt.Sprintf("its packages are nested more than %d deep, or in a path of over %d bytes; make the lockfile anew", maxDepth, maxKeyBytes)}
}

func (p packageLock) add(key gjson.Result, dir, name, version, resolved string) *Node {
	node := &Node{Name: name, Version: version, Key: dir, Line: p.lines.at(key.Index)}
	node.Published = IsVersion(version) && (strings.HasPrefix(resolved, "http") || !strings.Contains(resolved, ":"))
	p.Packages, p.nodes[dir], p.archives[node] = append(p.Packages, node), node, resolved
	return node
}

// resolve looks for a dependency as Node does: in each directory above its dependent.
func (p packageLock) resolve(edge *Edge) {
	for dir := edge.From.Key; ; dir = path.Dir(dir) {
		key := path.Join(dir, modules, edge.Alias)
		if node := p.nodes[cmp.Or(p.links[key], key)]; node != nil {
			if edge.link(node); !ParseSpec(edge.Alias, edge.Spec).FromRegistry() && edge.Section != Peer && !isRegistryArchive(p.archives[node]) {
				node.Published = false
			}
			return
		}
		if dir == "." || dir == "/" {
			return
		}
	}
}

func isRegistryArchive(address string) bool {
	return strings.HasPrefix(address, "http") && strings.Contains(address, "/-/") && !strings.Contains(address, "/-/archive/")
}
