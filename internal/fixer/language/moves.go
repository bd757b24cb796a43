package language

import (
	"context"
	"errors"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Moves lists every version that differs between two trees.
func (f Fixer) Moves(ctx context.Context, base, changed tree.Tree, fixed []finding.Finding) ([]fixer.Move, error) {
	before, beforeErr := f.Projects(ctx, base)
	after, afterErr := f.Projects(ctx, changed)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	clears := map[[3]string][]finding.Finding{}
	for _, found := range fixed {
		key := [3]string{found.Path, found.Package, found.Version}
		clears[key] = append(clears[key], found)
	}
	var moves []fixer.Move
	listed := map[[4]string]bool{}
	for _, project := range before {
		at := slices.IndexFunc(after, func(other manifest.Project) bool { return other.File == project.File })
		if at < 0 {
			continue
		}
		for _, move := range movesBetween(project.Dependencies, after[at].Dependencies, advisory.OrderOf(f.Ecosystem())) {
			move.Path = f.Scanner.Relative(move.Path)
			move.Clears = finding.IDs(clears[[3]string{move.Path, move.Package, move.From}])
			if key := [4]string{move.Path, move.Package, move.From, move.To}; !listed[key] {
				listed[key], moves = true, append(moves, move)
			}
		}
	}
	return moves, nil
}

func byName(dependencies []manifest.Dependency, order advisory.Order) map[string][]manifest.Dependency {
	named := map[string][]manifest.Dependency{}
	for _, d := range dependencies {
		named[d.Name] = append(named[d.Name], d)
	}
	for _, copies := range named {
		slices.SortFunc(copies, func(a, b manifest.Dependency) int { return order(a.Version, b.Version) })
	}
	return named
}

// movesBetween pairs each version that went with the next higher one that is there now.
func movesBetween(before, after []manifest.Dependency, order advisory.Order) (moves []fixer.Move) {
	had, has := byName(before, order), byName(after, order)
	holds := func(copies []manifest.Dependency, version string) bool {
		return slices.ContainsFunc(copies, func(d manifest.Dependency) bool { return d.Version == version })
	}
	reached := map[[2]string]bool{}
	for _, d := range before {
		now := has[d.Name]
		if holds(now, d.Version) {
			continue
		}
		move := fixer.Move{Package: d.Name, Path: d.File, From: d.Version}
		at := slices.IndexFunc(now, func(n manifest.Dependency) bool { return order(n.Version, d.Version) > 0 })
		if at < 0 {
			at = slices.IndexFunc(now, func(n manifest.Dependency) bool { return !holds(had[d.Name], n.Version) })
		}
		if at >= 0 {
			move.To, move.Major = now[at].Version, finding.Series(d.Version) != finding.Series(now[at].Version)
		}
		moves, reached[[2]string{d.Name, move.To}] = append(moves, move), true
	}
	for _, d := range after {
		if !holds(had[d.Name], d.Version) && !reached[[2]string{d.Name, d.Version}] {
			moves = append(moves, fixer.Move{Package: d.Name, Path: d.File, To: d.Version})
		}
	}
	return moves
}
