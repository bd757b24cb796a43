package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/sbom"
	"github.com/caulk-project/caulk/internal/text"
)

func (t Terminal) scanTotals(result scan.Result) {
	if len(result.Projects) == 0 {
		t.Textf(Bold, "Nothing was checked.")
		if len(result.NotChecked) == 0 && result.Image == nil {
			t.Textf(Plain, "Nothing here lists dependencies that caulk reads; name a project's directory, an image or an SBOM.")
		}
		return
	}
	first := result.Projects[0]
	isDocument := sbom.IsFormat(first.Tool)
	fixable := finding.Select(result.Findings, func(f finding.Finding) bool { return f.FixedIn != "" })
	count := fmt.Sprintf("%s, %d with a fixed version.", text.Count(len(result.Findings), "finding"), len(fixable))
	if called := finding.Select(result.Findings, func(f finding.Finding) bool { return f.Reachability == finding.Called }); len(called) > 0 {
		count += fmt.Sprintf(" Your code calls %d.", len(called))
	}
	switch {
	case len(fixable) > 0 && result.Image != nil:
		t.Textf(Bold, "%s", count)
		t.imageAdvice(fixable, !isDocument)
	case len(fixable) > 0 && isDocument:
		t.Textf(Bold, "%s `caulk fix DIR`, on the source, makes and proves the upgrades.", count)
	case len(fixable) > 0:
		t.Textf(Bold, "%s `caulk fix` makes and proves the upgrades.", count)
	case len(result.Findings) > 0:
		t.Textf(Bold, "%s", count)
	case len(result.NotChecked) > 0:
		t.Textf(Bold, "No findings in what was checked.")
	default:
		t.Textf(Green, "No findings.")
	}
	if sbom.IsScanner(first.Tool) {
		t.Textf(Dim, "These are %s's findings in %s; caulk did not check them against advisories.", first.Tool, first.Name)
		return
	}
	for _, snapshot := range result.Advisories {
		t.Textf(Dim, "Checked %s against %d advisories as of %s.", checked(result, snapshot.Ecosystem, isDocument), snapshot.Records, snapshot.AsOf.Format(time.DateOnly))
	}
	if image := result.Image; image != nil {
		t.Line("", Cell{Dim, "Image:"}, Cell{Dim, image.Name}, Cell{Dim, image.Platform}, Cell{Dim, image.Digest})
	}
	for _, project := range result.Projects {
		if project.Caveat != "" {
			t.Textf(Yellow, "%s: %s", project.File, project.Caveat)
		}
	}
}

// checked says what was held against one ecosystem's advisories.
func checked(result scan.Result, ecosystem string, isDocument bool) string {
	packages := 0
	for _, p := range result.Packages {
		if p.Ecosystem == ecosystem || strings.HasPrefix(p.Ecosystem, ecosystem+":") {
			packages++
		}
	}
	what := text.Count(packages, ecosystem+" package")
	if isDocument || result.Image != nil {
		return what
	}
	requirements := 0
	var files, releases []string
	for _, project := range result.Projects {
		if project.Ecosystem != ecosystem {
			continue
		}
		requirements, files = requirements+project.Dependencies, append(files, project.File)
		if release := fmt.Sprintf("%s (%s)", project.Go, project.GoFrom); project.Go != "" && !slices.Contains(releases, release) {
			releases = append(releases, release)
		}
	}
	if releases != nil {
		return fmt.Sprintf("%s, %s and Go %s", text.Count(len(files), "module"), text.Count(requirements, "requirement"), text.List(releases, 2))
	}
	return what + " in " + text.List(files, 2)
}
