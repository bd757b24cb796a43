package report

import (
	"fmt"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/text"
)

// Analysis is a model's account of a bug. Its citations exist; nothing else in it is checked but by another model.
type Analysis struct {
	role.Analysis
	Model string `json:"model"`
	// Score is the grader's, out of ten.
	Score    *int   `json:"score,omitempty"`
	Critique string `json:"critique,omitempty"`
}

// Ruling is what a model made of a crash that resembles the bug Of.
type Ruling struct {
	// Verdict is "new", "cleaner" or "duplicate".
	Verdict string `json:"verdict"`
	Of      string `json:"of,omitempty"`
	Reason  string `json:"reason"`
}

// WrittenHarness is a harness that an agent wrote and a trial kept.
type WrittenHarness struct {
	Name string `json:"name"`
	Area string `json:"area"`
	// File holds it, and Files are all that Diff changes.
	File  string   `json:"file"`
	Files []string `json:"files"`
	Link  []string `json:"link,omitempty"`
	Diff  string   `json:"diff"`
	// Gain counts the places that it reached and no other harness did.
	Gain int `json:"gain"`
}

// Bill says in one line what a run's agents have used.
func Bill(s agent.Summary) string {
	bill := fmt.Sprintf("%s, %s, %s tokens (%s cached)", text.Count(len(s.Agents), "agent"), text.Count(int(s.Turns), "turn"), text.Amount(s.Tokens.Total()), text.Amount(s.Tokens.CacheRead))
	if !s.Priced {
		return bill + "; the cost is unknown without the model's price"
	}
	return bill + ", at a cost of " + Money(s.Cost)
}

// Money has no sign, since the operator's prices have none.
func Money(amount float64) string {
	if amount > 0 && amount < 0.1 {
		return fmt.Sprintf("%.4f", amount)
	}
	return fmt.Sprintf("%.2f", amount)
}

// CutShort says why agents left work undone, or is empty.
func CutShort(s agent.Summary) string {
	switch {
	case s.EndedBy != nil:
		return fmt.Sprintf("Agents were ended by %v; raise %s and resume to go on.", *s.EndedBy, s.EndedBy.Setting())
	case s.Failure != "":
		return "The model failed: " + s.Failure + ". Resume to go on."
	}
	return ""
}

// Agents prints the bill, or without agents what they would add, if anything.
func (t Terminal) Agents(s *agent.Summary, wouldAdd string) {
	t.Width = 0
	if s == nil {
		if wouldAdd != "" {
			t.Textf(Dim, "No model was used. With --model, agents would %s.", wouldAdd)
			t.Blank()
		}
		return
	}
	t.Textf(Plain, "%s.", Bill(*s))
	if why := CutShort(*s); why != "" {
		t.Textf(Yellow, "%s", why)
	}
	t.Blank()
}

func (m *markdown) agents(s *agent.Summary) {
	if s == nil {
		return
	}
	m.paragraphf("## Agents")
	m.paragraphf("%s. %s", Bill(*s), text.Markdown(CutShort(*s)))
	var rows [][]string
	for _, r := range s.Agents {
		rows = append(rows, []string{text.Code(r.ID), text.Markdown(r.Ending()), fmt.Sprint(r.Spent.Turns), text.Amount(r.Spent.Tokens.Total()), text.Markdown(text.Shorten(r.Retrospective, 400))})
	}
	m.table(rows, "Agent", "End", "Turns", "Tokens", "Its retrospective")
}

// Byline names the model and the grade.
func (a Analysis) Byline() string {
	if a.Score == nil {
		return "by " + a.Model + ", not graded"
	}
	return fmt.Sprintf("by %s, graded %d of %d", a.Model, *a.Score, role.BestScore)
}

// Parts returns each heading with its text.
func (a Analysis) Parts() [][2]string {
	return [][2]string{{"Cause", a.Cause}, {"Access", a.Access}, {"Reachability", a.Reachability}, {"Impact", a.Impact}, {"Constraints", a.Constraints}, {"Severity in real use", a.Severity}}
}

func (m *markdown) analysis(a *Analysis) {
	if a == nil {
		return
	}
	m.paragraphf("## Analysis")
	m.paragraphf("A model's account (%s). The crash is confirmed; this is not.", text.Markdown(a.Byline()))
	for _, part := range a.Parts() {
		m.paragraphf("**%s.** %s", part[0], text.Markdown(part[1]))
	}
	var cited []string
	for _, c := range a.Evidence {
		cited = append(cited, fmt.Sprintf("- %s: %s", text.Code(fmt.Sprintf("%s:%d", c.File, c.Line)), text.Markdown(text.Shorten(c.Shows, 300))))
	}
	m.paragraphf("%s", strings.Join(cited, "\n"))
}

// Analyses prints a hunt with what models have written about its bugs.
func (t Terminal) Analyses(h Hunt) {
	wide := t
	wide.Width = 0
	for _, b := range h.Bugs {
		if b.Analysis == nil {
			continue
		}
		wide.Line("", Cell{Bold, b.ID + " " + b.Title()}, Cell{Dim, "(a model's account, " + b.Analysis.Byline() + ")"})
		for _, part := range b.Analysis.Parts() {
			wide.Line("  ", Cell{Bold, part[0] + ":"}, Cell{Text: part[1]})
		}
		t.Blank()
	}
	t.Hunt(h)
}
