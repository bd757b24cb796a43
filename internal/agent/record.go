package agent

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// The files of an agent, below agents/ID in its run. docs/runs.md describes them.
const (
	agentsDir      = "agents"
	recordFile     = "agent.json"
	transcriptFile = "transcript.jsonl"
)

// End is how an agent's work ended.
type End string

// The ends. An agent that is at work, or was killed at it, is Working.
const (
	Working   End = "working"
	Submitted End = "submitted"
	// Nothing means that it ended in order, with no submission that was accepted.
	Nothing End = "nothing"
	Limited End = "limit"
	// Declined means that the model, or its provider's filter, would not do the task.
	Declined End = "declined"
	Failed   End = "failed"
)

// Record is what a run keeps about one agent, beside its transcript.
type Record struct {
	ID        string        `json:"id"`
	Role      string        `json:"role"`
	Model     string        `json:"model"`
	Isolation sandbox.Level `json:"isolation,omitempty"`
	Began     time.Time     `json:"began"`
	// Shift is when the command that last worked on it started its first agent.
	Shift time.Time `json:"shift"`
	End   End       `json:"end"`
	Limit *Limit    `json:"limit,omitempty"`
	Error string    `json:"error,omitempty"`
	// Accepted counts its submissions that were kept.
	Accepted int   `json:"accepted"`
	Spent    Spent `json:"spent"`
	// Priced means that Spent.Cost is known.
	Priced        bool   `json:"priced"`
	Retrospective string `json:"retrospective,omitempty"`
	Transcript    string `json:"transcript"`
}

// IsOver reports whether the end is final. After the run's limit or the model's failure, resuming goes on.
func (r Record) IsOver() bool {
	return r.End != "" && r.End != Working && r.End != Failed && (r.Limit == nil || r.Limit.Scope == OfAgent)
}

// Setback returns why an agent that is not over has stopped, as an error that stops one which waits for it in the same way.
func (r Record) Setback() error {
	if r.Limit != nil {
		return *r.Limit
	}
	return model.Error{Trouble: model.Rejected, Message: r.ID + " " + r.Ending()}
}

// Ending says in a few words how the work ended.
func (r Record) Ending() string {
	switch {
	case r.Limit != nil:
		return "was ended by " + r.Limit.Error()
	case r.End == Failed:
		return "failed: " + r.Error
	}
	return map[End]string{Working: "has not finished", Submitted: "is done", Nothing: "ended with no result", Declined: "declined the task"}[r.End]
}

// Summary is the work of all agents of a run.
type Summary struct {
	Spent
	Priced bool `json:"priced"`
	// EndedBy is the run's limit that cut the work short, and Failure the model's error that did.
	EndedBy *Limit   `json:"ended_by,omitempty"`
	Failure string   `json:"failure,omitempty"`
	Agents  []Record `json:"list"`
}

// SummaryOf reads a run's agents from its directory alone. It returns nil if there were none.
func SummaryOf(dir *run.Dir) *Summary {
	names, _ := fs.Glob(os.DirFS(dir.Path), path.Join(agentsDir, "*", recordFile))
	s := &Summary{Priced: true}
	for _, name := range names {
		var r Record
		if dir.Load(name, &r) != nil {
			continue
		}
		r.ID, r.Transcript = path.Base(path.Dir(name)), dir.File(path.Join(path.Dir(name), transcriptFile))
		if r.End == Working { // the transcript is ahead of the record
			entries, _ := ReadTranscript(r.Transcript)
			r.Spent = spentIn(entries)
		}
		s.Spent, s.Priced, s.Agents = s.Plus(r.Spent), s.Priced && r.Priced, append(s.Agents, r)
	}
	if len(s.Agents) == 0 {
		return nil
	}
	latest := slices.MaxFunc(s.Agents, func(a, b Record) int { return a.Shift.Compare(b.Shift) }).Shift
	for _, r := range s.Agents { // a later command may have had no more use for an agent that was cut short
		if r.Shift.Equal(latest) && !r.IsOver() {
			s.EndedBy, s.Failure = cmp.Or(r.Limit, s.EndedBy), cmp.Or(r.Error, s.Failure)
		}
	}
	slices.SortStableFunc(s.Agents, func(a, b Record) int { return a.Began.Compare(b.Began) })
	return s
}
