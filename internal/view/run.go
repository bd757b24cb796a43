package view

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// These bound a run's lists.
const (
	mostMoments      = 300
	mostDestinations = 100
	mostPoints       = 400
)

// Run is one from start to end, or as far as it has come.
type Run struct {
	Brief
	// Timeline has the last of Moments.
	Timeline []Moment `json:"timeline"`
	Moments  int      `json:"moments"`
	// Output is the end of the log that was last written, while the run is at work.
	Output *Text `json:"output,omitempty"`

	Fix   *report.Fix    `json:"fix,omitempty"`
	Proof *Proof         `json:"proof,omitempty"`
	Hunt  *report.Hunt   `json:"hunt,omitempty"`
	Curve []report.Point `json:"curve,omitempty"`
	Logs  *report.Logs   `json:"logs,omitempty"`
	// Patches holds the best proof of each incident that has had one.
	Patches map[string]*Proof `json:"patches,omitempty"`
	// Trials are all proofs that were climbed in the run.
	Trials []Trial        `json:"proofs"`
	Egress []Destination  `json:"egress"`
	Agents *agent.Summary `json:"agents,omitempty"`
	// Next is the command that takes the run further, if there is one.
	Next string `json:"next_command,omitempty"`
}

// Moment is a step from its start to its end, or a remark.
type Moment struct {
	Time time.Time `json:"time"`
	// Status is a step's (passed, failed, skipped, running or interrupted), or note, warning or found.
	Status   string `json:"status"`
	Step     string `json:"step,omitempty"`
	Message  string `json:"message,omitempty"`
	Duration int64  `json:"duration_ms,omitempty"`
}

// Destination sums up like decisions on a run's connections.
type Destination struct {
	Destination string `json:"destination"`
	Allowed     bool   `json:"allowed"`
	Reason      string `json:"reason"`
	Needs       string `json:"needs,omitempty"`
	Times       int    `json:"times"`
}

func (r Record) brief() Brief {
	b := Brief{r.Name, r.dir.Manifest}
	if b.Target = cmp.Or(r.target, b.Target); r.isAtWork() {
		b.State = run.Running
	}
	return b
}

// command gives a command on the run. A fleet's must be fetched first.
func (r Record) command(name string, more ...string) string {
	if r.fetch == "" {
		return text.ShellCommand(append([]string{"caulk", name, r.Name}, more...))
	}
	return text.ShellCommand([]string{"caulk", "fleet", "fetch", r.fetch, "run"}) + " && " + text.ShellCommand(append([]string{"caulk", name, "./run"}, more...))
}

// Run reads it.
func (r Record) Run() (Run, error) {
	v := Run{Brief: r.brief(), Timeline: r.timeline(), Trials: r.trials(), Egress: r.destinations(), Agents: agent.SummaryOf(r.dir)}
	v.Moments, v.Timeline = len(v.Timeline), v.Timeline[max(len(v.Timeline)-mostMoments, 0):]
	if v.State == run.Running {
		v.Output = r.latestLog()
	} else if v.State != run.Finished && r.fetch == "" {
		v.Next = r.command("resume")
	}
	for i := range cmp.Or(v.Agents, &agent.Summary{}).Agents {
		r.relative(&v.Agents.Agents[i].Transcript)
	}
	if v.Kind == hunt.Kind {
		result, err := r.hunt()
		v.Hunt, v.Curve = &result, thinned(append(hunt.Curve(r.dir), result.Point(len(result.Bugs)+len(result.Duplicates))))
		return v, err
	}
	if v.Kind == loghunt.Kind {
		result, err := loghunt.Result(r.dir)
		result.Run, result.Agents, v.Patches = r.Name, nil, map[string]*Proof{}
		for i, incident := range result.Incidents {
			r.relative(&result.Incidents[i].Patch)
			if p := r.bestProof(incident.ID, v.Trials); p != nil {
				v.Patches[incident.ID] = p
			}
		}
		v.Logs = &result
		return v, err
	}
	if result, finished := fix.Result(r.dir); finished && v.Kind == fix.Kind {
		if v.Fix = new(r.relativeFix(result)); len(result.Proof.Steps) > 0 {
			v.Proof = new(r.ladder(result.Proof))
			v.Proof.Diff = r.diff(cmp.Or(v.Fix.Patch, v.Fix.Candidate))
		}
		if result.Patch != "" && !result.Applied && r.fetch == "" {
			v.Next = r.command("resume", "--apply")
		}
	}
	return v, nil
}

func (r Record) relativeFix(result report.Fix) report.Fix {
	result.Run, result.Agents = r.Name, nil
	for _, name := range []*string{&result.Patch, &result.Candidate, &result.Summary} {
		if *name != "" {
			*name = path.Base(*name)
		}
	}
	return result
}

func (r Record) timeline() []Moment {
	moments, begun := []Moment{}, map[string][]int{}
	for e := range run.Lines[run.Event](r.dir, run.EventsFile) {
		switch open := begun[e.Step]; {
		case e.Kind == run.Action || e.Kind == run.Note && e.Message == "run "+r.dir.Path:
		case e.Kind == run.Began:
			begun[e.Step], moments = append(open, len(moments)), append(moments, Moment{Time: e.Time, Status: string(run.Interrupted), Step: e.Step})
		case e.Kind == run.Ended && len(open) > 0:
			m := &moments[open[len(open)-1]]
			m.Status, m.Message, m.Duration, begun[e.Step] = e.Status, text.Shorten(e.Message, 1000), e.Duration, open[:len(open)-1]
		default:
			moments = append(moments, Moment{e.Time, cmp.Or(e.Status, string(e.Kind)), e.Step, text.Shorten(e.Message, 1000), e.Duration})
		}
	}
	isAtWork := r.isAtWork()
	for i, m := range moments { // what began before the run was last taken up has died with its process
		if m.Status == string(run.Interrupted) && isAtWork && !m.Time.Before(r.dir.Manifest.Updated) {
			moments[i].Status, moments[i].Duration = string(run.Running), time.Since(m.Time).Milliseconds()
		}
	}
	return moments
}

func (r Record) latestLog() *Text {
	latest, at := "", time.Time{}
	for _, name := range r.glob("{build.log,{fuzz,baseline,attempts,verify,repairs,ci}/**/*.log}") {
		if file, info, err := r.File(name); err == nil {
			if _ = file.Close(); info.Size() > 0 && info.ModTime().After(at) {
				latest, at = name, info.ModTime()
			}
		}
	}
	return r.read(latest, mostLogBytes/8, true)
}

// destinations has the refused ones first.
func (r Record) destinations() []Destination {
	times := map[Destination]int{}
	for d := range run.Lines[egress.Decision](r.dir, run.EgressFile) {
		times[Destination{Destination: d.Destination, Allowed: d.Allowed, Reason: d.Reason, Needs: d.Needs}]++
	}
	all := []Destination{}
	for d, n := range times {
		d.Times = n
		all = append(all, d)
	}
	rank := map[bool]int{true: 1}
	slices.SortFunc(all, func(a, b Destination) int {
		return cmp.Or(rank[a.Allowed]-rank[b.Allowed], b.Times-a.Times, cmp.Compare(a.Destination+a.Reason, b.Destination+b.Reason))
	})
	return all[:min(len(all), mostDestinations)]
}

// thinned keeps the ends of a curve, and each point at which a bug was found.
func thinned(points []report.Point) (kept []report.Point) {
	for i, p := range points {
		if i%(len(points)/mostPoints+1) == 0 || i == len(points)-1 || p.Bugs != points[i-1].Bugs {
			kept = append(kept, p)
		}
	}
	return kept
}
