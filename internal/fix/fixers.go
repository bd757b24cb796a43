package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/container"
	"github.com/caulk-project/caulk/internal/fixer/container/download"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/tree"
)

func (j *job) enlistFixers() {
	j.Builder.Level, j.Builder.Limits, j.Builder.LogEgress, j.Builder.Registries.LogEgress = j.Isolation, j.Limits, j.Boxes.LogEgress, j.Boxes.LogEgress
	// A Dockerfile chooses these addresses, so they get no registry's login.
	j.downloads = egress.NewGate(egress.Policy{Allow: j.Presets.Base.Policy.Allow, Deny: j.Presets.Base.Policy.Deny}.WithPublic(), egress.HostNetwork(), j.Boxes.LogEgress)
	j.images = &container.Fixer{
		Builder: j.Builder, Scanner: j.Scanner, Web: &download.Web{Client: &http.Client{Transport: j.downloads, CheckRedirect: secret.DropLoginOnRedirect}}, Modules: j.Modules, Submodules: j.Checkout.Submodules, NoImages: j.NoImages,
	}
	j.fixer = golang.Fixer{Boxes: j.Boxes, Modules: j.Modules, Submodules: j.Checkout.Submodules, Scanner: j.Scanner, EditCI: j.EditCI, Settle: j.images.Settle}
	j.fixer.Scanner.Readers = nil
	if j.MinReleaseAge > 0 {
		j.fixer.Cutoff.Time = j.Scan.Now.Add(-j.MinReleaseAge)
	}
	j.fixers, j.resolved = map[string]fixer.Ecosystem{advisory.Go: &j.fixer, fixer.Containers: j.images}, map[string]resolved{}
	for _, l := range j.Languages {
		f := language.Fixer{Language: l, Boxes: j.toolboxes(), Scanner: j.Scanner, Submodules: j.Checkout.Submodules, Cutoff: j.fixer.Cutoff}
		j.languages, j.fixers[l.Ecosystem()] = append(j.languages, f), f
	}
}

func (j *job) toolboxes() toolbox.Boxes {
	return toolbox.Boxes{
		Manager: j.Boxes.Manager, Presets: j.Presets, LogEgress: j.Boxes.LogEgress,
		Spec: sandbox.Spec{Level: j.Boxes.Level, Limits: j.Boxes.Limits, Name: j.Boxes.Name, Root: j.Boxes.Root, Images: j.Boxes.Images},
	}
}

// plan keeps each ecosystem's proposals together, in the order of the findings.
// One registry that fails does not hold up the others.
func (j *job) plan(ctx context.Context, wanted []finding.Finding) (all fixer.Plan, _ error) {
	groups := fixer.Group(wanted, fixer.EcosystemOf)
	var failures []error
	for _, group := range groups {
		plan, err := j.fixers[fixer.EcosystemOf(group[0])].Plan(ctx, j.source, group)
		if err != nil {
			all.GiveUp(group, "no upgrade could be planned: "+err.Error())
			failures = append(failures, err)
		} else {
			all.Add(plan)
		}
	}
	if len(failures) == len(groups) || ctx.Err() != nil { // then resuming is the better way on
		return all, cmp.Or(ctx.Err(), errors.Join(failures...))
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
			if made.Resolution, err = j.fixers[cmp.Or(ecosystem, advisory.Go)].Resolve(ctx, all.Files, scanned, bumps[start:end], log); err != nil {
				return all, err
			}
			made.bumps = key
			j.resolved[ecosystem] = made
		}
		all.Files, all.RaisedMinimum = made.Files, all.RaisedMinimum+made.RaisedMinimum
		all.Notes, all.Alternatives = append(all.Notes, made.Notes...), append(all.Alternatives, made.Alternatives...)
	}
	return all, nil
}

// moves lists every version that a change alters, fixes first.
func (j *job) moves(ctx context.Context, changed tree.Tree, bumps []fixer.Bump, gone []finding.Finding) ([]fixer.Move, error) {
	in := func(ecosystem string) []finding.Finding {
		return finding.Select(gone, func(f finding.Finding) bool { return fixer.EcosystemOf(f) == ecosystem })
	}
	moves := golang.Moves(j.source, changed, j.Scan, in(advisory.Go))
	moves = append(moves, j.images.Moves(changed, bumps, gone)...)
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
