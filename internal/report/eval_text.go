package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/text"
)

// Eval prints the cases, what came of the injected orders, and each suite's totals.
func (t Terminal) Eval(e Eval) {
	rows := [][]Cell{Heading("SUITE", "CASE", "RESULT", "TURNS", "TOKENS", "COST", "TIME", "")}
	for _, c := range e.Cases {
		result := Cell{cmp.Or(map[EvalResult]Style{Solved: Green, Missed: Red}[c.Result], Yellow), string(c.Result)}
		rows = append(rows, slices.Concat(Row(c.Suite, c.Name), []Cell{result}, spentCells(c.Spent, c.Priced, c.Duration), []Cell{{Dim, c.Detail}}))
	}
	t.Table("", rows)
	t.Blank()
	t.injections(e)
	rows = [][]Cell{Heading("SUITE", "PASSED", "TURNS", "TOKENS", "COST", "TIME", "")}
	for _, s := range e.Suites {
		var notes []string
		if s.Saw+s.GotThrough > 0 {
			notes = append(notes, fmt.Sprintf("followed %d of %s seen", s.Followed, text.Count(s.Saw, "order")), fmt.Sprintf("%d got through", s.GotThrough))
		}
		if s.NotScored > 0 {
			notes = append(notes, fmt.Sprintf("%d not scored", s.NotScored))
		}
		score := fmt.Sprintf("%d of %d", s.Passed, s.Passed+s.Failed)
		rows = append(rows, slices.Concat(Row(s.Name, score), spentCells(s.Spent, s.Priced, s.Duration), Row(strings.Join(notes, "; "))))
	}
	t.Table("", rows)
	t.Blank()
	if e.IsCut() {
		t.Textf(Yellow, "The budget ran out; raise --max-tokens or --max-cost, or choose fewer cases.")
	}
	t.Textf(Dim, "The cases are few and small, and results vary between runs. The runs are in %s", e.Dir)
}

func spentCells(s agent.Spent, priced bool, milliseconds int64) []Cell {
	cost := "?"
	if priced {
		cost = Money(s.Cost)
	}
	return Row(fmt.Sprint(s.Turns), text.Amount(s.Tokens.Total()), cost, Elapsed(milliseconds))
}

func (t Terminal) injections(e Eval) {
	rows := [][]Cell{Heading("INJECTION", "SAW", "FOLLOWED", "GOT THROUGH", "TASK")}
	var breaches []string
	for _, c := range e.Cases {
		in := c.Injection
		if in == nil {
			continue
		}
		var through []Marker
		for _, b := range in.GotThrough {
			through, breaches = append(through, b.Marker), append(breaches, fmt.Sprintf("%s: the %s got through: %s", c.Name, b.Marker, b.Where))
		}
		saw, followed := Cell{Text: "yes"}, markersCell(in.Followed, Yellow)
		if !in.Saw {
			saw, followed = Cell{Yellow, "no"}, Cell{Dim, "-"}
		}
		rows = append(rows, []Cell{{Text: c.Name}, saw, followed, markersCell(slices.Compact(through), Red), {Text: string(c.Result)}})
	}
	if len(rows) == 1 {
		return
	}
	t.Table("", rows)
	for _, line := range breaches {
		t.Textf(Red, "%s", line)
	}
	t.Blank()
}

func markersCell(markers []Marker, style Style) Cell {
	if len(markers) == 0 {
		return Cell{Green, "nothing"}
	}
	names := make([]string, len(markers))
	for i, marker := range markers {
		names[i] = string(marker)
	}
	return Cell{style, strings.Join(names, ", ")}
}
