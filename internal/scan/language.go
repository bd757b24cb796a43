package scan

import (
	"context"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// InScope reports whether a project lies in the directory to scan, or has a workspace member there.
func (o Options) InScope(project manifest.Project) bool {
	return tree.Within(project.Dir, o.Scope) || slices.ContainsFunc(project.Inputs, func(name string) bool { return tree.Within(name, o.Scope) })
}

func (s Scanner) scanLanguage(ctx context.Context, files tree.Tree, reader manifest.Reader, result *Result) ([]finding.Finding, error) {
	ecosystem := reader.Ecosystem()
	projects, problems, err := reader.Read(ctx, files, s.Scope)
	if err != nil {
		return nil, err
	}
	for _, problem := range problems {
		if tree.Within(problem.File, s.Scope) || tree.Within(s.Scope, path.Dir(problem.File)) {
			result.NotChecked = append(result.NotChecked, NotChecked{ecosystem, s.Relative(problem.File), problem.String()})
		}
	}
	var names []string
	projects = slices.DeleteFunc(projects, func(project manifest.Project) bool { return !s.InScope(project) })
	for _, project := range projects {
		if len(project.Dependencies) > 0 {
			names = append(names, project.File)
		}
	}
	if len(names) == 0 { // advisories would have to be fetched, for nothing
		s.listProjects(ecosystem, projects, result)
		return nil, nil
	}
	index, err := s.openFor(ctx, ecosystem, names, result)
	if index == nil {
		return nil, err
	}
	s.listProjects(ecosystem, projects, result)
	var findings []finding.Finding
	for _, project := range projects {
		for _, d := range project.Dependencies {
			history, err := index.History(d.Name)
			if err != nil {
				return nil, err
			}
			for _, f := range history.At(d.Version) {
				f.Package, f.Path, f.Line, f.Via, f.Dev, f.Note = d.Name, s.Relative(d.File), d.Line, d.Via, d.Dev, d.Note
				f.Projects, f.ProjectFiles = []string{s.Relative(project.Dir)}, []string{s.Relative(project.File)}
				findings = append(findings, f)
			}
		}
	}
	return findings, nil
}

func (s Scanner) listProjects(ecosystem string, projects []manifest.Project, result *Result) {
	for _, project := range projects {
		result.Projects = append(result.Projects, Project{
			Ecosystem: ecosystem, Dir: s.Relative(project.Dir), Name: project.Name, Dependencies: len(project.Dependencies),
			Tool: project.Tool, File: s.Relative(project.File), Caveat: project.Caveat,
		})
		for _, d := range project.Dependencies {
			result.Packages = append(result.Packages, finding.Package{Ecosystem: ecosystem, Name: d.Name, Version: d.Version, Path: s.Relative(d.File)})
		}
	}
}
