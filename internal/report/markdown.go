package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// Forges refuse a description above 65,536 characters.
const mostRows = 100

type markdown struct{ bytes.Buffer }

func (m *markdown) paragraphf(format string, args ...any) { fmt.Fprintf(m, format+"\n\n", args...) }

// table takes cells that are escaped already.
func (m *markdown) table(rows [][]string, heading ...string) {
	fmt.Fprintf(m, "| %s |\n%s|\n", strings.Join(heading, " | "), strings.Repeat("|---", len(heading)))
	for _, row := range rows[:min(len(rows), mostRows)] {
		fmt.Fprintf(m, "| %s |\n", strings.Join(row, " | "))
	}
	fmt.Fprintln(m)
	if len(rows) > mostRows {
		m.paragraphf("%d more are in the run's `result.json`.", len(rows)-mostRows)
	}
}

func (m *markdown) findings(findings []finding.Finding) {
	var rows [][]string
	for _, f := range slices.SortedStableFunc(slices.Values(findings), func(a, b finding.Finding) int { return int(b.Severity - a.Severity) }) {
		rows = append(rows, []string{
			text.Markdown(strings.TrimSpace(f.ID + " " + cveOf(f))), f.Severity.String(), text.Code(f.Package + " " + f.Version), text.Markdown(text.Shorten(f.Summary, 120)),
		})
	}
	m.table(rows, "Finding", "Severity", "Package", "Summary")
}

// PendingSummary is a run's summary until it has a result.
func PendingSummary(result scan.Result) []byte {
	var m markdown
	m.paragraphf("# %s, no proven fix yet", text.Count(len(result.Findings), "finding"))
	m.paragraphf("This run has not finished. `caulk status` says how far it is, and `caulk resume` continues it.")
	m.findings(result.Findings)
	return m.Bytes()
}

// Markdown is a fix's summary, fit for a pull request.
func (f Fix) Markdown() []byte {
	var m markdown
	if f.Patch != "" {
		m.paragraphf("# %s", text.Markdown(f.Title()))
		m.paragraphf("%s.", f.Headline())
		m.changes(f)
	} else {
		m.paragraphf("# %s", f.Headline())
	}
	m.remaining(f)
	if len(f.Proof.Steps) > 0 {
		m.proof(f.Proof)
		m.review(f)
	}
	m.agents(f.Agents)
	m.fixed(f)
	return append(bytes.TrimRight(m.Bytes(), "\n"), '\n')
}

func (m *markdown) fixed(f Fix) {
	if len(f.Fixed) > 0 {
		m.paragraphf("<details><summary>The %s fixed</summary>", text.Count(len(f.Fixed), "finding"))
		m.findings(f.Fixed)
		m.paragraphf("</details>")
	}
}

func (m *markdown) changes(f Fix) {
	var rows [][]string
	for _, move := range f.Changes {
		why := "follows from the other changes"
		if len(move.Clears) > 0 {
			why = "clears " + text.List(move.Clears, 5)
		}
		rows = append(rows, []string{text.Code(move.Package), text.Markdown(Versions(move)), text.Code(move.Path), text.Markdown(why)})
	}
	m.table(rows, "Package", "Change", "File", "Why")
}

func (m *markdown) remaining(f Fix) {
	if len(f.Unfixed) > 0 {
		m.paragraphf("## Not fixed")
		groups := GroupUnfixed(f.Unfixed)
		for _, group := range groups[:min(len(groups), mostRows)] {
			reason, output, _ := strings.Cut(group.Reason, "\n")
			m.paragraphf("%s in %s (%s): %s", text.Code(group.Package+" "+group.Version), text.Code(group.Path), text.Markdown(text.List(group.IDs, 8)), text.Markdown(reason))
			if output != "" {
				m.paragraphf("%s", strings.TrimSpace(text.Fenced(output)))
			}
		}
	}
	var items []string
	for _, file := range f.NotChecked {
		items = append(items, fmt.Sprintf("%s was not checked: %s", text.Code(file.Path), text.Markdown(strings.ReplaceAll(file.Reason, "`", "'"))))
	}
	for _, note := range f.remarks() {
		items = append(items, text.Markdown(strings.ReplaceAll(note, "`", "'")))
	}
	if len(items) > 0 {
		m.paragraphf("## Notes\n\n- %s", strings.Join(items[:min(len(items), mostRows)], "\n- "))
	}
}

func (m *markdown) proof(p proof.Proof) {
	m.paragraphf("## Proof: %s", p.Verdict)
	var rows [][]string
	for _, step := range p.Steps {
		rows = append(rows, []string{text.Markdown(step.Title()), string(step.Status), text.Code(text.Shorten(step.Command, 100)), text.Markdown(step.Headline())})
	}
	m.table(rows, "Step", "Result", "Command", "Detail")
	for _, step := range p.Steps {
		if step.Tests != nil && len(step.Tests.AlreadyFailing) > 0 {
			m.paragraphf("Failing before the change too: %s", text.Code(text.List(step.Tests.AlreadyFailing, 10)))
		}
		if step.Tests != nil && len(step.Tests.Flaky) > 0 {
			m.paragraphf("Failed once after the change, then passed in a fresh sandbox: %s", text.Code(text.List(step.Tests.Flaky, 10)))
		}
	}
	inputs := fmt.Sprintf("These steps had no network beyond downloads (%s). Source %s, diff %s", text.Markdown(ProofSetting(p)),
		text.Code(text.ShortDigest(p.Inputs.Source)), text.Code(text.ShortDigest(p.Inputs.Diff)))
	for _, snapshot := range p.Inputs.Advisories {
		inputs += fmt.Sprintf(", %s advisories as of %s", text.Markdown(snapshot.Ecosystem), snapshot.AsOf.Format(time.DateOnly))
	}
	m.paragraphf("%s. `caulk verify` replays them, for whoever has the run.", inputs)
}

func (m *markdown) review(f Fix) {
	var own []string
	for _, name := range f.Files {
		if !strings.Contains("/"+name, "/vendor/") {
			own = append(own, text.Code(name))
		}
	}
	m.paragraphf("## What to review")
	m.paragraphf("%s Read %s, and the release notes of each package that moved.", Caveat, text.List(own, 12))
	if vendored := len(f.Files) - len(own); vendored > 0 {
		m.paragraphf("The change also touches %s under `vendor/`, which the proof compares with what the go command writes.", text.Count(vendored, "file"))
	}
}
