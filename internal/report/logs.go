package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/replay"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// The statuses of an incident, besides the hunter's own outcomes attempted and ruled-out.
const (
	// Confirmed means that a replay showed its effect, and Unconfirmed that there was no application to replay on.
	Confirmed   = "confirmed"
	Unconfirmed = "unconfirmed"
	Rejected    = "rejected"
)

const replayCaveat = "The proof does not show that the patch is harmless, or that it stops requests unlike those that were logged. It undoes nothing that has happened."

// Incident is what somebody makes of some lines of the logs. Its Account, Reached and each Shows are their words, which nothing checks.
type Incident struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Title  string `json:"title"`
	// Reason is why it was rejected, or could not be replayed.
	Reason   string           `json:"reason,omitempty"`
	Severity finding.Severity `json:"severity"`
	Clients  []string         `json:"clients"`
	Route    string           `json:"route,omitempty"`
	Timeline []Evidence       `json:"timeline"`
	Account  string           `json:"account"`
	Reached  string           `json:"reached,omitempty"`
	// Fault is the code around the faulty line, from the root of the repository.
	Fault *Snippet `json:"source,omitempty"`
	// Replays are those that confirm it, the gravest first.
	Replays []replay.Trial `json:"replays,omitempty"`
	// Activity is all that its clients did, by the index.
	Activity []logs.Activity `json:"activity,omitempty"`
	// Response are steps for people. caulk carries none out.
	Response []string  `json:"response,omitempty"`
	FoundBy  []string  `json:"claimed_by"`
	Found    time.Time `json:"found"`
	Patch    string    `json:"patch,omitempty"`
}

// Evidence is a line that exists.
type Evidence struct {
	logs.Line
	Shows string `json:"shows"`
}

// Logs is what a hunt in logs has found so far.
type Logs struct {
	Run   string      `json:"run"`
	Files []logs.File `json:"files"`
	// Lines were read, and Unread could not be.
	Lines     int            `json:"lines"`
	Unread    int            `json:"unread_lines"`
	Anomalies []logs.Anomaly `json:"anomalies"`
	// Incidents are said to have worked. Rejected ones were too, or cited what is not there, and accuse nobody.
	Incidents []Incident `json:"incidents"`
	Attempts  []Incident `json:"attempts"`
	RuledOut  []Incident `json:"ruled_out"`
	Rejected  []Incident `json:"rejected"`

	Isolation     sandbox.Level  `json:"isolation"`
	WeakIsolation bool           `json:"dangerously_weak_isolation,omitempty"`
	Agents        *agent.Summary `json:"agents,omitempty"`
	ModelFailure  string         `json:"model_failure,omitempty"`
}

// Confirmed returns the incidents that a replay has shown.
func (l Logs) Confirmed() []Incident {
	return slices.DeleteFunc(slices.Clone(l.Incidents), func(i Incident) bool { return i.Status != Confirmed })
}

// Headline is the result in one line.
func (l Logs) Headline() string {
	confirmed, within := len(l.Confirmed()), " in "+text.Amount(int64(l.Lines))+" lines"
	if l.Agents == nil && len(l.Incidents)+len(l.Attempts)+len(l.RuledOut)+len(l.Rejected) == 0 {
		return strings.Replace(text.Count(len(l.Anomalies), "anomaly"), "ys", "ies", 1) + within
	}
	parts := []string{text.Count(confirmed, "confirmed incident")}
	if confirmed == 0 {
		parts[0] = "No confirmed incident"
	}
	for _, more := range []struct {
		n    int
		what string
	}{{len(l.Incidents) - confirmed, Unconfirmed}, {len(l.Attempts), "attempted"}, {len(l.RuledOut), "ruled out"}, {len(l.Rejected), Rejected}} {
		if more.n > 0 {
			parts = append(parts, fmt.Sprint(more.n, " ", more.what))
		}
	}
	return strings.Join(parts, ", ") + "," + within
}

// Steps are the responses to all incidents, each once.
func (l Logs) Steps() (steps []string) {
	for _, i := range l.Incidents {
		for _, step := range i.Response {
			if !slices.Contains(steps, step) {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// Gaps say what of the logs is missing or may be misplaced in time.
func (l Logs) Gaps() (gaps []string) {
	var zoneless []string
	if len(l.Files) > 0 && !slices.ContainsFunc(l.Files, func(f logs.File) bool { return f.Requests > 0 }) {
		gaps = append(gaps, "No line was read as a request, so no client could be judged; add the access logs, in the common, combined or JSON format")
	}
	for _, f := range l.Files {
		if f.Problem != "" {
			gaps = append(gaps, fmt.Sprintf("%s was not read to its end: %s", f.Name, f.Problem))
		}
		if f.WithoutZone > 0 && f.Zone == "UTC" {
			zoneless = append(zoneless, f.Name)
		}
	}
	if len(zoneless) > 0 {
		gaps = append(gaps, "Times in "+text.List(zoneless, 3)+" name no zone, and were taken as UTC; --timezone names another")
	}
	return gaps
}

// UnreadLines returns the first examples, each as its place, its reason and its text.
func (l Logs) UnreadLines(most int) (rows [][3]string) {
	for _, f := range l.Files {
		for _, u := range f.Examples {
			rows = append(rows, [3]string{fmt.Sprint(f.Name, ":", u.Line), u.Reason, u.Text})
		}
	}
	return rows[:min(len(rows), most)]
}

// Span gives a stretch of time in UTC, as briefly as it can.
func Span(first, last time.Time) string {
	from, to := first.UTC().Format("Jan 2 15:04"), last.UTC().Format("Jan 2 15:04")
	if from == to {
		return from
	}
	return from + " to " + strings.TrimPrefix(to, first.UTC().Format("Jan 2 "))
}

// Shown says what a replay showed.
func Shown(t replay.Trial) string {
	shown := fmt.Sprintf("On a fresh copy, %s %s: %s. The control, %s, does not (status %d).", text.Shorten(t.Last().String(), 200),
		map[string]string{"discloses": "discloses", "reflects": "is answered with its own markup", "breaks": "makes the server fail"}[t.Effect], t.Seen, text.Shorten(t.Control.String(), 200), t.ControlStatus)
	if t.Effect == "discloses" && t.Seen == t.Marker {
		shown += " That this text is private is its finder's word; app.private would settle it."
	}
	if slices.ContainsFunc(t.Requests, func(r replay.Request) bool { return r.Supplied }) {
		shown += " The log lacks a body, which its finder has supplied."
	}
	return shown
}

// Done says what a client did, by the index.
func Done(a logs.Activity, route string) string {
	who := a.Client
	if len(a.Users) > 0 {
		who += " (as " + text.List(a.Users, 3) + ")"
	}
	return fmt.Sprintf("%s made %s, %s; %d on %s succeeded, with %s.", who, text.Count(a.Requests, "request"), Span(a.First, a.Last), a.Answered, route, text.Count(int(a.Bytes), "byte"))
}
