package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/text"
)

// Fix prints the result of a fix run, and what to do next.
func (t Terminal) Fix(f Fix) {
	t.Textf(Bold, "%s.", f.Headline())
	t.Blank()
	t.changes(f)
	if len(f.Unfixed) > 0 {
		t.Textf(Yellow, "Not fixed")
		for _, group := range GroupUnfixed(f.Unfixed) {
			t.Line("  ", Cell{Bold, group.Package + " " + group.Version}, Cell{Text: fmt.Sprintf("in %s: %s", group.Path, text.List(group.IDs, 4))})
			t.Block("    ", Plain, group.Reason)
		}
		t.Blank()
	}
	t.notChecked(f.NotChecked)
	if len(f.Proof.Steps) > 0 {
		t.Proof(f.Proof, f.Run)
		t.Blank()
	}
	notes := f.remarks()
	for _, note := range notes {
		t.Line("", Cell{Yellow, "Note:"}, Cell{Text: note})
	}
	if len(notes) > 0 {
		t.Blank()
	}
	if slices.ContainsFunc(f.Unfixed, func(u finding.Explained) bool { return fixer.EcosystemOf(u.Finding) == "Go" }) {
		t.Agents(f.Agents, "try to adapt the code to what is not fixed")
	} else {
		t.Agents(f.Agents, "")
	}
	t.nextSteps(f)
}

func (f Fix) remarks() []string {
	notes := slices.Clip(f.Notes)
	for _, r := range f.Repairs {
		if r.Reason == "" {
			notes = append(notes, fmt.Sprintf("for %s a model changed %s, so read that with care; it says: %s", r.Package, cmp.Or(text.List(r.Files, 12), "only versions"), r.Explanation))
		}
	}
	for _, step := range f.Proof.Steps {
		if step.Tests != nil && step.Tests.EndsBadly {
			notes = append(notes, "the test command fails with or without the change and names no failing test, so later tests may never have run; see "+step.Log)
		}
		if step.Status == proof.Passed && step.Tests != nil && len(step.Tests.CutShort) > 0 {
			notes = append(notes, fmt.Sprintf("the tests of %s die midway, with or without the change, so the proof leaves out their later tests; "+
				"see %s, and give them what they need with services or env in caulk.yaml", text.List(step.Tests.CutShort, 3), step.Log))
		}
	}
	if len(f.Introduced) > 0 {
		notes = append(notes, "the change brings in milder findings that have no fix: "+text.List(finding.IDs(f.Introduced), 10))
	}
	if len(f.NotSelected) > 0 {
		notes = append(notes, text.Count(len(f.NotSelected), "other finding")+" remain, left out by --only, --severity or --findings")
	}
	if len(f.Ignored) > 0 {
		notes = append(notes, text.Count(len(f.Ignored), "finding")+" ignored by settings or VEX")
	}
	return notes
}

func (t Terminal) changes(f Fix) {
	if f.Patch == "" {
		return
	}
	const mostFollowing = 12
	var rows [][]Cell
	following := 0
	for _, move := range f.Changes {
		if len(move.Clears) > 0 {
			rows = append(rows, []Cell{{Bold, move.Package}, {Green, Versions(move)}, {Text: move.Path}, {Text: "clears " + text.List(move.Clears, 2)}})
		} else if following++; following <= mostFollowing {
			rows = append(rows, []Cell{{Dim, move.Package}, {Dim, Versions(move)}, {Dim, move.Path}, {Dim, "follows"}})
		}
	}
	t.Table("  ", rows)
	if following > mostFollowing {
		t.Line("  ", Cell{Dim, fmt.Sprintf("%d more follow; the summary lists them", following-mostFollowing)})
	}
	t.Blank()
}

// Proof prints a proof's steps. Their logs lie in the directory run.
func (t Terminal) Proof(p proof.Proof, run string) {
	style := map[proof.Verdict]Style{proof.Proven: Green, proof.Refuted: Red, proof.Incomplete: Yellow}[p.Verdict]
	t.Line("", Cell{Bold, "Proof:"}, Cell{style, string(p.Verdict)}, Cell{Dim, "(" + ProofSetting(p) + ")"})
	var rows [][]Cell
	for _, step := range p.Steps {
		rows = append(rows, []Cell{Mark(step.Status), {Text: step.Title()}, {Dim, Elapsed(step.Duration)}, {Text: step.Headline()}})
	}
	t.Table("  ", rows)
	if step, found := p.Obstacle(); found {
		if _, more, _ := strings.Cut(step.Detail, "\n"); more != "" {
			t.Block("    ", Dim, more)
		}
		if step.Input != "" {
			t.Line("  ", Cell{Text: "Input: " + filepath.Join(run, step.Input)})
		}
		if step.Log != "" {
			t.Line("  ", Cell{Dim, "Log: " + filepath.Join(run, step.Log)})
		}
	}
}

// ProofSetting names the sandbox and the tools of a proof.
func ProofSetting(p proof.Proof) string {
	setting := strings.TrimSuffix(fmt.Sprintf("%s sandbox, %s", p.Inputs.Isolation, p.Inputs.Tools["go"]), ", ")
	for _, tool := range []string{"qemu", "firecracker", "docker", "podman", "buildah"} {
		if version := p.Inputs.Tools[tool]; version != "" {
			setting += ", " + tool + " " + version
		}
	}
	return setting
}

func (t Terminal) nextSteps(f Fix) {
	rows := [][]Cell{Row("Summary", f.Summary)}
	switch {
	case f.Patch != "":
		rows = append(rows, Row("Patch", f.Patch))
	case f.Candidate != "":
		rows = append(rows, Row("Unproven change", f.Candidate))
	}
	if f.Applied {
		rows = append(rows, Row("Applied to", f.Root))
	}
	if f.Branch != "" {
		rows = append(rows, Row("Branch", f.Branch))
	}
	if f.Patch != "" && !f.Applied && f.Branch == "" {
		rows = append(rows, Row("Apply it", text.ShellCommand([]string{"caulk", "resume", f.Run, "--apply"})))
	}
	t.Width = 0 // a path that is cut is of no use
	t.Table("", rows)
}
