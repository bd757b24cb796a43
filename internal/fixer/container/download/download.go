// Package download raises the version of a Go program that a Dockerfile
// fetches by URL or builds with go install, together with its checksums.
package download

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// The kinds of this package's bumps.
const (
	// KindURL has the place of the program's releases as its Package.
	KindURL = "download"
	// KindInstall has the program's import path as its Package.
	KindInstall = "go-install"
)

// Subject is a Dockerfile, how it is built, and the means to look at releases.
type Subject struct {
	Files tree.Tree
	// Path is the Dockerfile and Context the build's directory, both in Files.
	Path, Context    string
	Args             map[string]string
	Platform, Target string
	// Web should serve a whole run, since it remembers what it has fetched.
	Web     *Web
	Modules gotool.Modules
	// Judge returns the findings of Go packages, without those that are ignored. Only Plan needs it.
	Judge func(context.Context, []finding.Package) ([]finding.Finding, error)
}

// Plan proposes a release for each program that was fetched or installed. It
// leaves out all other findings, and those of the Go that ran a go install:
// each is in a proposal's first bump, among the unfixable, or not for this package.
func Plan(ctx context.Context, s Subject, findings []finding.Finding) (fixer.Plan, error) {
	var plan fixer.Plan
	v, err := open(s)
	if err != nil {
		return plan, err
	}
	byFile := map[string][]finding.Finding{}
	for _, f := range findings {
		if f.Image != nil && f.Image.Kind == finding.GoBinary {
			byFile[f.Image.File] = append(byFile[f.Image.File], f)
		}
	}
	tools := map[[2]string]*tool{}
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		found, binary := byFile[file], *byFile[file][0].Image
		origin := v.trace(binary)
		if origin.Way == Installed {
			found = finding.Select(found, func(f finding.Finding) bool { return !gomod.IsGo(f.Package) })
		} else if origin.Way != Fetched {
			continue
		}
		t, err := v.identify(ctx, origin, binary)
		if err := giveUp(&plan, found, err); err != nil {
			return plan, err
		}
		if t != nil {
			key := [2]string{t.name, t.version}
			tools[key] = cmp.Or(tools[key], t)
			tools[key].fetches, tools[key].findings = append(tools[key].fetches, t.fetches...), append(tools[key].findings, found...)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(tools), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		if err := giveUp(&plan, tools[key].findings, v.propose(ctx, &plan, tools[key])); err != nil {
			return plan, err
		}
	}
	return plan, nil
}

// giveUp records a refusal, and returns any other error.
func giveUp(plan *fixer.Plan, findings []finding.Finding, err error) error {
	if !fixer.IsRefusal(err) {
		return err
	}
	plan.GiveUp(findings, err.Error())
	return nil
}

// Apply returns the edits of the Dockerfile and its checksum files that make
// this package's bumps, and notes for a reviewer. A fixer.Refusal says why it cannot.
func Apply(ctx context.Context, s Subject, bumps []fixer.Bump) (tree.Edits, []string, error) {
	all := tree.Edits{}
	var notes []string
	for _, bump := range bumps {
		if bump.Kind != KindURL && bump.Kind != KindInstall {
			continue
		}
		v, err := open(s)
		if err != nil {
			return nil, nil, err
		}
		edits, more, err := v.move(ctx, bump)
		if err != nil {
			return nil, nil, err
		}
		if s.Files, err = s.Files.With(edits); err != nil {
			return nil, nil, err
		}
		maps.Copy(all, edits)
		notes = append(notes, more...)
	}
	return all, notes, nil
}
