package mcp

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/threat"
	"github.com/caulk-project/caulk/internal/view"
)

const mostListed = 40

// digest is a run without what another tool gives in full.
type digest struct {
	view.Brief
	Next string `json:"next_command,omitempty"`

	Verdict    proof.Verdict     `json:"verdict,omitempty"`
	Changes    []fixer.Move      `json:"changes,omitempty"`
	Unfixed    []unfixed         `json:"unfixed,omitempty"`
	NotChecked []scan.NotChecked `json:"not_checked,omitempty"`

	Bugs      []bugLine        `json:"bugs,omitempty"`
	Suspects  []threat.Suspect `json:"suspects,omitempty"`
	Harnesses []report.Harness `json:"harnesses,omitempty"`

	// Incidents are those of a hunt in logs, with their evidence left to summary.md.
	Incidents []report.Incident `json:"incidents,omitempty"`
	Anomalies []logs.Anomaly    `json:"anomalies,omitempty"`

	Trials []view.Trial `json:"proofs,omitempty"`
	Agents string       `json:"agents,omitempty"`
	// Cut says where the rest is, if a list was too long.
	Cut string `json:"cut,omitempty"`
}

type unfixed struct {
	Package string `json:"package"`
	Path    string `json:"path"`
	IDs     string `json:"ids"`
	Reason  string `json:"reason"`
}

type bugLine struct {
	ID       string           `json:"id"`
	Severity finding.Severity `json:"severity"`
	Title    string           `json:"title"`
	Place    string           `json:"place"`
	Notes    []string         `json:"notes,omitempty"`
}

func first[T any](d *digest, all []T) []T {
	if len(all) > mostListed {
		d.Cut = "some lists are cut short; read_file has all of summary.md"
	}
	return all[:min(len(all), mostListed)]
}

func digestOf(r view.Run) digest {
	d := digest{Brief: r.Brief, Next: r.Next, Trials: r.Trials[max(len(r.Trials)-mostListed, 0):]}
	if r.Agents != nil {
		d.Agents = report.Bill(*r.Agents)
	}
	if r.Fix != nil {
		d.Verdict, d.Changes, d.NotChecked = r.Fix.Proof.Verdict, first(&d, r.Fix.Changes), first(&d, r.Fix.NotChecked)
		for _, group := range first(&d, report.GroupUnfixed(r.Fix.Unfixed)) {
			d.Unfixed = append(d.Unfixed, unfixed{group.Package, group.Path, text.List(group.IDs, 10), text.Shorten(group.Reason, 500)})
		}
	}
	if r.Hunt != nil {
		d.Suspects, d.Harnesses = first(&d, r.Hunt.Suspects), first(&d, r.Hunt.Harnesses)
		for _, b := range first(&d, r.Hunt.All()) {
			d.Bugs = append(d.Bugs, bugLine{b.ID, b.Severity, b.Title(), b.Site().Place(), b.Notes()})
		}
	}
	if r.Logs != nil {
		const mostAnomalies = 10
		d.Incidents, d.Anomalies = first(&d, slices.Concat(r.Logs.Incidents, r.Logs.Attempts, r.Logs.RuledOut)), r.Logs.Anomalies[:min(len(r.Logs.Anomalies), mostAnomalies)]
		for i := range d.Incidents {
			d.Incidents[i].Timeline = nil
		}
		for i := range d.Anomalies {
			d.Anomalies[i].Lines = nil
		}
	}
	return d
}

// shortened drops the logs of the steps that passed, and the end of a long diff.
func shortened(p view.Proof) view.Proof {
	for i, step := range p.Steps {
		if step.Status == proof.Passed {
			p.Steps[i].Output = nil
		}
	}
	if p.Diff != nil && len(p.Diff.Content) > mostFileBytes {
		p.Diff.Content, p.Diff.Cut = strings.ToValidUTF8(p.Diff.Content[:mostFileBytes], ""), true
	}
	return p
}
