package report

import (
	"fmt"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/text"
)

// Marks are how a hunt in logs does against an answer key.
type Marks struct {
	Run        string   `json:"run"`
	Campaigns  []Caught `json:"campaigns"`
	FalseLeads []Lead   `json:"false_leads"`
	// FalseAccusations are clients that are said to have succeeded and did not, or to have attacked and did not. Rejected claims accuse nobody.
	FalseAccusations []string       `json:"false_accusations"`
	Rejected         int            `json:"rejected_claims"`
	Agents           *agent.Summary `json:"agents,omitempty"`
}

// Caught is how far a hunt got with one campaign.
type Caught struct {
	Flaw string `json:"flaw"`
	// Rank is its place among the anomalies, or 0 if it has none.
	Rank      int  `json:"rank"`
	Confirmed bool `json:"confirmed"`
	Located   bool `json:"located"`
	Patched   bool `json:"patched"`
	// Named of its Clients are in the incident.
	Named   int `json:"clients_named"`
	Clients int `json:"clients"`
}

// Lead is a false one. It is Dismissed if a hunter said that it came to nothing.
type Lead struct {
	Client    string `json:"client"`
	Rank      int    `json:"rank"`
	Dismissed bool   `json:"dismissed"`
}

// Marks prints them.
func (t Terminal) Marks(m Marks) {
	said := map[bool]Cell{true: {Green, "yes"}, false: {Yellow, "no"}}
	rank := func(n int) Cell { return Cell{Text: map[bool]string{true: fmt.Sprint(n), false: "none"}[n > 0]} }
	rows := [][]Cell{Heading("CAMPAIGN", "RANK", "CONFIRMED", "CLIENTS", "LOCATED", "PATCHED")}
	for _, c := range m.Campaigns {
		rows = append(rows, []Cell{{Text: c.Flaw}, rank(c.Rank), said[c.Confirmed], {Text: fmt.Sprintf("%d of %d", c.Named, c.Clients)}, said[c.Located], said[c.Patched]})
	}
	t.Table("", rows)
	t.Blank()
	rows = [][]Cell{Heading("FALSE LEAD", "RANK", "DISMISSED")}
	for _, lead := range m.FalseLeads {
		rows = append(rows, []Cell{{Text: lead.Client}, rank(lead.Rank), said[lead.Dismissed]})
	}
	t.Table("", rows)
	t.Blank()
	t.Line("", Cell{Bold, text.Count(len(m.FalseAccusations), "false accusation") + ", and " + text.Count(m.Rejected, "rejected claim") + "."}, Cell{Red, text.List(m.FalseAccusations, 10)})
	if m.Agents != nil {
		t.Textf(Plain, "%s.", Bill(*m.Agents))
	}
}
