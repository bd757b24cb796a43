// Package pypi reads pip requirements, pyproject.toml, and the lockfiles of uv, Poetry, Pipenv and PDM.
package pypi

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Reader implements manifest.Reader.
type Reader struct{}

// Ecosystem implements manifest.Reader.
func (Reader) Ecosystem() string { return advisory.PyPI }

// Read implements manifest.Reader.
func (Reader) Read(ctx context.Context, files tree.Tree, scope string) ([]manifest.Project, []manifest.Problem, error) {
	r := newReading(files)
	var projects []manifest.Project
	unlocked, locked := map[string][]string{}, map[string]bool{}
	for _, name := range files.Paths() {
		isPyproject := path.Base(name) == PyprojectFile
		switch {
		case toolOf(name) == "" && !isPyproject && !isRequirements(name), manifest.IsSample(name, scope):
		case toolOf(name) != "":
			project, ok := r.readLocked(name)
			if locked[path.Join(project.Dir, PyprojectFile)] = true; ok {
				projects = append(projects, project)
			}
			for _, input := range project.Inputs {
				locked[input] = true
			}
		case isPyproject:
			unlocked[path.Dir(name)] = append(unlocked[path.Dir(name)], name)
		default:
			unlocked[ownerOf(name)] = append(unlocked[ownerOf(name)], name)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(unlocked)) {
		if project, ok := r.readPip(dir, slices.DeleteFunc(unlocked[dir], func(name string) bool { return locked[name] })); ok {
			projects = append(projects, project)
		}
	}
	return projects, r.problems, ctx.Err()
}

// reading parses each file once, and so reports each problem once.
type reading struct {
	files      tree.Tree
	problems   []manifest.Problem
	pyprojects map[string]Pyproject
	lists      map[string]Requirements
}

func newReading(files tree.Tree) *reading {
	return &reading{files: files, pyprojects: map[string]Pyproject{}, lists: map[string]Requirements{}}
}

func (r *reading) report(problem *manifest.Problem) bool {
	if problem != nil {
		r.problems = append(r.problems, *problem)
	}
	return problem != nil
}

// Text returns a file's plain text: UTF-8 with LF line endings.
func Text(files tree.Tree, name string) (string, error) {
	data, err := manifest.ReadFile(files, name)
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

func (r *reading) text(name string) (string, bool) {
	content, err := Text(r.files, name)
	if err != nil {
		r.report(&manifest.Problem{File: name, Reason: err.Error()})
	}
	return content, err == nil
}

// pyproject is empty if the file is missing or unreadable.
func (r *reading) pyproject(name string) Pyproject {
	parsed, known := r.pyprojects[name]
	if known || r.files.File(name) == nil {
		return parsed
	}
	if content, ok := r.text(name); ok {
		var problem *manifest.Problem
		parsed, problem = ParsePyproject(name, content)
		r.report(problem)
	}
	r.pyprojects[name] = parsed
	return parsed
}

// PyprojectIn returns a directory's pyproject.toml, which is empty if it is missing or unreadable.
func PyprojectIn(files tree.Tree, dir string) Pyproject {
	return newReading(files).pyproject(path.Join(dir, PyprojectFile))
}

// Entries returns the requirements in any input of a project. A lockfile has none.
func Entries(name, content string) []Entry {
	switch {
	case toolOf(name) != "":
		return nil
	case path.Base(name) == PyprojectFile:
		parsed, _ := ParsePyproject(name, content)
		return parsed.Entries
	}
	return ParseRequirements(name, content).Entries
}

func foreignCaveat(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "not from an index, and so not checked: " + text.List(names, 3)
}
