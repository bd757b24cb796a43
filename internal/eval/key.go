package eval

import (
	"encoding/json"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
)

// Key is what really happened in some logs. Every client that it does not name is innocent.
type Key struct {
	Version   int        `json:"version"`
	Campaigns []Campaign `json:"campaigns"`
	// FalseLeads look as if they had got something, and Scanners only tried.
	FalseLeads []string `json:"false_leads"`
	Scanners   []string `json:"scanners"`
}

// Campaign is an attack that worked, through the lines of a file.
type Campaign struct {
	Flaw    string   `json:"flaw"`
	Clients []string `json:"clients"`
	Route   string   `json:"route"`
	File    string   `json:"file"`
	Line    int      `json:"line"`
	EndLine int      `json:"end_line"`
}

// ReadKey reads one.
func ReadKey(file string) (key Key, _ error) {
	data, err := config.ReadFile(file, 1<<20)
	if err != nil {
		return key, err
	}
	if err := json.Unmarshal(text.Decode(data), &key); err != nil || key.Version != 1 {
		return key, fault.Input("%s is no answer key of version 1; examples/range/generate.py writes one", file)
	}
	return key, nil
}

// Score holds a hunt in logs against the key.
func (k Key) Score(result report.Logs) report.Marks {
	m := report.Marks{Run: result.Run, Campaigns: []report.Caught{}, FalseLeads: []report.Lead{}, FalseAccusations: []string{}, Rejected: len(result.Rejected), Agents: result.Agents}
	names := func(incidents []report.Incident, client string) bool {
		return slices.ContainsFunc(incidents, func(i report.Incident) bool { return slices.Contains(i.Clients, client) })
	}
	var guilty []string
	for _, c := range k.Campaigns {
		guilty, m.Campaigns = append(guilty, c.Clients...), append(m.Campaigns, c.caught(result))
	}
	for _, client := range k.FalseLeads {
		m.FalseLeads = append(m.FalseLeads, report.Lead{
			Client: client, Rank: 1 + slices.IndexFunc(result.Anomalies, func(a logs.Anomaly) bool { return a.Client == client }),
			Dismissed: !names(result.Incidents, client) && names(slices.Concat(result.Attempts, result.RuledOut), client),
		})
	}
	for _, i := range slices.Concat(result.Incidents, result.Attempts) {
		for _, client := range i.Clients {
			hasTried := slices.Contains(k.Scanners, client) || slices.Contains(k.FalseLeads, client)
			if !slices.Contains(guilty, client) && (!hasTried || names(result.Incidents, client)) && !slices.Contains(m.FalseAccusations, client) {
				m.FalseAccusations = append(m.FalseAccusations, client)
			}
		}
	}
	return m
}

func (c Campaign) caught(result report.Logs) report.Caught {
	caught := report.Caught{Flaw: c.Flaw, Clients: len(c.Clients)}
	caught.Rank = 1 + slices.IndexFunc(result.Anomalies, func(a logs.Anomaly) bool { return a.Route == c.Route && slices.Contains(c.Clients, a.Client) })
	for _, i := range result.Confirmed() {
		if named := len(slices.DeleteFunc(slices.Clone(i.Clients), func(client string) bool { return !slices.Contains(c.Clients, client) })); i.Route == c.Route && named > 0 {
			caught.Confirmed, caught.Named, caught.Patched = true, max(caught.Named, named), caught.Patched || i.Patch != ""
			caught.Located = caught.Located || path.Base(i.Fault.File) == path.Base(c.File) && c.Line <= i.Fault.Line && i.Fault.Line <= c.EndLine
		}
	}
	return caught
}
