package npm

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// pnpmLock holds pnpm's entries by key. A package has one for each set of peers that it gets.
type pnpmLock struct {
	*Lock
	major int
	nodes map[string]*Node
}

func (l *Lock) readPNPM() error {
	root, err := ParseYAML(l.File, l.Text)
	if err != nil {
		return err
	}
	version := Child(root, "lockfileVersion")
	l.Format = version.Value
	major, _, _ := strings.Cut(l.Format, ".")
	p := pnpmLock{Lock: l, nodes: map[string]*Node{}}
	if p.major, _ = strconv.Atoi(major); p.major < 5 || p.major > 9 {
		return unreadable{l.File, max(version.Line, 1), fmt.Sprintf("its lockfileVersion is %q, and 5 to 9 are known; make it anew with `pnpm install`, or update caulk", l.Format)}
	}
	for _, member := range l.Members {
		p.nodes["link:"+member.Key] = member
	}
	p.addPackages(root)
	importers := map[string]*yaml.Node{".": root}
	for dir, importer := range pairs(Child(root, "importers")) {
		importers[dir.Value] = importer
	}
	for _, member := range l.Members {
		p.linkMember(member, cmp.Or(importers[member.Key], &yaml.Node{}))
	}
	return nil
}

func (p pnpmLock) addPackages(root *yaml.Node) {
	type described struct{ key, entry *yaml.Node }
	packages, installed := map[string]described{}, Child(root, "packages")
	for key, entry := range pairs(installed) {
		packages[key.Value] = described{key, entry}
	}
	if snapshots := Child(root, "snapshots"); snapshots.Kind != 0 {
		installed = snapshots
	}
	patched := map[string]bool{}
	for key := range pairs(Child(root, "patchedDependencies")) {
		patched[key.Value] = true
	}
	var entries [][2]*yaml.Node
	for key, entry := range pairs(installed) {
		bare, _, _ := strings.Cut(key.Value, "(")
		about := cmp.Or(packages[key.Value], packages[bare], described{key, entry})
		node := p.describe(bare, about.entry)
		node.Key, node.Line, node.Patched = key.Value, about.key.Line, patched[node.Name+"@"+node.Version]
		p.Packages, p.nodes[key.Value], entries = append(p.Packages, node), node, append(entries, [2]*yaml.Node{entry, Child(about.entry, Peer)})
	}
	for i, node := range p.Packages {
		peers := map[string]string{}
		for alias, spec := range pairs(entries[i][1]) {
			peers[alias.Value] = spec.Value
		}
		for _, section := range []string{Optional, Regular} {
			for alias, reference := range pairs(Child(entries[i][0], section)) {
				edge := node.need(section, alias.Value, "")
				if spec, isPeer := peers[alias.Value]; isPeer {
					edge.Section, edge.Spec = Peer, spec
				}
				edge.link(p.find(alias.Value, reference.Value))
			}
		}
	}
}

func (p pnpmLock) describe(key string, entry *yaml.Node) *Node {
	name, version := SplitName(strings.TrimPrefix(key, "/"))
	if p.major == 5 {
		name = strings.TrimPrefix(path.Dir(key), "/")
		version, _, _ = strings.Cut(path.Base(key), "_")
	}
	resolution := Child(entry, "resolution")
	published := IsVersion(version) && (p.major > 6 || strings.HasPrefix(key, "/")) || isRegistryArchive(Child(resolution, "tarball").Value)
	node := &Node{Name: cmp.Or(Child(entry, "name").Value, name), Version: cmp.Or(Child(entry, "version").Value, version)}
	node.Published = published && IsVersion(node.Version) && Child(resolution, "type").Value == ""
	return node
}

// find takes a version, or the whole key of an alias or of what no registry serves.
func (p pnpmLock) find(alias, reference string) *Node {
	return cmp.Or(p.nodes[alias+"@"+reference], p.nodes["/"+alias+"@"+reference], p.nodes["/"+alias+"/"+reference], p.nodes[reference])
}

func (p pnpmLock) linkMember(member *Node, importer *yaml.Node) {
	references := map[string]string{}
	for _, section := range Sections() {
		for alias, value := range pairs(Child(importer, section)) {
			references[alias.Value] = cmp.Or(value.Value, Child(value, "version").Value)
		}
	}
	for _, edge := range member.Edges {
		reference := references[edge.Alias]
		if dir, isLink := strings.CutPrefix(reference, "link:"); isLink {
			reference = "link:" + path.Join(member.Key, dir)
			edge.link(cmp.Or(p.nodes[reference], &Node{Name: edge.Alias}))
		} else {
			edge.link(p.find(edge.Alias, reference))
		}
	}
}
