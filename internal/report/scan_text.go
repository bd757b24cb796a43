package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
)

// An old Go, or an old package of a distribution, has a hundred findings and one remedy.
const mostFindingRows = 8

// Scan prints a scan's findings by package, and an image's first by layer. Unless all is
// set, those of Go itself and of a distribution's packages are cut short.
func (t Terminal) Scan(result scan.Result, all bool) {
	for _, layer := range groupByLayer(result.Findings) {
		t.layer(layer[0].Image)
		for _, group := range groupByPlace(layer) {
			t.place(group, all)
			t.Blank()
		}
	}
	t.ignored(result.Ignored)
	t.notChecked(result.NotChecked)
	t.scanTotals(result)
}

func groupByPlace(findings []finding.Finding) [][]finding.Finding {
	return groupBy(findings, func(a, b finding.Finding) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(titleOf(a), titleOf(b)), strings.Compare(a.Version, b.Version))
	})
}

func isGo(f finding.Finding) bool { return f.Ecosystem == "Go" && gomod.IsGo(f.Package) }

func isOS(f finding.Finding) bool { return f.Image != nil && f.Image.Kind.IsOS() }

func titleOf(f finding.Finding) string {
	if isGo(f) {
		return displayName(f.Package)
	}
	return f.Package
}

func groupBy(findings []finding.Finding, compare func(a, b finding.Finding) int) [][]finding.Finding {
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
	case f.Image != nil:
		return originInImage(f)
	case isGo(f):
		return ""
	case len(f.Via) == 2:
		return "a direct dependency"
	case len(f.Via) > 2:
		return "through " + strings.Join(f.Via[1:len(f.Via)-1], " → ")
	}
	if f.Ecosystem == "Go" && f.Line > 0 { // go.mod marks it so, where other files may just not tell
		return "an indirect dependency"
	}
	return ""
}

func (t Terminal) place(findings []finding.Finding, all bool) {
	first := findings[0]
	remarks := []string{origin(first), first.Note}
	if first.Dev {
		remarks = append(remarks, "for development only")
	}
	remark := strings.Join(slices.DeleteFunc(remarks, func(s string) bool { return s == "" }), "; ")
	if remark != "" {
		remark = "(" + remark + ")"
	}
	where := "in " + location(first)
	if isOS(first) {
		where = "of " + strings.Replace(first.Ecosystem, ":", " ", 1)
	}
	t.Line("", Cell{Bold, titleOf(first) + " " + first.Version}, Cell{Plain, where}, Cell{Dim, remark})
	urgency := func(f finding.Finding) int {
		return slices.Index([]finding.Reachability{finding.ReachUnknown, finding.Called}, f.Reachability)
	}
	slices.SortStableFunc(findings, func(a, b finding.Finding) int {
		return cmp.Or(urgency(b)-urgency(a), cmp.Compare(b.Severity, a.Severity), strings.Compare(b.ID, a.ID))
	})
	hidden := 0
	if (isGo(first) || isOS(first)) && !all && len(findings) > mostFindingRows+1 {
		findings, hidden = findings[:mostFindingRows], len(findings)-mostFindingRows
	}
	reachTitle := ""
	if first.Reachability != "" {
		reachTitle = "REACH"
	}
	cveTitle := ""
	if slices.ContainsFunc(findings, func(f finding.Finding) bool { return cveOf(f) != "" }) {
		cveTitle = "CVE"
	}
	rows := [][]Cell{Heading("ID", cveTitle, "SEVERITY", "FIXED IN", reachTitle, "SUMMARY")}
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
	traced := finding.Select(findings, func(f finding.Finding) bool { return len(f.Trace) > 0 })
	for _, group := range groupBy(traced, func(a, b finding.Finding) int { return slices.Compare(a.Trace, b.Trace) }) {
		trace := group[0].Trace
		if len(trace) > 4 {
			trace = []string{trace[0], trace[1], "…", trace[len(trace)-1]}
		}
		t.Line("  ", Cell{Dim, text.List(finding.IDs(group), 2) + ": " + strings.Join(trace, " → ")})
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
