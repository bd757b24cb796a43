package npm

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/tree"
)

// The sections of package.json that list dependencies.
const (
	Optional = "optionalDependencies"
	Regular  = "dependencies"
	Dev      = "devDependencies"
	Peer     = "peerDependencies"
)

// Sections lists them so that, of two that hold one name, the first counts.
func Sections() []string { return []string{Optional, Regular, Dev, Peer} }

// Package is a member's package.json.
type Package struct {
	File string
	JSON gjson.Result

	text    string
	offsets map[string]int
}

// Script returns the shell line of one of its scripts.
func (p *Package) Script(name string) string { return p.JSON.Get("scripts." + gjson.Escape(name)).Str }

// Manager returns the tool and version that packageManager names.
func (p *Package) Manager() (tool, version string) {
	tool, version = SplitName(p.JSON.Get("packageManager").Str)
	version, _, _ = strings.Cut(version, "+")
	return tool, version
}

func (l *Lock) settingsFile() string {
	switch l.Tool {
	case PNPM:
		return l.Path(PNPMWorkspace)
	case Yarn:
		return l.Path(YarnSettings)
	}
	return ""
}

func (l *Lock) readMembers(files tree.Tree, manifests []string) error {
	root, err := l.addMember(files, l.Path(PackageJSON))
	if err != nil {
		return err
	}
	if l.Tool == "" {
		if l.Tool, _ = root.Package.Manager(); files.File(l.Path(PNPMWorkspace)) != nil {
			l.Tool = PNPM
		} else if l.Tool != PNPM && l.Tool != Yarn {
			l.Tool = NPM
		}
	}
	settings := &yaml.Node{}
	if name := l.settingsFile(); files.File(name) != nil {
		content, err := readText(files, name)
		if err != nil {
			return err
		}
		if settings, err = ParseYAML(name, content); err != nil {
			return err
		}
	}
	added := map[string]bool{root.Manifest(): true}
	for i := 0; i < len(l.Members) && (i == 0 || l.Tool == Yarn); i++ { // Yarn's workspaces nest
		for _, name := range matching(manifests, path.Dir(l.Members[i].Manifest()), l.patterns(l.Members[i], settings)) {
			if added[name] {
				continue
			}
			added[name] = true
			if _, err := l.addMember(files, name); err != nil {
				return err
			}
		}
	}
	l.applyCatalogs(settings)
	l.readOverrides(settings)
	return nil
}

func (l *Lock) patterns(member *Node, settings *yaml.Node) []string {
	var patterns []string
	if l.Tool == PNPM {
		for _, pattern := range Child(settings, "packages").Content {
			patterns = append(patterns, pattern.Value)
		}
		return patterns
	}
	workspaces := member.Package.JSON.Get("workspaces")
	if workspaces.IsObject() {
		workspaces = workspaces.Get("packages")
	}
	for _, pattern := range workspaces.Array() {
		patterns = append(patterns, pattern.Str)
	}
	return patterns
}

func matching(manifests []string, dir string, patterns []string) []string {
	if patterns == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(manifests), func(name string) bool {
		relative, included := tree.Relative(dir, path.Dir(name)), false
		if !tree.Within(name, dir) || strings.Contains("/"+relative+"/", "/node_modules/") {
			return true
		}
		for _, pattern := range patterns {
			pattern, negated := strings.CutPrefix(pattern, "!")
			if doublestar.MatchUnvalidated(path.Clean(pattern), relative) {
				if included = true; negated {
					return true
				}
			}
		}
		return !included
	})
}

// addMember takes a missing package.json for an empty one, since a lockfile can be judged alone.
func (l *Lock) addMember(files tree.Tree, name string) (member *Node, err error) {
	p := &Package{File: name, text: "{}", offsets: map[string]int{}}
	if files.File(name) != nil {
		if p.text, err = readText(files, name); err != nil {
			return nil, err
		}
	}
	if p.JSON, err = parseJSON(name, p.text); err != nil {
		return nil, err
	}
	member = &Node{Key: tree.Relative(l.Dir, path.Dir(name)), Version: p.JSON.Get("version").Str, Package: p}
	member.Name = cmp.Or(p.JSON.Get("name").Str, path.Dir(name))
	for _, section := range Sections() {
		for alias, spec := range Fields(p.JSON.Get(section)) {
			if _, listed := p.offsets[alias.Str]; !listed {
				p.offsets[alias.Str] = alias.Index
			} else if section == Peer {
				continue
			}
			member.need(section, alias.Str, spec.Str).Site = Site{name, []string{section, alias.Str}}
		}
	}
	l.Members = append(l.Members, member)
	return member, nil
}

// applyCatalogs points each "catalog:" dependency at the range that it stands for.
func (l *Lock) applyCatalogs(settings *yaml.Node) {
	type entry struct {
		spec string
		path []string
	}
	entries := map[[2]string]entry{}
	for alias, spec := range pairs(Child(settings, "catalog")) {
		entries[[2]string{"default", alias.Value}] = entry{spec.Value, []string{"catalog", alias.Value}}
	}
	for catalog, specs := range pairs(Child(settings, "catalogs")) {
		for alias, spec := range pairs(specs) {
			entries[[2]string{catalog.Value, alias.Value}] = entry{spec.Value, []string{"catalogs", catalog.Value, alias.Value}}
		}
	}
	for _, member := range l.Members {
		for _, edge := range member.Edges {
			catalog, isCatalog := strings.CutPrefix(edge.Spec, "catalog:")
			if found, ok := entries[[2]string{cmp.Or(catalog, "default"), edge.Alias}]; isCatalog && ok {
				edge.Spec, edge.Site = found.spec, Site{l.settingsFile(), found.path}
			}
		}
	}
}
