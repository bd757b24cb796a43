package report

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	mostAnomaliesShown = 10
	responseHeading    = "Suggested response, of which caulk carries out nothing"
)

// Logs prints incidents, or without any the anomalies, and ends with what people could do.
func (t Terminal) Logs(l Logs) {
	t.Width = 0
	t.Textf(Bold, "%s.", l.Headline())
	t.Blank()
	for _, i := range l.Incidents {
		t.Incident(i)
	}
	for _, list := range []struct {
		heading   string
		incidents []Incident
	}{{"Attempts that came to nothing, by their finder's word", l.Attempts}, {"Ruled out, by their finder's word", l.RuledOut}, {"Rejected claims", l.Rejected}} {
		var rows [][]Cell
		for _, i := range list.incidents {
			rows = append(rows, []Cell{{Text: text.List(i.Clients, 2)}, {Text: text.Shorten(i.Title, 70)}, {Dim, text.Shorten(i.Reason, 110)}})
		}
		t.titled(list.heading, rows)
	}
	var rows [][]Cell
	for _, a := range l.Anomalies[:min(len(l.Anomalies), mostAnomaliesShown/(1+min(len(l.Incidents), 1)))] {
		rows = append(rows, []Cell{{Bold, fmt.Sprintf("%4.1f", a.Score)}, {Text: cmp.Or(a.Client, "everybody")}, {Text: text.Shorten(a.Route, 40)}, {Dim, Span(a.First, a.Last)}, {Text: a.Reasons[0]}})
	}
	t.titled("Anomalies, which are leads and no findings (UTC)", rows)
	rows = nil
	for _, u := range l.UnreadLines(3) {
		rows = append(rows, []Cell{{Text: u[0]}, {Text: u[1]}, {Dim, text.Shorten(u[2], 60)}})
	}
	t.titled(text.Count(l.Unread, "line")+" could not be read", rows)
	for _, gap := range l.Gaps() {
		t.Textf(Yellow, "%s.", gap)
		t.Blank()
	}
	t.Agents(l.Agents, "follow these leads into the source, and replay what worked")
	rows = [][]Cell{Row("Report", filepath.Join(l.Run, "summary.md")), Row("Look closer", text.ShellCommand([]string{"caulk", "logs", "query", l.Run, "SQL"}))}
	if len(l.Confirmed()) > 0 {
		rows = append(rows, Row("Have it fixed", text.ShellCommand([]string{"caulk", "patch", l.Run})))
	}
	t.Table("", rows)
	for n, step := range l.Steps() {
		if n == 0 {
			t.Blank()
			t.Textf(Bold, "%s", responseHeading)
		}
		t.Textf(Plain, "  %d. %s", n+1, step)
	}
}

func (t Terminal) titled(heading string, rows [][]Cell) {
	if len(rows) > 0 {
		t.Textf(Yellow, "%s", heading)
		t.Table("  ", rows)
		t.Blank()
	}
}

// Incident prints one in short.
func (t Terminal) Incident(i Incident) {
	t.Width = 0
	t.Line("", Cell{Bold, i.ID}, Cell{map[bool]Style{true: Red, false: Yellow}[i.Status == Confirmed], i.Status}, Cell{Bold, i.Title})
	rows := [][]Cell{Row("Clients", text.List(i.Clients, 5))}
	if i.Fault != nil {
		rows = append(rows, Row("Through", i.Route+", at "+i.Fault.Place()))
	}
	if i.Severity != finding.Unknown {
		rows = append(rows, []Cell{{Text: "Severity"}, severityCell(finding.Finding{Severity: i.Severity})})
	}
	for _, trial := range i.Replays {
		rows = append(rows, Row("Replay", Shown(trial)))
	}
	for _, more := range [][2]string{{"Why", i.Reason}, {"Patch", i.Patch}} {
		if more[1] != "" {
			rows = append(rows, Row(more[0], more[1]))
		}
	}
	t.Table("  ", rows)
	t.Blank()
}

func (m *markdown) incident(i Incident) {
	m.paragraphf("## %s (%s)", text.Markdown(i.Title), i.Status)
	m.paragraphf("Incident %s, by %s. Its finder's account: %s", i.ID, text.Markdown(text.List(i.Clients, 10)), text.Markdown(i.Account))
	if i.Reason != "" {
		m.paragraphf("It is %s: %s.", i.Status, text.Markdown(i.Reason))
	}
	if i.Reached != "" {
		m.paragraphf("**What was reached,** by that account: %s", text.Markdown(i.Reached))
	}
	for _, trial := range i.Replays {
		m.paragraphf("**Replay.** %s", text.Markdown(Shown(trial)))
	}
	for _, a := range i.Activity {
		m.paragraphf("%s", text.Markdown(Done(a, i.Route)))
	}
	var rows [][]string
	for _, e := range i.Timeline {
		rows = append(rows, []string{e.Time.Format("2006-01-02 15:04:05"), text.Markdown(e.Shows), text.Code(e.Ref()), text.Code(text.Shorten(e.Text, 300))})
	}
	if len(rows) > 0 {
		m.table(rows, "UTC", "Shows", "Line", "Text")
	}
	if i.Fault != nil {
		m.paragraphf("The faulty code, at %s:", text.Code(i.Fault.Place()))
		m.paragraphf("%s", strings.TrimSpace(text.Fenced(i.Fault.numbered())))
	}
}

// Document is the whole report in Markdown.
func (l Logs) Document() []byte {
	var m markdown
	m.paragraphf("# %s", text.Markdown(l.Headline()))
	m.paragraphf("A replay shows that the code has the flaw, and that the logged request uses it. What that request got in production is inferred from the logs.")
	for _, list := range [][]Incident{l.Incidents, l.Attempts, l.RuledOut} {
		for _, i := range list {
			m.incident(i)
		}
	}
	section := func(title string, rows [][]string, heading ...string) {
		if len(rows) > 0 {
			m.paragraphf("## %s", title)
			m.table(rows, heading...)
		}
	}
	var rejected, anomalies, unread [][]string
	for _, i := range l.Rejected {
		rejected = append(rejected, []string{text.Markdown(i.Title), text.Markdown(i.Reason)})
	}
	for _, a := range l.Anomalies[:min(len(l.Anomalies), 3*mostAnomaliesShown)] {
		var refs []string
		for _, line := range a.Lines {
			refs = append(refs, text.Code(line.Ref()))
		}
		anomalies = append(anomalies, []string{fmt.Sprint(a.Score), text.Markdown(a.Client + " " + a.User), text.Code(cmp.Or(a.Route, "all")), Span(a.First, a.Last), text.Markdown(strings.Join(a.Reasons, "; ")), text.List(refs, 3)})
	}
	for _, u := range l.UnreadLines(20) {
		unread = append(unread, []string{text.Code(u[0]), u[1], text.Code(u[2])})
	}
	section("Rejected claims", rejected, "Claim", "Why")
	section("Anomalies, which are leads and no findings", anomalies, "Score", "Client", "Route", "UTC", "Why", "Lines")
	section(text.Count(l.Unread, "line")+" could not be read", unread, "Line", "Why", "Text")
	for _, gap := range l.Gaps() {
		m.paragraphf("%s.", text.Markdown(gap))
	}
	m.agents(l.Agents)
	for n, step := range l.Steps() {
		if n == 0 {
			m.paragraphf("## %s", responseHeading)
		}
		fmt.Fprintf(&m, "%d. %s\n", n+1, text.Markdown(step))
	}
	return m.Bytes()
}

// SARIF writes the confirmed incidents. Paths start at the root of the repository.
func (l Logs) SARIF(w io.Writer, version string) error {
	run := sarifRun(version)
	for _, i := range l.Confirmed() {
		rule := i.Replays[0].Effect
		run.AddRule(rule).WithDescription("a logged request that " + rule).WithProperties(sarif.NewPropertyBag().AddTag("security"))
		result := run.CreateResultForRule(rule).WithLevel(sarifLevel(i.Severity)).WithMessage(sarifMessage(i.Title + ". " + Shown(i.Replays[0])))
		result.PartialFingerprints = map[string]string{"caulk/v1": i.ID}
		result.AddLocation(sarifLocation(i.Fault.File, i.Fault.Line))
	}
	return writeSARIF(w, run)
}
