// Package maven works out from POMs which versions Maven would use, without running it.
package maven

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Reader implements manifest.Reader.
type Reader struct {
	Presets *preset.Source
	// CacheDir keeps the POMs that were fetched.
	CacheDir string
}

// Ecosystem implements manifest.Reader.
func (Reader) Ecosystem() string { return advisory.Maven }

// Read implements manifest.Reader.
func (r Reader) Read(ctx context.Context, files tree.Tree, scope string) ([]manifest.Project, []manifest.Problem, error) {
	var projects []manifest.Project
	var problems []manifest.Problem
	reported := map[manifest.Problem]bool{}
	for _, res := range r.Open().builds(files, scope) {
		build, err := res.resolveAll(ctx)
		if err != nil {
			return nil, nil, err
		}
		if len(build.Modules) > 0 {
			projects = append(projects, build.project(build.Modules[0].POMs[0].File))
		}
		for _, problem := range build.Problems {
			if !reported[problem] {
				reported[problem], problems = true, append(problems, problem)
			}
		}
	}
	return projects, problems, nil
}

// builds returns a resolver for each POM that is no module of another.
func (r *Repository) builds(files tree.Tree, scope string) []*resolver {
	paths := files.Paths()
	tops := slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		return path.Base(name) != pomName || manifest.IsSample(name, scope) || isMaterial(files, name, scope)
	})
	slices.SortStableFunc(tops, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	var builds []*resolver
	owners := map[string]*resolver{}
	for _, top := range tops {
		if owners[top] == nil {
			res := r.newResolver(files, paths, top)
			for _, pom := range res.modules {
				owners[pom.File] = res
			}
			builds = append(builds, res)
		}
	}
	return slices.DeleteFunc(builds, func(res *resolver) bool {
		inScope := slices.ContainsFunc(res.modules, func(pom *Element) bool { return tree.Within(pom.File, scope) })
		return len(res.modules) > 0 && (owners[res.modules[0].File] != res || !inScope)
	})
}

// isMaterial reports whether a POM lies in another's sources or output, as templates and plugins' tests do.
func isMaterial(files tree.Tree, name, scope string) bool {
	for dir := path.Dir(name); dir != "." && dir != scope; dir = path.Dir(dir) {
		if base := path.Base(dir); (base == "target" || base == "src") && files.File(path.Join(path.Dir(dir), pomName)) != nil {
			return true
		}
	}
	return false
}
