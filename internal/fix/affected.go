package fix

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// otherProject is a project in a language other than Go.
type otherProject struct {
	manifest.Project
	manager  language.Manager
	affected bool
}

// checks returns the project's usual commands, under its key.
func (o otherProject) checks(files tree.Tree, key proof.ProjectKey) proof.Project {
	checks := o.manager.Checks(files, o.Project)
	checks.Dir, checks.Tool = key.Dir, key.Tool
	return checks
}

func (j *job) otherProjects(ctx context.Context, files tree.Tree) (map[proof.ProjectKey]otherProject, error) {
	all := map[proof.ProjectKey]otherProject{}
	for _, l := range j.languages {
		projects, err := l.Projects(ctx, files)
		if err != nil {
			return nil, err
		}
		for _, project := range projects {
			key := proof.ProjectKey{Dir: project.Dir, Tool: project.Tool}
			if slices.ContainsFunc(projects, func(other manifest.Project) bool {
				return other.Dir == project.Dir && other.Tool == project.Tool && other.File != project.File
			}) {
				key.Tool += " " + tree.Relative(project.Dir, project.File)
			}
			all[key] = otherProject{Project: project, manager: l.Manager}
		}
	}
	return all, nil
}

// findAffected gives each edit to the projects that it is an input of, and
// else to the Go module, or failing that the other projects, around it.
func (p *prover) findAffected(ctx context.Context, edits tree.Edits) (err error) {
	if p.others, err = p.otherProjects(ctx, p.changed); err != nil {
		return err
	}
	rest := maps.Clone(edits)
	for _, project := range p.others {
		for _, name := range project.Inputs {
			delete(rest, name)
		}
	}
	goMoves := golang.Moves(p.source, p.changed, p.Scan, nil)
	maps.DeleteFunc(rest, func(name string, _ *tree.File) bool {
		return dockerfile.IsName(path.Base(name)) && !slices.ContainsFunc(goMoves, func(move fixer.Move) bool { return p.Scan.InTree(move.Path) == name })
	})
	if len(rest) > 0 {
		p.affected = p.fixer.Affected(p.inventory, rest)
	}
	for key, project := range p.others {
		project.affected = slices.ContainsFunc(edits.Paths(), func(name string) bool {
			_, unclaimed := rest[name]
			isCode := unclaimed && len(goMoves) == 0 && p.inventory.Owner(path.Dir(name)) == nil
			return slices.Contains(project.Inputs, name) || isCode && tree.Within(name, project.Dir)
		})
		p.others[key] = project
	}
	return nil
}

// checksOf returns the usual commands of Go's modules and of the affected projects. Any other
// is only installed, if it can be, and only for the settings' own commands in its directory.
func (p *prover) checksOf(files tree.Tree, inventory gomod.Inventory) []proof.Project {
	checks := p.fixer.Checks(files, inventory)
	for _, key := range slices.SortedFunc(maps.Keys(p.others), proof.ProjectKey.Compare) {
		project := p.others[key]
		if files.File(project.File) == nil {
			continue
		}
		layers := p.Scan.Settings.Layers(project.Dir)
		switch own := layers[len(layers)-1]; {
		case project.affected:
			checks = append(checks, project.checks(files, key))
		case own.Dir == project.Dir && len(own.Build)+len(own.Test) > 0:
			usual := project.checks(files, key)
			usual.Install, usual.Build, usual.Test = "( "+usual.Install+" ) || true", "", ""
			checks = append(checks, usual)
		}
	}
	return checks
}
