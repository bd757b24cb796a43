package gomod

import (
	"go/version"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// Dependency is a module that a build uses.
type Dependency struct {
	// InEffect is the code that is built, and Required what go.mod asks for.
	InEffect, Required module.Version
	// Replaces is the left side of the replace directive that applies, if one does.
	Replaces module.Version
	// File and Line choose InEffect.
	File     string
	Line     int
	Indirect bool
}

func (r *reader) dependenciesOf(m *Module) []Dependency {
	required := map[string]Dependency{}
	add := func(d Dependency) {
		if other, twice := required[d.Required.Path]; !twice || semver.Compare(d.Required.Version, other.Required.Version) > 0 {
			required[d.Required.Path] = d
		}
	}
	for _, require := range m.File.Require {
		add(Dependency{Required: require.Mod, File: m.ManifestPath(), Line: require.Syntax.Start.Line, Indirect: require.Indirect})
	}
	// Before Go 1.17, go.mod leaves out what other modules require.
	if version.Compare("go"+m.GoLine(), "go1.17") < 0 {
		listed := maps.Clone(required)
		for _, mod := range r.downloaded(m) {
			if _, ok := listed[mod.Path]; !ok {
				add(Dependency{Required: mod, File: m.ManifestPath(), Indirect: true})
			}
		}
	}
	replacements := replacementsOf(m)
	var dependencies []Dependency
	for _, name := range slices.Sorted(maps.Keys(required)) {
		if d := replacements.apply(required[name]); d.InEffect.Version != "" && !m.hasSibling(name) {
			dependencies = append(dependencies, d)
		}
	}
	return dependencies
}

// downloaded returns the modules whose code, not only go.mod, has a checksum.
func (r *reader) downloaded(m *Module) []module.Version {
	data, _ := r.read(path.Join(m.Dir, "go.sum"))
	replacements := map[module.Version]bool{}
	for _, replace := range m.File.Replace {
		replacements[replace.New] = replace.New.Path != replace.Old.Path
	}
	var found []module.Version
	for line := range strings.Lines(string(data)) {
		if fields := strings.Fields(line); len(fields) == 3 && semver.IsValid(fields[1]) {
			if mod := (module.Version{Path: fields[0], Version: fields[1]}); !replacements[mod] {
				found = append(found, mod)
			}
		}
	}
	return found
}

func (m *Module) hasSibling(modulePath string) bool {
	return m.Workspace != nil && slices.ContainsFunc(m.Workspace.Members, func(other *Module) bool { return other.Path == modulePath })
}

// replacements holds the directives of each file that has a say, the strongest first.
type replacements []replacementFile

type replacementFile struct {
	name       string
	directives map[module.Version]*modfile.Replace
}

func replacementsOf(m *Module) replacements {
	var all replacements
	add := func(name string, directives []*modfile.Replace) {
		file := replacementFile{name, map[module.Version]*modfile.Replace{}}
		for _, directive := range directives {
			file.directives[directive.Old] = directive
		}
		if len(directives) > 0 {
			all = append(all, file)
		}
	}
	if m.Workspace == nil {
		add(m.ManifestPath(), m.File.Replace)
		return all
	}
	add(m.Workspace.ManifestPath(), m.Workspace.File.Replace)
	for _, member := range append([]*Module{m}, m.Workspace.Members...) {
		add(member.ManifestPath(), member.File.Replace)
	}
	return all
}

func (all replacements) apply(d Dependency) Dependency {
	d.InEffect = d.Required
	for _, file := range all {
		for _, old := range []module.Version{d.Required, {Path: d.Required.Path}} {
			if directive := file.directives[old]; directive != nil {
				d.InEffect, d.Replaces, d.File, d.Line = directive.New, old, file.name, directive.Syntax.Start.Line
				return d
			}
		}
	}
	return d
}
