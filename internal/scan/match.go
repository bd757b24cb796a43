package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
)

// Match adds packages, and their findings, to a result. An ecosystem or release
// without advisories is listed as not checked. Each that is checked becomes a Project.
func (s Scanner) Match(ctx context.Context, packages []finding.Package, result *Result) error {
	result.makeLists()
	result.Packages = append(result.Packages, packages...)
	byEcosystem := map[string][]finding.Package{}
	for _, p := range packages {
		if !p.Distributed {
			byEcosystem[p.Ecosystem] = append(byEcosystem[p.Ecosystem], p)
		}
	}
	var found []finding.Finding
	for _, ecosystem := range slices.Sorted(maps.Keys(byEcosystem)) {
		packages := byEcosystem[ecosystem]
		index, err := s.indexFor(ctx, ecosystem, result)
		if errors.Is(err, advisory.ErrNoData) {
			reason := fmt.Sprintf("%s: %v", text.Count(len(packages), "package"), err)
			result.NotChecked = append(result.NotChecked, NotChecked{Ecosystem: ecosystem, Path: packages[0].Path, Reason: reason})
			continue
		} else if err != nil {
			return err
		}
		more, err := matchAll(index, packages)
		if err != nil {
			return err
		}
		found = append(found, more...)
		checked := Project{Ecosystem: ecosystem, Dir: ".", Dependencies: len(packages)}
		if result.Image != nil {
			checked.Name = result.Image.Name
		}
		result.Projects = append(result.Projects, checked)
	}
	slices.SortStableFunc(found, finding.Compare)
	s.setAside(found, result)
	return ctx.Err()
}

// makeLists has JSON show empty lists, not null.
func (r *Result) makeLists() {
	r.Findings, r.Ignored, r.Projects = orEmpty(r.Findings), orEmpty(r.Ignored), orEmpty(r.Projects)
	r.NotChecked, r.Advisories, r.Warnings = orEmpty(r.NotChecked), orEmpty(r.Advisories), orEmpty(r.Warnings)
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func (s Scanner) indexFor(ctx context.Context, ecosystem string, result *Result) (*advisory.Index, error) {
	family := advisory.EcosystemNamed(ecosystem)
	if !advisory.IsKnown(family) {
		return nil, fmt.Errorf("OSV has %w for %s", advisory.ErrNoData, cmp.Or(ecosystem, "an unknown distribution"))
	}
	index, err := s.Library.Open(ctx, family)
	if errors.Is(err, advisory.ErrNoData) {
		return nil, fmt.Errorf("%w; run `caulk db update %s`, or name a folder with %s/all.zip", err, text.ShellWord(family), family)
	} else if err != nil {
		return nil, err
	}
	if !slices.Contains(result.Advisories, index.Snapshot) {
		result.addSnapshot(index.Snapshot)
	}
	if !index.Covers(ecosystem) {
		return nil, fmt.Errorf("there are %w for the release %q; it is unnamed, too old or too new", advisory.ErrNoData, ecosystem)
	}
	return index, nil
}

// matchAll gives one finding for all the packages that were built from one source.
func matchAll(index *advisory.Index, packages []finding.Package) ([]finding.Finding, error) {
	matches := make([][]finding.Finding, len(packages))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, p := range packages {
		group.Go(func() (err error) {
			matches[i], err = matchOne(index, p)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	type key struct{ path, name, version, id string }
	var findings []finding.Finding
	position := map[key]int{}
	for i, p := range packages {
		for _, f := range matches[i] {
			k := key{f.Path, f.Package, f.Version, f.ID}
			if advisory.IsDistribution(p.Ecosystem) {
				k.path = "" // distroless has a file for each package
			}
			if at, seen := position[k]; !seen {
				position[k], findings = len(findings), append(findings, f)
			} else if f.Image != nil && findings[at].Image != nil {
				mergePlaces(findings[at].Image, *f.Image)
			}
		}
	}
	return findings, nil
}

// mergePlaces keeps the lowest layer, which is where the source's version came in.
func mergePlaces(into *finding.InImage, other finding.InImage) {
	binaries := slices.Concat(into.Binaries, other.Binaries)
	if other.LayerIndex >= 0 && other.LayerIndex < into.LayerIndex {
		other.File = into.File
		*into = other
	}
	slices.Sort(binaries)
	into.Binaries = slices.Compact(binaries)
}

func matchOne(index *advisory.Index, p finding.Package) ([]finding.Finding, error) {
	name, version := cmp.Or(p.Source, p.Name), cmp.Or(p.SourceVersion, p.Version)
	findings, err := findingsAt(index, p.Ecosystem, name, version)
	// Debian and Ubuntu file under source packages alone. Some others use the installed names.
	if family := advisory.EcosystemNamed(p.Ecosystem); err == nil && name != p.Name && family != "Debian" && family != "Ubuntu" {
		var more []finding.Finding
		more, err = findingsAt(index, p.Ecosystem, p.Name, p.Version)
		findings = append(findings, more...)
	}
	for i := range findings {
		f := &findings[i]
		f.Package, f.Version, f.Path, f.Projects = name, version, p.Path, []string{"."}
		if p.Image != nil {
			if f.Image = new(*p.Image); p.Image.Kind.IsOS() {
				f.Image.Binaries = []string{p.Name}
			}
		}
	}
	return findings, err
}

func findingsAt(index *advisory.Index, ecosystem, name, version string) ([]finding.Finding, error) {
	history, err := index.HistoryIn(ecosystem, name)
	switch {
	case err != nil || version == "" || version == "(devel)":
		return nil, err
	case ecosystem != advisory.Go:
		return history.At(version), nil
	case name == gomod.StandardLibrary || name == gomod.Toolchain:
		return history.At(compilerVersion(version)), nil
	}
	findings := history.At(version)
	for i, f := range findings {
		if f.FixedIn != "" {
			findings[i].FixedIn = "v" + strings.TrimPrefix(f.FixedIn, "v")
		}
	}
	return findings, nil
}

// compilerVersion spells a release of Go as its advisories do. A binary's
// "go1.20" is the first release of its line, and a project's "1.20" the newest.
func compilerVersion(version string) string {
	if built, ok := strings.CutPrefix(version, "go"); ok {
		version = string(gomod.Minimum(built))
	}
	if version = strings.TrimPrefix(version, "v"); strings.Contains(version, "-") {
		return version
	}
	return gomod.Release(version).Semver()
}
