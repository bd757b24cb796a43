package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/text"
)

const mostTurnRunes = 12_000

// Transcript is an agent's record, with a page of what it was told and did.
type Transcript struct {
	Run   Brief        `json:"in"`
	Agent agent.Record `json:"agent"`
	Page[Turn]
}

// Turn is one entry of a transcript.
type Turn struct {
	Time time.Time       `json:"time"`
	Kind agent.EntryKind `json:"kind"`
	// System is the role's prompt, in the task.
	System string `json:"system,omitempty"`
	Text   string `json:"text,omitempty"`
	// Tool was called with Input, and Text is its answer.
	Tool   string  `json:"tool,omitempty"`
	Input  string  `json:"input,omitempty"`
	Failed bool    `json:"failed,omitempty"`
	Tokens int64   `json:"tokens,omitempty"`
	Cost   float64 `json:"cost,omitempty"`
}

// Transcript reads an agent's.
func (r Record) Transcript(id string, p Paging) (t Transcript, _ error) {
	agents := cmp.Or(agent.SummaryOf(r.dir), &agent.Summary{}).Agents
	i := slices.IndexFunc(agents, func(a agent.Record) bool { return a.ID == id })
	if i < 0 {
		return t, Missing("the run has no agent %.80q", id)
	}
	t.Run, t.Agent = r.brief(), agents[i]
	entries, err := agent.ReadTranscript(t.Agent.Transcript)
	if err != nil {
		return t, err
	}
	r.relative(&t.Agent.Transcript)
	turns := make([]Turn, len(entries))
	for i, e := range entries {
		turn := Turn{Time: e.Time, Kind: e.Kind, System: e.System, Text: e.Text, Tokens: e.Spent.Tokens.Total(), Cost: e.Spent.Cost}
		switch e.Kind {
		case agent.Replied:
			turn.Text = e.Reply.Text
		case agent.Answered:
			turn.Tool, turn.Input, turn.Text, turn.Failed = e.Call.Tool, text.Shorten(e.Call.Input, mostTurnRunes), e.Result.Text, e.Result.Failed
		default: // its own text says it
		}
		turn.Text = text.Shorten(turn.Text, mostTurnRunes)
		turns[i] = turn
	}
	p.Limit = cmp.Or(p.Limit, 4*usualLimit)
	t.Page, err = pageOf(p, turns)
	return t, err
}
