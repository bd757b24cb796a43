package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/text"
)

// Patch is what came of an agent's work on one bug.
type Patch struct {
	Bug   string `json:"bug"`
	Title string `json:"title"`
	// Diff is the proven change with its regression test. An unproven one is only a Candidate.
	Diff      string      `json:"diff"`
	Digest    string      `json:"digest,omitempty"`
	Candidate string      `json:"candidate,omitempty"`
	Proof     proof.Proof `json:"proof"`
	Rounds    int         `json:"rounds"`
	// Reason says why there is no Diff.
	Reason string `json:"reason,omitempty"`
	// Explanation is the patcher's own, and Review another model's advice.
	Explanation string   `json:"explanation,omitempty"`
	Review      []string `json:"review"`
	// Summary is all this in Markdown.
	Summary string `json:"summary"`
	Applied bool   `json:"applied"`
}

// Patches is the result of `caulk patch`.
type Patches struct {
	Run          string         `json:"run"`
	Patches      []Patch        `json:"patches"`
	Agents       *agent.Summary `json:"agents,omitempty"`
	ModelFailure string         `json:"model_failure,omitempty"`
}

// Proven counts the bugs that have a proven patch.
func (p Patches) Proven() int {
	return len(slices.DeleteFunc(slices.Clone(p.Patches), func(p Patch) bool { return p.Diff == "" }))
}

// Headline is the result in one line.
func (p Patches) Headline() string {
	if len(p.Patches) == 0 {
		return "No bug to patch"
	}
	return fmt.Sprintf("Patched %d of %s, proven", p.Proven(), text.Count(len(p.Patches), "bug"))
}

// Patches prints each patch with its proof, and how to apply it.
func (t Terminal) Patches(result Patches) {
	t.Textf(Bold, "%s.", result.Headline())
	wide := t
	wide.Width = 0
	for _, p := range result.Patches {
		t.Blank()
		t.Textf(Bold, "%s %s", p.Bug, p.Title)
		if len(p.Proof.Steps) > 0 {
			t.Proof(p.Proof, result.Run)
		}
		var rows [][]Cell
		add := func(heading, value string) {
			if value != "" {
				rows = append(rows, Row(heading, value))
			}
		}
		add("Not patched", p.Reason)
		add("The model says", text.Shorten(p.Explanation, 400))
		for _, remark := range p.Review {
			add("Advice", remark)
		}
		add("Unproven change", p.Candidate)
		if add("Patch", p.Diff); p.Applied {
			add("Applied", "to the working tree")
		} else if p.Diff != "" {
			add("Apply it", text.ShellCommand([]string{"caulk", "patch", result.Run, "--bug", p.Bug, "--apply"}))
		}
		wide.Table("  ", rows)
	}
	t.Blank()
	if t.Agents(result.Agents, ""); result.Proven() > 0 {
		t.Textf(Dim, "A model wrote this. %s", CaveatOf(result.Patches[slices.IndexFunc(result.Patches, func(p Patch) bool { return p.Diff != "" })].Proof))
	}
}

// Document is a patch's summary, fit for a pull request once the bug may be told.
func (p Patch) Document() []byte {
	var m markdown
	m.paragraphf("# Fix %s", text.Markdown(p.Title))
	if p.Reason != "" {
		m.paragraphf("There is no proven patch: %s.", text.Markdown(p.Reason))
	}
	if p.Explanation != "" {
		m.paragraphf("A model wrote the change, and says: %s", text.Markdown(p.Explanation))
	}
	if len(p.Proof.Steps) > 0 {
		m.proof(p.Proof)
	}
	if p.Proof.Verdict != proof.Proven {
		return m.Bytes()
	}
	m.paragraphf("## What to review")
	m.paragraphf("%s", CaveatOf(p.Proof))
	var remarks []string
	for _, remark := range p.Review {
		remarks = append(remarks, "- "+text.Markdown(remark))
	}
	if len(remarks) > 0 {
		m.paragraphf("A second model's remarks on style, which are advice only:\n\n%s", strings.Join(remarks, "\n"))
	}
	return m.Bytes()
}

// Repair is what came of an agent's work on a dependency that no upgrade alone could fix.
type Repair struct {
	Package string `json:"package"`
	Path    string `json:"path"`
	Agent   string `json:"agent"`
	// Files are the code that it changed, if that is proven. Otherwise Reason says why not.
	Files       []string `json:"files,omitempty"`
	Explanation string   `json:"explanation,omitempty"`
	Reason      string   `json:"reason,omitempty"`
}

// ByModel reports whether a model wrote part of the patch.
func (f Fix) ByModel() bool {
	return slices.ContainsFunc(f.Repairs, func(r Repair) bool { return r.Reason == "" })
}
