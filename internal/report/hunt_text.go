package report

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/threat"
)

func crashRow(id string, c crash.Crash, notes ...string) []Cell {
	if c.Fault == crash.HarnessFault {
		notes = append(notes, "the harness's fault")
	}
	return []Cell{
		{Bold, id}, severityCell(finding.Finding{Severity: c.Severity}), {Text: c.Kind}, {Text: text.Shorten(crash.ShortName(c.Function), 60)},
		{Dim, c.Site().Place()}, {Text: strings.Join(notes, "; ")},
	}
}

// Notes are what there is to say about a bug besides its crash.
func (b Bug) Notes() []string {
	var notes []string
	if b.IsFlaky() {
		notes = append(notes, fmt.Sprintf("crashed %d of %d times", b.Crashed, b.Tries))
	}
	if b.Kind == crash.KindTimeout {
		notes = append(notes, "the loop may be in a caller; hangs slow a hunt, so fix this first")
	}
	if b.Known != "" {
		notes = append(notes, "known: "+b.Known)
	}
	if b.Behind != "" {
		notes = append(notes, "reached only with another bug patched")
	}
	for _, note := range [][2]string{{b.FoundBy, "found by "}, {b.DuplicateOf, "a model takes it for "}, {b.SplitFrom, "a model tells it from "}} {
		if note[0] != "" {
			notes = append(notes, note[1]+note[0])
		}
	}
	if b.HarnessByModel {
		notes = append(notes, "a model wrote its harness")
	}
	if b.Patch != "" {
		notes = append(notes, "has a proven patch")
	}
	if b.Introduced != nil {
		notes = append(notes, map[bool]string{true: "new in this change", false: "there before this change"}[*b.Introduced])
	}
	if b.Origin != nil {
		notes = append(notes, b.Origin.Detail)
	}
	if b.Upstream != nil {
		notes = append(notes, b.Upstream.Detail)
	}
	return notes
}

// Bugs prints bugs under a heading, if there are any.
func (t Terminal) Bugs(heading string, bugs []Bug) {
	if len(bugs) == 0 {
		return
	}
	if heading != "" {
		t.Textf(Yellow, "%s", heading)
	}
	var rows [][]Cell
	for _, b := range bugs {
		rows = append(rows, crashRow(b.ID, b.Crash, b.Notes()...))
	}
	t.Width = 0
	t.Table("  ", rows)
	t.Blank()
}

// Suspects prints the first of them, if there are any.
func (t Terminal) Suspects(suspects []threat.Suspect) {
	const most = 20
	if len(suspects) == 0 {
		return
	}
	t.Textf(Yellow, "Suspected from reading")
	var rows [][]Cell
	for _, s := range suspects[:min(len(suspects), most)] {
		rows = append(rows, []Cell{{Bold, string(s.Status)}, {Text: s.Severity.String()}, {Dim, s.Place()}, {Text: text.Shorten(s.Title, 80)}, {Bold, s.Bug}})
	}
	t.Width = 0
	if t.Table("  ", rows); len(suspects) > most {
		t.Textf(Dim, "  and %d more, which --format json lists", len(suspects)-most)
	}
	t.Blank()
}

// Hunt prints a hunt's bugs and harnesses, and what to do next.
func (t Terminal) Hunt(h Hunt) {
	t.Textf(Bold, "%s.", h.Headline())
	t.Blank()
	t.Bugs("", h.Bugs)
	t.Bugs("Duplicates", h.Duplicates)
	t.Bugs("Known", h.Known)
	t.Bugs("Flaky", h.Flaky)
	t.Suspects(h.Suspects)
	rows := [][]Cell{Heading("HARNESS", "TIME", "EXECUTIONS", "COVERAGE", "CORPUS", "")}
	for _, harness := range h.Harnesses {
		problem, _, _ := strings.Cut(harness.Problem, "\n")
		rows = append(rows, append(Row(harness.Name, Elapsed(harness.Fuzzed), text.Amount(harness.Executions), fmt.Sprint(harness.Coverage), fmt.Sprint(harness.Corpus)), Cell{Yellow, problem}))
	}
	if len(rows) > 1 {
		t.Table("  ", rows)
		t.Blank()
	}
	for _, reason := range h.NotBuilt {
		t.Block("", Yellow, "Not built: "+reason)
	}
	t.Agents(h.Agents, "write harnesses and seeds, look for deeper bugs, and explain and patch each")
	rows = [][]Cell{Row("Run", h.Run)}
	if len(h.Bugs) > 0 {
		first := h.Bugs[0]
		rows = [][]Cell{
			Row("Reports", filepath.Join(h.Run, "bugs", "*", "report.md")), Row("Reproduce one", first.Command),
			Row("Prove a fix", text.ShellCommand([]string{"caulk", "verify", h.Run, "--bug", first.ID, "--diff", "FILE"})),
		}
	}
	if len(h.Bugs) > 0 && h.Agents != nil {
		rows = append(rows, Row("Have them fixed", text.ShellCommand([]string{"caulk", "patch", h.Run})))
	}
	if h.Focus != "" {
		rows = append(rows, Row("Focus areas", h.Focus))
	}
	for _, written := range h.Written {
		rows = append(rows, Row("New harness", written.Diff))
	}
	t.Width = 0 // a path that is cut is of no use
	t.Table("", rows)
}

// Triage prints the bugs that logs show.
func (t Terminal) Triage(result Triage) {
	t.Textf(Bold, "%s in %s.", text.Count(len(result.Bugs), "bug"), text.Count(result.Logs, "log"))
	var rows [][]Cell
	for _, b := range result.Bugs {
		rows = append(rows, crashRow(b.ID, b.Crash, text.List(b.Reports, 2)))
	}
	if len(rows) > 0 {
		t.Blank()
		t.Table("  ", rows)
	}
	if len(result.Clean)+len(result.MachineFaults)+len(result.Unread) > 0 {
		t.Blank()
	}
	if len(result.Clean) > 0 {
		t.Textf(Dim, "No crash in %s", text.List(result.Clean, 3))
	}
	const most = 10
	for _, remark := range result.MachineFaults[:min(len(result.MachineFaults), most)] {
		t.Line("", Cell{Yellow, "The machine's fault, not a bug:"}, Cell{Text: remark.Path + ": " + remark.Reason})
	}
	for _, remark := range result.Unread[:min(len(result.Unread), most)] {
		t.Line("", Cell{Yellow, "Not read:"}, Cell{Text: remark.Reason})
	}
}
