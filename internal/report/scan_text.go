package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
)

// An old Go has a hundred findings and one remedy.
const mostGoRows = 8

// Scan prints a scan's findings by package. Unless all is set, Go's own are cut short.
func (t Terminal) Scan(result scan.Result, all bool) {
	for _, group := range groupByPlace(result.Findings) {
		t.place(group, all)
		t.Blank()
	}
	t.ignored(result.Ignored)
	t.notChecked(result.NotChecked)
	t.scanTotals(result)
}

func groupByPlace(findings []finding.Finding) [][]finding.Finding {
	compare := func(a, b finding.Finding) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(displayName(a.Package), displayName(b.Package)), strings.Compare(a.Version, b.Version))
	}
	var groups [][]finding.Finding
	for _, f := range slices.SortedStableFunc(slices.Values(findings), compare) {
		if last := len(groups) - 1; last >= 0 && compare(groups[last][0], f) == 0 {
			groups[last] = append(groups[last], f)
		} else {
			groups = append(groups, []finding.Finding{f})
		}
	}
	return groups
}

func location(f finding.Finding) string {
	if f.Line == 0 {
		return f.Path
	}
	return fmt.Sprintf("%s:%d", f.Path, f.Line)
}

func origin(f finding.Finding) string {
	switch {
	case gomod.IsGo(f.Package):
		return ""
	case len(f.Via) == 2:
		return "a direct dependency"
	case len(f.Via) > 2:
		return "through " + strings.Join(f.Via[1:len(f.Via)-1], " → ")
	}
	return "an indirect dependency"
}

func (t Terminal) place(findings []finding.Finding, all bool) {
	first := findings[0]
	remark := strings.Trim(origin(first)+"; "+first.Note, "; ")
	if remark != "" {
		remark = "(" + remark + ")"
	}
	t.Line("", Cell{Bold, displayName(first.Package) + " " + first.Version}, Cell{Plain, "in " + location(first)}, Cell{Dim, remark})
	urgency := func(f finding.Finding) int {
		return slices.Index([]finding.Reachability{finding.ReachUnknown, finding.Called}, f.Reachability)
	}
	slices.SortStableFunc(findings, func(a, b finding.Finding) int {
		return cmp.Or(urgency(b)-urgency(a), cmp.Compare(b.Severity, a.Severity), strings.Compare(b.ID, a.ID))
	})
	hidden := 0
	if gomod.IsGo(first.Package) && !all && len(findings) > mostGoRows+1 {
		findings, hidden = findings[:mostGoRows], len(findings)-mostGoRows
	}
	reachTitle := ""
	if first.Reachability != "" {
		reachTitle = "REACH"
	}
	rows := [][]Cell{Heading("ID", "CVE", "SEVERITY", "FIXED IN", reachTitle, "SUMMARY")}
	for _, f := range findings {
		reach := Cell{Dim, string(f.Reachability)}
		if f.Reachability == finding.Called {
			reach.Style = Red
		}
		rows = append(rows, []Cell{{Text: f.ID}, {Text: cveOf(f)}, severityCell(f), {Text: cmp.Or(f.FixedIn, "no fix")}, reach, {Text: f.Summary}})
	}
	t.Table("  ", rows)
	if hidden > 0 {
		t.Line("  ", Cell{Dim, fmt.Sprintf("and %d more; --all lists them", hidden)})
	}
	for _, f := range findings {
		if trace := f.Trace; len(trace) > 0 {
			if len(trace) > 4 {
				trace = []string{trace[0], trace[1], "…", trace[len(trace)-1]}
			}
			t.Line("  ", Cell{Dim, f.ID + ": " + strings.Join(trace, " → ")})
		}
	}
}

func (t Terminal) ignored(ignored []scan.Ignored) {
	if len(ignored) == 0 {
		return
	}
	t.Textf(Bold, "Ignored")
	var rows [][]Cell
	for _, f := range ignored {
		rows = append(rows, Row(f.ID, f.Package, ignoredTerms(f), f.Reason))
	}
	t.Table("  ", rows)
	t.Blank()
}

func ignoredTerms(f scan.Ignored) string {
	switch {
	case f.By == scan.ByVEX:
		return "by VEX"
	case f.Expires != "":
		return "until " + string(f.Expires)
	}
	return "with no expiry"
}

func (t Terminal) notChecked(files []scan.NotChecked) {
	if len(files) == 0 {
		return
	}
	t.Textf(Yellow, "Not checked")
	for _, file := range files {
		t.Line("  ", Cell{Text: fmt.Sprintf("%s (%s): %s", file.Path, file.Ecosystem, file.Reason)})
	}
	t.Blank()
}

func (t Terminal) scanTotals(result scan.Result) {
	if len(result.Projects) == 0 {
		t.Textf(Bold, "Nothing was checked.")
		if len(result.NotChecked) == 0 {
			t.Textf(Plain, "There is no go.mod here; name the directory of a Go project.")
		}
		return
	}
	fixable := len(finding.Select(result.Findings, func(f finding.Finding) bool { return f.FixedIn != "" }))
	switch {
	case len(result.Findings) > 0:
		t.Textf(Bold, "%s, %d with a fixed version. `caulk fix` makes and proves the upgrades.", text.Count(len(result.Findings), "finding"), fixable)
	case len(result.NotChecked) > 0:
		t.Textf(Bold, "No findings in what was checked.")
	default:
		t.Textf(Green, "No findings.")
	}
	dependencies := 0
	var releases []string
	for _, project := range result.Projects {
		dependencies += project.Dependencies
		if release := fmt.Sprintf("%s (%s)", project.Go, project.GoFrom); !slices.Contains(releases, release) {
			releases = append(releases, release)
		}
	}
	for _, snapshot := range result.Advisories {
		t.Textf(Dim, "Checked %s, %s and Go %s against %d advisories as of %s.", text.Count(len(result.Projects), "module"),
			text.Count(dependencies, "requirement"), text.List(releases, 2), snapshot.Records, snapshot.AsOf.Format(time.DateOnly))
	}
}
