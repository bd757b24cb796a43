package golang

import (
	"fmt"
	"path"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

type place struct{ file, pkg string }

// written is a version in effect. Before Go 1.17, some stand only in go.sum.
type written struct {
	version string
	listed  bool
}

func versionsIn(inventory gomod.Inventory) map[place]written {
	versions := map[place]written{}
	for _, m := range inventory.Modules {
		for _, d := range m.Dependencies {
			versions[place{d.File, d.InEffect.Path}] = written{d.InEffect.Version, d.Line != 0}
		}
		versions[place{m.ManifestPath(), fixer.GoMinimum}] = written{m.GoLine(), true}
		for _, pin := range slices.Backward(m.Pins) {
			if !pin.IsGoLine {
				versions[place{pin.File, fixer.GoRelease}] = written{string(pin.Release), true}
			}
		}
	}
	return versions
}

// Moves lists every version that differs between two trees, fixes first.
func Moves(base, changed tree.Tree, options scan.Options, fixed []finding.Finding) []fixer.Move {
	before, after := versionsIn(gomod.Read(base, options.Scope)), versionsIn(gomod.Read(changed, options.Scope))
	for at := range after {
		if _, known := before[at]; !known {
			before[at] = written{}
		}
	}
	clears := map[place][]finding.Finding{}
	for _, f := range fixed {
		at := place{options.InTree(f.Path), PackageToRaise(f)}
		if at.pkg == fixer.GoRelease && before[at].version == "" {
			at.pkg = fixer.GoMinimum
		}
		clears[at] = append(clears[at], f)
	}
	moves := []fixer.Move{}
	for at, was := range before {
		from, to, file := was.version, after[at].version, at.file
		if !after[at].listed && (to != "" || !was.listed) {
			file = path.Join(path.Dir(file), "go.sum")
		}
		if from != to && (was.listed || after[at].listed || clears[at] != nil || from != "" && to != "") {
			major := from != "" && to != "" && semver.Major(from) != semver.Major(to)
			moves = append(moves, fixer.Move{Package: at.pkg, Path: options.Relative(file), From: from, To: to, Clears: finding.IDs(clears[at]), Major: major})
		}
	}
	fixer.SortMoves(moves)
	return moves
}

func raisedMinimum(moves []fixer.Move) string {
	for _, move := range moves {
		if move.Package == fixer.GoMinimum && gomod.Release(move.From).Line() != gomod.Release(move.To).Line() {
			return fmt.Sprintf("the go line rises from %s to %s, which binds all who import the module, and turns on newer vet checks and GODEBUG defaults", move.From, move.To)
		}
	}
	return ""
}
