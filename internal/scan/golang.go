package scan

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// Tracing a dependency is a courtesy, which a slow proxy must not hold up.
const traceTimeout = 15 * time.Second

func (s Scanner) scanGoModules(ctx context.Context, files tree.Tree, result *Result) ([]finding.Finding, error) {
	inventory := gomod.Read(files, s.Scope)
	for _, problem := range inventory.Problems {
		if tree.Within(problem.File, s.Scope) || tree.Within(s.Scope, path.Dir(problem.File)) {
			result.NotChecked = append(result.NotChecked, NotChecked{advisory.Go, s.Relative(problem.File), problem.Reason})
		}
	}
	modules := slices.DeleteFunc(slices.Clone(inventory.Modules), func(m *gomod.Module) bool { return !tree.Within(m.Dir, s.Scope) })
	if len(modules) == 0 {
		if m := inventory.Owner(s.Scope); m != nil {
			result.NotChecked = append(result.NotChecked, NotChecked{advisory.Go, s.Relative(m.ManifestPath()), "this directory is part of a module; name the module's own directory"})
		}
		return nil, nil
	}
	var manifests []string
	for _, m := range modules {
		manifests = append(manifests, m.ManifestPath())
	}
	index, err := s.openFor(ctx, advisory.Go, manifests, result)
	if index == nil {
		return nil, err
	}
	return s.scanModules(ctx, index, inventory, modules, result)
}

func (s Scanner) scanModules(ctx context.Context, index *advisory.Index, inventory gomod.Inventory, modules []*gomod.Module, result *Result) ([]finding.Finding, error) {
	tracing, cancel := context.WithTimeout(ctx, traceTimeout)
	defer cancel()
	var all []finding.Finding
	for _, m := range modules {
		effect := m.GoInEffect(s.InstalledGo)
		project := Project{
			Ecosystem: advisory.Go, Dir: s.Relative(m.Dir), Name: m.Path, Dependencies: len(m.Dependencies),
			Go: effect.Release, GoFrom: s.Relative(effect.File), ReplacedByDirectory: m.ReplacedByDirectory,
		}
		for _, name := range []string{gomod.StandardLibrary, gomod.Toolchain} {
			result.Packages = append(result.Packages, finding.Package{Ecosystem: advisory.Go, Name: name, Version: string(effect.Release), Path: s.Relative(effect.File)})
		}
		for _, d := range m.Dependencies {
			result.Packages = append(result.Packages, finding.Package{Ecosystem: advisory.Go, Name: d.InEffect.Path, Version: d.InEffect.Version, Path: s.Relative(d.File)})
		}
		if effect.Installed {
			project.GoFrom = "installed"
		}
		result.Projects = append(result.Projects, project)
		for _, pin := range m.Pins {
			image := NotChecked{Containers, s.Relative(pin.File), "a digest hides which Go release the golang image holds; write the full version in its tag"}
			if pin.Hidden && !slices.Contains(result.NotChecked, image) {
				result.NotChecked = append(result.NotChecked, image)
			}
		}
		inDependencies, err := s.scanDependencies(tracing, index, inventory, m)
		if err != nil {
			return nil, err
		}
		inGo, err := s.scanGo(index, m, effect)
		if err != nil {
			return nil, err
		}
		for _, f := range append(inDependencies, inGo...) {
			f.Projects = []string{project.Dir}
			all = append(all, f)
		}
	}
	return all, nil
}

// mergeProjects makes one finding of those that one file causes in several projects.
func mergeProjects(findings []finding.Finding) []finding.Finding {
	slices.SortStableFunc(findings, finding.Compare)
	var merged []finding.Finding
	for _, f := range findings {
		if last := len(merged) - 1; last >= 0 && finding.Compare(merged[last], f) == 0 {
			into := &merged[last]
			into.Projects, into.ProjectFiles = slices.Compact(append(into.Projects, f.Projects...)), slices.Compact(append(into.ProjectFiles, f.ProjectFiles...))
			into.Dev = into.Dev && f.Dev
		} else {
			merged = append(merged, f)
		}
	}
	return merged
}

func (s Scanner) scanDependencies(tracing context.Context, index *advisory.Index, inventory gomod.Inventory, m *gomod.Module) ([]finding.Finding, error) {
	var findings []finding.Finding
	var required, indirect []string
	for _, d := range m.Dependencies {
		history, err := index.History(d.InEffect.Path)
		if err != nil {
			return nil, err
		}
		found := history.At(d.InEffect.Version)
		for _, f := range found {
			f.Path, f.Line = s.Relative(d.File), d.Line
			if f.FixedIn != "" {
				f.FixedIn = "v" + strings.TrimPrefix(f.FixedIn, "v")
			}
			if !d.Indirect {
				f.Via = []string{m.Path, d.Required.Path}
			}
			if d.InEffect != d.Required {
				f.Note = fmt.Sprintf("replaces %s %s", d.Required.Path, d.Required.Version)
			}
			findings, required = append(findings, f), append(required, d.Required.Path)
		}
		if len(found) > 0 && d.Indirect {
			indirect = append(indirect, d.Required.Path)
		}
	}
	if len(indirect) > 0 && s.Manifests != nil {
		paths := inventory.Paths(tracing, m, indirect, s.Manifests)
		for i := range findings {
			if findings[i].Via == nil {
				findings[i].Via = paths[required[i]]
			}
		}
	}
	return findings, nil
}

func (s Scanner) scanGo(index *advisory.Index, m *gomod.Module, effect gomod.InEffect) ([]finding.Finding, error) {
	var findings []finding.Finding
	for _, name := range []string{gomod.StandardLibrary, gomod.Toolchain} {
		history, err := index.History(name)
		if err != nil {
			return nil, err
		}
		for _, f := range history.At(effect.Release.Semver()) {
			f.Version, f.Path, f.Line, f.Via = string(effect.Release), s.Relative(effect.File), effect.Line, []string{m.Path, name}
			switch {
			case effect.Installed:
				f.Note = "the Go on this machine; the repository chooses no release"
			case effect.Release.Floats():
				f.Note = "judged as the newest patch of that Go"
			}
			findings = append(findings, f)
		}
	}
	return findings, nil
}
