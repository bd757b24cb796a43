package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/text"
)

// AsDraft returns an unproven result as if its candidate had held: what that clears counts as fixed.
func (f Fix) AsDraft() Fix {
	left := []finding.Explained{}
	f.Fixed = slices.Clip(f.Fixed)
	for _, u := range f.Unfixed {
		if slices.ContainsFunc(f.Changes, func(move fixer.Move) bool { return move.Path == u.Path && slices.Contains(move.Clears, u.ID) }) {
			f.Fixed = append(f.Fixed, u.Finding)
		} else {
			left = append(left, u)
		}
	}
	f.Unfixed = left
	return f
}

// PullRequest is the description of a pull request for the change.
func (f Fix) PullRequest() string {
	var m markdown
	if step, stands := f.Proof.Obstacle(); stands || f.Proof.Verdict != proof.Proven {
		m.paragraphf("**This change is not proven, so CI must judge it.** The step %s could not decide: %s", text.Code(step.Title()), text.Markdown(step.Headline()))
	} else {
		m.paragraphf("%s.", f.Headline())
	}
	m.beforeAndAfter(f)
	if called := finding.Select(f.Fixed, isCalled); len(called) > 0 {
		m.paragraphf("Your code calls what is vulnerable in %s.", text.Markdown(text.List(finding.IDs(called), 8)))
		f.Changes = slices.SortedStableFunc(slices.Values(f.Changes), func(a, b fixer.Move) int { return countCleared(b, called) - countCleared(a, called) })
	}
	m.changes(f)
	m.remaining(f)
	m.proof(f.Proof)
	m.review(f)
	m.fixed(f)
	return strings.TrimRight(m.String(), "\n") + "\n"
}

func isCalled(f finding.Finding) bool { return f.Reachability == finding.Called }

func countCleared(move fixer.Move, findings []finding.Finding) int {
	return len(finding.Select(findings, func(f finding.Finding) bool { return slices.Contains(move.Clears, f.ID) }))
}

func (m *markdown) beforeAndAfter(f Fix) {
	stay := slices.Clone(f.NotSelected)
	for _, u := range f.Unfixed {
		stay = append(stay, u.Finding)
	}
	heading, rows := []string{"Findings"}, [][]string{{"before"}, {"after"}}
	for severity := finding.Critical; severity >= finding.Unknown; severity-- {
		heading = append(heading, severity.String())
		for i, findings := range [][]finding.Finding{slices.Concat(stay, f.Fixed), slices.Concat(stay, f.Introduced)} {
			rows[i] = append(rows[i], fmt.Sprint(len(finding.Select(findings, func(f finding.Finding) bool { return f.Severity == severity }))))
		}
	}
	m.table(rows, heading...)
}
