package sbom

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// Scan judges an SBOM's packages. A report's findings are taken as they are, and need no advisories.
func (d Document) Scan(ctx context.Context, scanner scan.Scanner) (scan.Result, error) {
	result := scan.Result{Image: d.Image}
	if d.Image != nil {
		scanner = scanner.ForImage(d.Image.Name, d.Image.Digest)
	}
	if d.IsReport() {
		result.Packages = d.Packages
		result.Projects = []scan.Project{{Ecosystem: scan.Components, Dir: ".", Name: d.Subject, Dependencies: len(d.Packages), Tool: d.Format, File: d.File}}
		scanner.Adopt(d.Findings, &result)
		return result, nil
	}
	// Nothing is set aside before the projects have the name that a VEX statement may give.
	if err := (scan.Scanner{Library: scanner.Library}).Match(ctx, d.Packages, &result); err != nil {
		return scan.Result{}, err
	}
	found := result.Findings
	result.Findings = nil
	for i := range result.Projects {
		result.Projects[i].Name, result.Projects[i].Tool, result.Projects[i].File = d.Subject, d.Format, d.File
	}
	scanner.Adopt(found, &result)
	result.NotChecked = append(result.NotChecked, d.notChecked()...)
	if len(d.Packages)+len(d.Unjudged) == 0 {
		result.Warnings = append(result.Warnings, d.File+" lists no packages; check the command that wrote it")
	}
	return result, nil
}

func (d Document) notChecked() []scan.NotChecked {
	var list []scan.NotChecked
	for _, problem := range slices.Sorted(maps.Keys(d.Unjudged)) {
		names, ecosystem := d.Unjudged[problem], scan.Components
		if problem == noRelease || problem == badURL || problem == missed { // these have advisories, so the result is not whole
			ecosystem = d.Format
		}
		reason := fmt.Sprintf("%s %s: %s", text.Count(len(names), "component"), problem, text.Shorten(text.List(names, 5), 500))
		list = append(list, scan.NotChecked{Ecosystem: ecosystem, Path: d.File, Reason: reason})
	}
	return list
}

// MarkBase says of each package whose layer is known whether that is one of base.
// It returns false if the document shows that the image was built on another.
func (d Document) MarkBase(base []string) bool {
	if d.layers != nil && !slices.EqualFunc(d.layers[:min(len(base), len(d.layers))], base, func(l layer, id string) bool { return l.id == id }) {
		return false
	}
	mark := func(place *finding.InImage) {
		if place != nil && place.Layer != "" {
			place.FromBase = new(slices.Contains(base, place.Layer))
		}
	}
	for _, p := range d.Packages {
		mark(p.Image)
	}
	for _, f := range d.Findings {
		mark(f.Image)
	}
	return true
}
