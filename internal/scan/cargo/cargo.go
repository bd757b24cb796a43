// Package cargo reads Cargo.lock, and the manifests that go with it.
package cargo

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Reader implements manifest.Reader.
type Reader struct{}

// Ecosystem implements manifest.Reader.
func (Reader) Ecosystem() string { return advisory.Crates }

// Read implements manifest.Reader.
func (Reader) Read(_ context.Context, files tree.Tree, scope string) ([]manifest.Project, []manifest.Problem, error) {
	s := newShelf(files)
	dirs := candidates(files, scope)
	workspaces, covered := map[string]Workspace{}, map[string]bool{}
	for _, dir := range dirs {
		w := s.workspace(dir)
		workspaces[dir] = w
		for _, m := range w.Manifests {
			// Cargo ignores a member's own lockfile, but not that of a mere path dependency.
			if m.dir() != dir && (w.members[m] || hasLock(files, dir) && !hasLock(files, m.dir())) {
				covered[m.dir()] = true
			}
		}
	}
	var projects []manifest.Project
	for _, dir := range dirs {
		if covered[dir] {
			continue
		}
		project, err := workspaces[dir].project(files, dir)
		if err != nil {
			s.failures = append(s.failures, err)
		} else {
			projects = append(projects, project)
		}
	}
	var problems []manifest.Problem
	for _, err := range s.failures {
		failure, _ := errors.AsType[Unreadable](err)
		problems = append(problems, failure.Problem)
	}
	return projects, problems, nil
}

func hasLock(files tree.Tree, dir string) bool { return files.File(path.Join(dir, lockName)) != nil }

func candidates(files tree.Tree, scope string) []string {
	var dirs []string
	for _, name := range files.Paths() {
		dir, base := path.Dir(name), path.Base(name)
		if (base == lockName || base == manifestName && !hasLock(files, dir)) &&
			!manifest.IsSample(name, scope) && files.File(path.Join(dir, ".cargo-checksum.json")) == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (w Workspace) project(files tree.Tree, dir string) (manifest.Project, error) {
	project := manifest.Project{Tool: "cargo", Dir: dir, File: path.Join(dir, manifestName)}
	needsCrates := false
	for _, m := range w.Manifests {
		if project.Inputs = append(project.Inputs, m.File); m.dir() == dir {
			project.Name = m.Name
		}
		needsCrates = needsCrates || slices.ContainsFunc(m.Requirements, func(r *Requirement) bool { return r.path == "" })
	}
	if !hasLock(files, dir) {
		if needsCrates {
			project.Caveat = "it has no Cargo.lock, so its versions are unknown; run `cargo generate-lockfile` and commit the file"
		}
		return project, nil
	}
	project.File = path.Join(dir, lockName)
	project.Inputs = append(project.Inputs, project.File)
	if err := w.readLock(files, project.File); err != nil {
		return project, err
	}
	if len(w.Lock.Packages) == 0 && needsCrates {
		return project, unreadable(project.File, 0, "it lists no package; run `cargo generate-lockfile`")
	}
	project.Dependencies, project.Caveat = w.dependencies(project.File), w.staleness()
	return project, nil
}

// staleness names a requirement that nothing in the lockfile meets.
func (w Workspace) staleness() string {
	byName := map[string][]*Package{}
	for _, p := range w.Lock.Packages {
		byName[p.Name] = append(byName[p.Name], p)
	}
	for _, m := range w.Manifests {
		for _, r := range m.Requirements {
			if w.members[m] && r.path == "" && !slices.ContainsFunc(byName[r.Crate()], r.Accepts) {
				return "Cargo.lock lacks the " + r.Crate() + " that " + r.File + " asks for; run `cargo update --workspace`"
			}
		}
	}
	return ""
}
