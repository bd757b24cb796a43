// Package report renders results: for terminals, pull requests and other tools.
// All text from repositories, advisories and logs is escaped here.
package report

import (
	"fmt"
	"slices"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// Schema is the version of every JSON document that caulk prints.
const Schema = 1

// Fix is the result of a fix run.
type Fix struct {
	// Run is the run directory. Patch, Candidate and Summary lie in it.
	Run       string       `json:"run"`
	Patch     string       `json:"patch,omitempty"`
	Candidate string       `json:"candidate,omitempty"`
	Summary   string       `json:"summary"`
	Root      string       `json:"checkout"`
	Revision  git.Revision `json:"revision,omitzero"`

	Fixed   []finding.Finding   `json:"fixed"`
	Unfixed []finding.Explained `json:"unfixed"`
	// NotSelected were left out by --only or --severity.
	NotSelected []finding.Finding `json:"not_selected"`
	// Introduced are new findings that the change brings: milder, and without a fix.
	Introduced []finding.Finding `json:"introduced"`
	Ignored    []scan.Ignored    `json:"ignored"`
	NotChecked []scan.NotChecked `json:"not_checked"`
	// Incomplete means that the scan missed something it should have checked.
	Incomplete bool `json:"scan_incomplete"`

	Changes []fixer.Move `json:"changes"`
	Files   []string     `json:"files"`
	Notes   []string     `json:"notes"`
	Proof   proof.Proof  `json:"proof"`

	Repairs []Repair       `json:"repairs,omitempty"`
	Agents  *agent.Summary `json:"agents,omitempty"`

	Applied bool   `json:"applied"`
	Branch  string `json:"branch,omitempty"`
}

// Headline says in one line how the run came out.
func (f Fix) Headline() string {
	total := len(f.Fixed) + len(f.Unfixed)
	switch {
	case total == 0 && f.Incomplete:
		return "Nothing was fixed, and not everything could be checked"
	case total == 0:
		return "Nothing to fix"
	case len(f.Unfixed) == 0:
		return fmt.Sprintf("Fixed %s, proven", text.Count(total, "finding"))
	case len(f.Fixed) == 0:
		return fmt.Sprintf("Fixed none of %s", text.Count(total, "finding"))
	}
	return fmt.Sprintf("Fixed %d of %d findings, proven", len(f.Fixed), total)
}

// Title names the change, for a commit or a pull request.
func (f Fix) Title() string {
	var packages []string
	for _, move := range f.Changes {
		name := move.Package
		if move.IsGo() {
			name = "Go"
		}
		if len(move.Clears) > 0 && !slices.Contains(packages, name) {
			packages = append(packages, name)
		}
	}
	what := text.Count(len(f.Fixed), "security finding")
	if len(packages) == 1 {
		return text.Line(fmt.Sprintf("Upgrade %s to fix %s", packages[0], what))
	}
	return fmt.Sprintf("Upgrade %d dependencies to fix %s", len(packages), what)
}

// CommitMessage is the message of the commit that --branch makes.
func (f Fix) CommitMessage() string {
	message := f.Title() + "\n\n"
	for _, move := range f.Changes {
		if len(move.Clears) > 0 {
			message += text.Line(fmt.Sprintf("- %s %s in %s: %s", move.Package, Versions(move), move.Path, text.List(move.Clears, 10))) + "\n"
		}
	}
	return message
}

// Versions says from which to which a move goes.
func Versions(move fixer.Move) string {
	move.From, move.To = text.ShortDigest(move.From), text.ShortDigest(move.To)
	switch {
	case move.From == "":
		return "added at " + move.To
	case move.To == "":
		return move.From + " dropped"
	case move.Major:
		return move.From + " → " + move.To + " (a major step)"
	}
	return move.From + " → " + move.To
}

// UnfixedGroup is the findings in one place that remain for one reason.
type UnfixedGroup struct {
	finding.Explained
	IDs []string
}

// GroupUnfixed keeps the order of their first findings.
func GroupUnfixed(unfixed []finding.Explained) []UnfixedGroup {
	var groups []UnfixedGroup
	position := map[[4]string]int{}
	for _, f := range unfixed {
		f.Package = displayName(f.Package)
		key := [4]string{f.Path, f.Package, f.Version, f.Reason}
		if _, seen := position[key]; !seen {
			position[key], groups = len(groups), append(groups, UnfixedGroup{Explained: f})
		}
		if group := &groups[position[key]]; !slices.Contains(group.IDs, f.ID) {
			group.IDs = append(group.IDs, f.ID)
		}
	}
	return groups
}

// Caveat is what no proof shows.
const Caveat = "A proof shows that these steps passed. It does not show that the new versions are harmless, that untested behaviour is unchanged, or that this is the best fix."
