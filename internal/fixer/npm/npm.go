// Package npm raises versions in the lockfiles of npm, pnpm and Yarn.
//
// None of the tools can be told to move one entry to one version. So the ranges
// that ask for it are narrowed to that version, the tool resolves, the ranges
// are put back, and the tool runs again, now content with what is locked.
package npm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/tree"
)

// Manager implements language.Manager.
type Manager struct {
	Presets *preset.Source
}

// Releases implements language.Manager.
func (m Manager) Releases(ctx context.Context, _ tree.Tree, _ manifest.Project, name string) ([]language.Release, error) {
	registry, err := openRegistry(ctx, m.Presets)
	if err != nil {
		return nil, err
	}
	published, err := registry.releases(ctx, name)
	releases := make([]language.Release, len(published))
	for i, r := range published {
		releases[i] = r.Release
	}
	return releases, err
}

// Movable refuses, before any sandbox starts, a version that is patched, or bundled for good.
func (m Manager) Movable(ctx context.Context, files tree.Tree, project manifest.Project, name, version string) error {
	lock, err := npm.Load(files, project.File)
	if err != nil {
		return fixer.Refusal(err.Error())
	}
	registry, err := openRegistry(ctx, m.Presets)
	if err != nil {
		return err
	}
	planner := planner{lock: lock, registry: registry, findingsAt: func(string, string) ([]finding.Finding, error) { return nil, nil }}
	for _, t := range planner.left([]fixer.Bump{{Package: name, From: version}}) {
		if t.node.Bundled || t.node.Patched {
			if lifts, err := planner.liftParents(ctx, t); err != nil || lifts == nil {
				return cmp.Or(err, planner.cannotForce(t))
			}
		}
	}
	return nil
}

// maxRounds bounds how often a move uncovers the need for another.
const maxRounds = 16

// Raise implements language.Manager.
func (m Manager) Raise(ctx context.Context, bench *language.Bench, project manifest.Project, bumps []fixer.Bump) error {
	original, err := npm.Load(bench.Files, project.File)
	if err != nil {
		return fixer.Refusal(err.Error())
	}
	registry, err := openRegistry(ctx, m.Presets)
	if err != nil {
		return err
	}
	job := &job{bench: bench, tool: toolFor(bench.Files, original), lock: original}
	for round := 0; ; round++ {
		planner := planner{lock: job.lock, tool: job.tool, registry: registry, findingsAt: bench.FindingsAt}
		left := planner.left(bumps)
		if left == nil {
			return job.finish(original, registry)
		}
		moves, err := planner.plan(ctx, left)
		if err != nil {
			return err
		}
		for _, bump := range planner.otherwise {
			bench.Otherwise(bump)
		}
		before := bench.Files
		if err := job.apply(moves); err != nil {
			return err
		}
		if changed, err := before.EditsTo(bench.Files); err != nil {
			return err
		} else if len(changed) == 0 || round == maxRounds {
			return fixer.Refusal(fmt.Sprintf("%s keeps %s, although asked for %s", original.Tool, left[0].node, left[0].bump.To))
		}
	}
}
