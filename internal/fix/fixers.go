package fix

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

func (j *job) enlistFixers() {
	j.fixer = golang.Fixer{Boxes: j.Boxes, Modules: j.Modules, Submodules: j.Checkout.Submodules, Scanner: j.Scanner}
	j.fixer.Scanner.Readers = nil
	j.fixers, j.resolved = map[string]fixer.Ecosystem{advisory.Go: &j.fixer}, map[string]resolved{}
	for _, l := range j.Languages {
		f := language.Fixer{Language: l, Boxes: j.toolboxes(), Scanner: j.Scanner, Submodules: j.Checkout.Submodules}
		j.languages, j.fixers[l.Ecosystem()] = append(j.languages, f), f
	}
}

func (j *job) toolboxes() toolbox.Boxes {
	return toolbox.Boxes{
		Manager: j.Boxes.Manager, Presets: j.Presets, LogEgress: j.Boxes.LogEgress,
		Spec: sandbox.Spec{Level: j.Boxes.Level, Limits: j.Boxes.Limits, Name: j.Boxes.Name, Root: j.Boxes.Root},
	}
}

// plan keeps each ecosystem's proposals together, in the order of the findings.
func (j *job) plan(ctx context.Context, wanted []finding.Finding) (all fixer.Plan, _ error) {
	for _, group := range fixer.Group(wanted, fixer.EcosystemOf) {
		plan, err := j.fixers[fixer.EcosystemOf(group[0])].Plan(ctx, j.source, group)
		if err != nil {
			return all, err
		}
		all.Proposals, all.Unfixable = append(all.Proposals, plan.Proposals...), append(all.Unfixable, plan.Unfixable...)
	}
	return all, nil
}

// resolved is a tree with the bumps of one ecosystem made, after those of the ecosystems before it.
type resolved struct {
	bumps string
	fixer.Resolution
}

// makeBumps takes the ecosystems in turn. Narrowing changes the later bumps
// only, so what was made for the earlier ones is used again.
func (j *job) makeBumps(ctx context.Context, base tree.Tree, scanned scan.Result, bumps []fixer.Bump, log io.Writer) (fixer.Resolution, error) {
	digest, err := base.Digest()
	if err != nil {
		return fixer.Resolution{}, err
	}
	all := fixer.Resolution{Files: base}
	for start, end := 0, 0; start < len(bumps); start = end {
		ecosystem := bumps[start].Ecosystem
		for end < len(bumps) && bumps[end].Ecosystem == ecosystem {
			end++
		}
		made, key := j.resolved[ecosystem], fmt.Sprintf("%s %#v", digest, bumps[:end])
		if made.bumps != key {
			if made.Resolution, err = j.fixers[ecosystem].Resolve(ctx, all.Files, scanned, bumps[start:end], log); err != nil {
				return all, err
			}
			made.bumps = key
			j.resolved[ecosystem] = made
		}
		all = fixer.Resolution{Files: made.Files, Notes: slices.Concat(all.Notes, made.Notes), RaisedMinimum: all.RaisedMinimum + made.RaisedMinimum}
	}
	return all, nil
}

// moves lists every version that a change alters, fixes first.
func (j *job) moves(ctx context.Context, changed tree.Tree, gone []finding.Finding) ([]fixer.Move, error) {
	in := func(ecosystem string) []finding.Finding {
		return finding.Select(gone, func(f finding.Finding) bool { return fixer.EcosystemOf(f) == ecosystem })
	}
	moves := golang.Moves(j.source, changed, j.Scan, in(advisory.Go))
	for _, l := range j.languages {
		more, err := l.Moves(ctx, j.source, changed, in(l.Ecosystem()))
		if err != nil {
			return nil, err
		}
		moves = append(moves, more...)
	}
	fixer.SortMoves(moves)
	return moves, nil
}
