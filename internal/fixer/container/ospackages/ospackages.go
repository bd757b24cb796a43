// Package ospackages changes a Dockerfile so that its image gets fixed
// versions of a distribution's packages, and of no others.
package ospackages

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
)

// Kind is that of this package's bumps.
const Kind = "os-package"

// Subject is a Dockerfile, how it is built, and its base.
type Subject struct {
	// Path names the Dockerfile in bumps and notes.
	Path             string
	Data             []byte
	Args             map[string]string
	Platform, Target string
	// Base is the image that BaseStage starts from.
	Base Base
	// BaseChanged lets Apply remove what the new base makes needless.
	BaseChanged bool
	Probe       Probe
}

// Base is what an image holds before the Dockerfile's instructions.
type Base struct {
	Packages []finding.Package
	// User is that of the image's configuration.
	User string
}

// Probe runs a shell line as root on an image, with the network, and returns
// what it prints. A fixer.Refusal means that the image cannot run it. The
// lines do not depend on the bumps, so their answers are worth keeping.
type Probe func(ctx context.Context, image, line string) ([]byte, error)

// Plan proposes one bump for each source package among the findings of the
// distribution's packages. It leaves other findings out.
func Plan(ctx context.Context, s Subject, findings []finding.Finding) (fixer.Plan, error) {
	var plan fixer.Plan
	j, err := open(s, findings)
	if err != nil {
		return plan, err
	}
	for _, src := range j.sources {
		plan.GiveUp(finding.Select(src.findings, func(f finding.Finding) bool { return f.FixedIn == "" }), "no fixed version is known")
		fixable := finding.Select(src.findings, func(f finding.Finding) bool { return f.FixedIn != "" })
		if len(fixable) == 0 {
			continue
		}
		if err := j.propose(ctx, &plan, src, fixable); fixer.IsRefusal(err) {
			plan.GiveUp(fixable, err.Error())
		} else if err != nil {
			return plan, err
		}
	}
	return plan, nil
}

func (j *job) propose(ctx context.Context, plan *fixer.Plan, src source, fixable []finding.Finding) error {
	to, err := j.newest(ctx, src, fixable)
	if err != nil {
		return err
	}
	cleared := finding.Select(fixable, func(f finding.Finding) bool { return j.manager.order(f.FixedIn, to) <= 0 })
	if len(cleared) > 0 {
		bump := fixer.Bump{
			Ecosystem: fixer.Containers, Kind: Kind, Package: src.name, Path: j.Path, Projects: cleared[0].Projects,
			From: cleared[0].Version, To: to, Clears: finding.IDs(cleared),
		}
		for _, f := range cleared {
			bump.Covers = append(bump.Covers, f.Key())
		}
		c := j.change()
		if err := c.upgrade(ctx, []fixer.Bump{bump}); err != nil {
			return err
		}
		if len(c.edits) == 0 {
			return fixer.Refusal("neither the base image nor a pin holds it back: it comes from a file or a script, or the image is older than its Dockerfile")
		}
		plan.Proposals = append(plan.Proposals, fixer.Proposal{bump})
	}
	for _, f := range fixable {
		if j.manager.order(f.FixedIn, to) > 0 {
			plan.GiveUp([]finding.Finding{f}, fmt.Sprintf("it is fixed in %s, but the repositories of %s have only %s", f.FixedIn, j.image, to))
		}
	}
	return nil
}

// Apply returns the Dockerfile with what the bumps still need on s.Base, and
// notes for a reviewer. Findings are those that Plan got. It also renews pins
// that are no longer served. A fixer.Refusal says why it cannot.
func Apply(ctx context.Context, s Subject, bumps []fixer.Bump, findings []finding.Finding) ([]byte, []string, error) {
	j, err := open(s, findings)
	if err != nil {
		return nil, nil, err
	}
	c := j.change()
	if err := c.upgrade(ctx, slices.DeleteFunc(slices.Clone(bumps), func(b fixer.Bump) bool { return b.Kind != Kind })); err != nil {
		return nil, nil, err
	}
	if err := c.tidy(ctx); err != nil {
		return nil, nil, err
	}
	data, err := dockerfile.Apply(s.Data, c.edits)
	if err != nil {
		return nil, nil, fixer.Refusal(s.Path + ": " + err.Error())
	}
	return data, c.notes, nil
}

// Pin is a package that the Dockerfile installs at one version.
type Pin struct {
	Kind          finding.Kind
	Name, Version string
	// Shipped is false for a stage that only builds.
	Shipped bool
}

// Pins returns the exact pins of the stages that a build runs. It needs no Base and no Probe.
func Pins(s Subject) ([]Pin, error) {
	j, err := open(s, nil)
	if err != nil {
		return nil, err
	}
	var pins []Pin
	for _, call := range j.calls {
		for _, it := range call.items {
			if it.bound == exact {
				pins = append(pins, Pin{call.manager.kind, it.name, it.version.String(), j.ships(call)})
			}
		}
	}
	return pins, nil
}

// source is a source package with findings, and its installed packages.
type source struct {
	name     string
	binaries []string
	findings []finding.Finding
}

func sourcesOf(findings []finding.Finding) []source {
	byName := map[string]source{}
	for _, f := range findings {
		if f.Image == nil || !f.Image.Kind.IsOS() {
			continue
		}
		src := byName[f.Package]
		src.name, src.findings, src.binaries = f.Package, append(src.findings, f), distinct(append(src.binaries, f.Image.Binaries...))
		if len(src.binaries) == 0 {
			src.binaries = []string{f.Package}
		}
		byName[f.Package] = src
	}
	var sources []source
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sources = append(sources, byName[name])
	}
	return sources
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
