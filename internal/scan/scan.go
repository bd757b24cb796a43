// Package scan finds the known vulnerabilities in a tree's dependencies.
package scan

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Options are all that a scan depends on besides files and advisories. A run
// keeps them, so that its rescans judge alike.
type Options struct {
	// Scope is the directory to scan. Paths in a Result are relative to it.
	Scope string `json:"scope"`
	// InstalledGo is judged for modules that do not choose a Go release.
	InstalledGo gomod.Release     `json:"installed_go,omitempty"`
	Settings    config.Repository `json:"settings"`
	VEX         []Statement       `json:"vex,omitempty"`
	// Now decides which ignore entries have expired.
	Now time.Time `json:"now"`
}

// Result is what a scan found, and what it could not look at.
type Result struct {
	Findings   []finding.Finding   `json:"findings"`
	Ignored    []Ignored           `json:"ignored"`
	Projects   []Project           `json:"projects"`
	NotChecked []NotChecked        `json:"not_checked"`
	Advisories []advisory.Snapshot `json:"advisories"`
	Warnings   []string            `json:"warnings"`
	// Image is set if one was scanned.
	Image *Image `json:"image,omitempty"`
	// Packages are all that were looked at, vulnerable or not.
	Packages []finding.Package `json:"-"`
}

// Project is a Go module, a lockfile or a manifest that was checked.
type Project struct {
	Ecosystem    string `json:"ecosystem"`
	Dir          string `json:"dir"`
	Name         string `json:"name"`
	Dependencies int    `json:"dependencies"`
	// Tool is the package manager, and File its lockfile or manifest. Go has neither.
	Tool string `json:"tool,omitempty"`
	File string `json:"file,omitempty"`
	// Caveat says what the files leave open.
	Caveat string `json:"caveat,omitempty"`
	// Go is the release in effect, and GoFrom the file that chooses it, or "installed".
	Go     gomod.Release `json:"go,omitempty"`
	GoFrom string        `json:"go_from,omitempty"`
	// ReplacedByDirectory are the dependencies that have no version to judge.
	ReplacedByDirectory []string `json:"replaced_by_directory,omitempty"`
}

// NotChecked is a file whose dependencies were not checked.
type NotChecked struct {
	Ecosystem string `json:"ecosystem"`
	Path      string `json:"path"`
	Reason    string `json:"reason"`
}

// Incomplete reports whether the scan missed something that it should have
// checked, or could check nothing of what is there.
func (r Result) Incomplete() bool {
	return len(r.NotChecked) > 0 && len(r.Projects) == 0 || slices.ContainsFunc(r.NotChecked, NotChecked.IsGap)
}

// Containers stands for the ecosystem of a Dockerfile.
const Containers = "OCI"

// Components stands for the ecosystem of an SBOM's entries that name no package.
const Components = "SBOM"

const unsupportedReason = "caulk does not read this kind of file; scan an SBOM or an image of the project"

// IsGap reports whether the file is one that a scan promises to check. A
// repository's Dockerfiles are not: many are never meant to be built by themselves.
func (n NotChecked) IsGap() bool {
	return n.Reason != unsupportedReason && n.Ecosystem != Containers && n.Ecosystem != Components
}

// All returns the findings, ignored ones included.
func (r Result) All() []finding.Finding {
	all := slices.Clone(r.Findings)
	for _, ignored := range r.Ignored {
		all = append(all, ignored.Finding)
	}
	return all
}

// Edit changes every finding in place, ignored ones too.
func (r Result) Edit(edit func(*finding.Finding)) {
	for i := range r.Findings {
		edit(&r.Findings[i])
	}
	for i := range r.Ignored {
		edit(&r.Ignored[i].Finding)
	}
}

// With returns the result of two scans together.
func (r Result) With(other Result) Result {
	r.Findings, r.Ignored = append(slices.Clip(r.Findings), other.Findings...), append(slices.Clip(r.Ignored), other.Ignored...)
	r.Projects, r.NotChecked = append(slices.Clip(r.Projects), other.Projects...), append(slices.Clip(r.NotChecked), other.NotChecked...)
	for _, snapshot := range other.Advisories {
		if !slices.ContainsFunc(r.Advisories, func(known advisory.Snapshot) bool { return known.Ecosystem == snapshot.Ecosystem }) {
			r.Advisories = append(slices.Clip(r.Advisories), snapshot)
		}
	}
	for _, warning := range other.Warnings {
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(slices.Clip(r.Warnings), warning)
		}
	}
	return r
}

// Scanner scans trees.
type Scanner struct {
	Options
	Library *advisory.Library
	// Manifests lets a finding say how its package comes in. It may be nil.
	Manifests gomod.Manifests
	// Readers find the projects of the ecosystems other than Go.
	Readers []manifest.Reader
	// LayerCache is the directory that keeps what image layers hold.
	LayerCache string
}

// Relative turns a path of the tree into one of a Result.
func (o Options) Relative(name string) string { return tree.Relative(o.Scope, name) }

// InTree turns a path of a Result into one of the tree.
func (o Options) InTree(name string) string { return path.Join(o.Scope, name) }

// Scan checks every project below the scope.
func (s Scanner) Scan(ctx context.Context, files tree.Tree) (Result, error) {
	result := Result{
		Findings: []finding.Finding{}, Ignored: []Ignored{}, Projects: []Project{},
		NotChecked: s.unsupported(files), Advisories: []advisory.Snapshot{}, Warnings: []string{},
	}
	found, err := s.scanGoModules(ctx, files, &result)
	if err != nil {
		return Result{}, err
	}
	for _, reader := range s.Readers {
		more, err := s.scanLanguage(ctx, files, reader, &result)
		if err != nil {
			return Result{}, err
		}
		found = append(found, more...)
	}
	if len(result.Projects) == 0 {
		result.NotChecked = append(result.NotChecked, s.dockerfiles(files)...)
	}
	s.setAside(mergeProjects(found), &result)
	return result, ctx.Err()
}

// openFor returns an ecosystem's advisories. If there are none, it lists the files as not checked and returns nil.
func (s Scanner) openFor(ctx context.Context, ecosystem string, files []string, result *Result) (*advisory.Index, error) {
	index, err := s.Library.Open(ctx, ecosystem)
	if errors.Is(err, advisory.ErrNoData) {
		reason := fmt.Sprintf("%v; run `caulk db update`, or name a folder with %s/all.zip", err, ecosystem)
		for _, name := range files {
			result.NotChecked = append(result.NotChecked, NotChecked{ecosystem, s.Relative(name), reason})
		}
		return nil, nil
	}
	if err == nil {
		result.addSnapshot(index.Snapshot)
	}
	return index, err
}

func (r *Result) addSnapshot(snapshot advisory.Snapshot) {
	r.Advisories = append(r.Advisories, snapshot)
	if snapshot.Stale {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the %s advisories are stale: the newest is from %s; if `caulk db update` finds no newer, their source lags",
			snapshot.Ecosystem, snapshot.AsOf.Format(time.DateOnly)))
	}
	if snapshot.Unreadable > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s among the %s advisories could not be read, such as %s",
			text.Count(snapshot.Unreadable, "file"), snapshot.Ecosystem, snapshot.FirstProblem))
	}
}

func (s Scanner) unsupported(files tree.Tree) []NotChecked {
	manifests := map[string]string{
		"build.gradle": advisory.Maven, "build.gradle.kts": advisory.Maven, "Gemfile": "RubyGems", "composer.json": "Packagist",
	}
	found := []NotChecked{}
	for _, name := range files.Paths() {
		if ecosystem := manifests[path.Base(name)]; ecosystem != "" && tree.Within(name, s.Scope) && !manifest.IsSample(name, s.Scope) {
			found = append(found, NotChecked{ecosystem, s.Relative(name), unsupportedReason})
		}
	}
	return found
}

// dockerfiles keeps a directory that has nothing else from seeming clean.
func (s Scanner) dockerfiles(files tree.Tree) (found []NotChecked) {
	for _, name := range files.Paths() {
		if dockerfile.IsName(path.Base(name)) && tree.Within(name, s.Scope) && !manifest.IsSample(name, s.Scope) {
			found = append(found, NotChecked{Containers, s.Relative(name), "only its image shows what it installs; scan that, or have `caulk fix` build it"})
		}
	}
	return found
}
