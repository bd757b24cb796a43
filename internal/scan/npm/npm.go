// Package npm reads the lockfiles of npm, pnpm and Yarn.
package npm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// The package managers.
const (
	NPM  = "npm"
	PNPM = "pnpm"
	Yarn = "yarn"
)

// The files that they read.
const (
	PackageJSON   = "package.json"
	PackageLock   = "package-lock.json"
	Shrinkwrap    = "npm-shrinkwrap.json"
	PNPMLock      = "pnpm-lock.yaml"
	PNPMWorkspace = "pnpm-workspace.yaml"
	YarnLock      = "yarn.lock"
	YarnSettings  = ".yarnrc.yml"
)

// IsLockfile reports whether a path is one of the lockfiles that are read.
func IsLockfile(name string) bool {
	return slices.Contains([]string{PackageLock, Shrinkwrap, PNPMLock, YarnLock}, path.Base(name))
}

// Reader implements manifest.Reader.
type Reader struct{}

// Ecosystem implements manifest.Reader.
func (Reader) Ecosystem() string { return advisory.NPM }

// Read implements manifest.Reader.
func (Reader) Read(ctx context.Context, files tree.Tree, scope string) ([]manifest.Project, []manifest.Problem, error) {
	var lockfiles, manifests []string
	for _, name := range files.Paths() {
		if IsLockfile(name) {
			lockfiles = append(lockfiles, name)
		} else if path.Base(name) == PackageJSON {
			manifests = append(manifests, name)
		}
	}
	var projects []manifest.Project
	var problems []manifest.Problem
	// A workspace's root comes before its members, which it claims.
	claimed, byDepth := map[string]bool{}, slices.Clone(manifests)
	slices.SortStableFunc(byDepth, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	for _, name := range slices.Concat(lockfiles, byDepth) {
		if ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		if claimed[name] || manifest.IsSample(name, scope) || isToolState(name) {
			continue
		}
		lock, err := load(files, name, manifests)
		for _, member := range lock.Members {
			claimed[member.Manifest()] = true
		}
		if err != nil {
			claimed[lock.Path(PackageJSON)] = true
			if problem := problemOf(name, err); !slices.Contains(problems, problem) {
				problems = append(problems, problem)
			}
		} else if IsLockfile(name) || slices.ContainsFunc(lock.Members, func(n *Node) bool { return len(n.Edges) > 0 }) {
			projects = append(projects, lock.project(files))
		}
	}
	return projects, problems, nil
}

func isToolState(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if base := path.Base(dir); base == ".yarn" || base == "bower_components" {
			return true
		}
	}
	return false
}

func (l *Lock) project(files tree.Tree) manifest.Project {
	project := manifest.Project{Tool: l.Tool, Dir: l.Dir, Name: l.Members[0].Name, File: l.File, Inputs: []string{l.File}, Dependencies: l.dependencies()}
	for _, member := range l.Members {
		project.Inputs = append(project.Inputs, member.Manifest())
	}
	project.Inputs = append(project.Inputs, l.settingsFile())
	project.Inputs = slices.DeleteFunc(project.Inputs, func(name string) bool { return files.File(name) == nil })
	slices.Sort(project.Inputs)
	project.Inputs = slices.Compact(project.Inputs)
	switch {
	case IsLockfile(l.File):
		if missing := l.unlocked(); missing != "" {
			project.Caveat = fmt.Sprintf("it lacks %s, which package.json asks for; run `%s install` and commit the result", missing, l.Tool)
		}
	case files.File(l.Path("bun.lock")) != nil || files.File(l.Path("bun.lockb")) != nil:
		project.Caveat = "Bun's lockfile is not read, so only the exact versions in package.json are judged"
	default:
		project.Caveat = "there is no lockfile, so only the exact versions in package.json are judged; commit a lockfile to have all judged"
	}
	return project
}

// unreadable is a manifest.Problem as an error.
type unreadable manifest.Problem

func (u unreadable) Error() string { return u.File + ": " + manifest.Problem(u).String() }

func problemOf(name string, err error) manifest.Problem {
	if problem, ok := errors.AsType[unreadable](err); ok {
		return manifest.Problem(problem)
	}
	return manifest.Problem{File: name, Reason: err.Error()}
}
