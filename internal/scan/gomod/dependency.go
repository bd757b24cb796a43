package gomod

import (
	"errors"
	"fmt"
	"go/version"
	"io/fs"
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
		switch d := replacements.apply(required[name]); {
		case m.Workspace != nil && m.Workspace.memberPaths[name]:
		case d.InEffect.Version != "":
			dependencies = append(dependencies, d)
		default:
			m.ReplacedByDirectory = append(m.ReplacedByDirectory, name)
			if dir := d.InEffect.Path; path.IsAbs(dir) || r.files.File(path.Join(path.Dir(d.File), dir, "go.mod")) == nil {
				reason := fmt.Sprintf("line %d replaces %s with %s, which is not among the repository's files; scan a directory that holds both", d.Line, name, dir)
				r.Problems = append(r.Problems, Problem{d.File, reason})
			}
		}
	}
	return dependencies
}

// downloaded returns the modules whose code, not only go.mod, has a checksum.
func (r *reader) downloaded(m *Module) []module.Version {
	name := path.Join(m.Dir, "go.sum")
	data, err := r.read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.problem(name, err)
	}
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

// replacements holds the directives that have a say, the strongest table first.
type replacements []replacementTable

type replacementTable map[module.Version]replacement

type replacement struct {
	*modfile.Replace
	file string
}

func (t replacementTable) with(file string, directives []*modfile.Replace) replacementTable {
	for _, directive := range directives {
		t[directive.Old] = replacement{directive, file}
	}
	return t
}

func replacementsOf(m *Module) replacements {
	own := replacementTable{}.with(m.ManifestPath(), m.File.Replace)
	if m.Workspace == nil {
		return replacements{own}
	}
	return replacements{m.Workspace.replacements, own, m.Workspace.memberReplacements}
}

func (all replacements) apply(d Dependency) Dependency {
	d.InEffect = d.Required
	for _, table := range all {
		for _, old := range []module.Version{d.Required, {Path: d.Required.Path}} {
			if directive, found := table[old]; found {
				d.InEffect, d.Replaces, d.File, d.Line = directive.New, old, directive.file, directive.Syntax.Start.Line
				return d
			}
		}
	}
	return d
}
