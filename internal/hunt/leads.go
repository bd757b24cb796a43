package hunt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/threat"
	"github.com/caulk-project/caulk/internal/tree"
)

const mostSuspectsInABrief = 20

// Leads are what is believed about a target before its hunt. They steer it, and decide nothing.
type Leads struct {
	Threats  threat.Model     `json:"threat_model,omitzero"`
	Suspects []threat.Suspect `json:"suspects,omitempty"`
}

// ReadLeads reads the named files. With no threat model named, it takes the source's own. It also returns the places that they name and the source lacks.
func ReadLeads(source threat.Source, modelFile string, suspectFiles []string) (leads Leads, missing []string, _ error) {
	missing, err := leads.readModel(source, modelFile)
	if err != nil {
		return leads, nil, err
	}
	gone, err := leads.readSuspects(source, suspectFiles)
	return leads, append(missing, gone...), err
}

// TakeLeads is ReadLeads for a hunt. That goes on though the code has moved, or its own threat model was not written for caulk.
func (r *Request) TakeLeads(files tree.Tree, modelFile string, suspectFiles []string, emit run.Emit) error {
	source := threat.Source{Files: files, Scope: r.Scope}
	missing, err := r.readModel(source, modelFile)
	if err != nil && modelFile != "" {
		return err
	} else if err != nil {
		emit.Warnf("the threat model is passed over: %v", err)
	}
	gone, err := r.readSuspects(source, suspectFiles)
	if missing = append(missing, gone...); err == nil && len(missing) > 0 {
		emit.Warnf("the threat model or the suspects name what the source lacks, and that is passed over: %s", text.List(missing, 3))
	}
	return err
}

func (l *Leads) readModel(source threat.Source, file string) (missing []string, err error) {
	var data []byte
	if file != "" {
		data, err = config.ReadFile(file, threat.MaxModelBytes)
	} else if file = source.FindModel(); file != "" {
		if data, err = source.Files.Read(file, threat.MaxModelBytes); err != nil {
			err = fault.Input("%w; shorten it, or name another with --threat-model", err)
		}
	}
	if err != nil || file == "" {
		return nil, err
	}
	model, missing, err := source.ParseModel(file, data)
	if err == nil {
		l.Threats = model
	}
	return missing, err
}

func (l *Leads) readSuspects(source threat.Source, files []string) (missing []string, _ error) {
	for _, file := range files {
		data, err := config.ReadFile(file, threat.MaxSuspectBytes)
		if err != nil {
			return nil, err
		}
		suspects, gone, err := source.ParseSuspects(file, data)
		if err != nil {
			return nil, err
		} else if len(suspects) == 0 && len(gone) > 0 {
			return nil, fault.Input("the source has none of the places in %s, such as %s; check that it is about this code", file, gone[0])
		}
		l.Suspects, missing = append(l.Suspects, suspects...), append(missing, gone...)
	}
	l.Suspects = threat.Rank(l.Suspects)
	return missing, nil
}

func (l Leads) favours(h fuzz.Harness) bool {
	return l.Threats.Exposes(h.Name, h.Source) || slices.ContainsFunc(l.Suspects, func(s threat.Suspect) bool { return strings.EqualFold(s.Harness, h.Name) })
}

// Judged gives each suspect the bug that confirms it, and its file from the directory that was hunted.
func (l Leads) Judged(bugs []report.Bug, scope string) []threat.Suspect {
	suspects := append([]threat.Suspect{}, l.Suspects...)
	for i, s := range suspects {
		s.Status, s.Bug = threat.Unconfirmed, ""
		if found := slices.IndexFunc(bugs, func(b report.Bug) bool { return !b.IsFlaky() && s.Explains(b.Crash) }); found >= 0 {
			s.Status, s.Bug = threat.Confirmed, bugs[found].ID
		}
		s.File = tree.Relative(scope, s.File)
		suspects[i] = s
	}
	return suspects
}

func covers(area role.Area, s threat.Suspect) bool {
	return slices.ContainsFunc(area.Files, func(file string) bool { return tree.Within(s.File, strings.TrimSuffix(file, "/")) })
}

// around puts an area before the others for each of the first files that have a suspect and no area.
func (l Leads) around(areas []role.Area, harnesses []fuzz.Harness) []role.Area {
	var added []role.Area
	for _, s := range l.Suspects {
		if len(added) < mostReconAreas && !slices.ContainsFunc(slices.Concat(added, areas), func(a role.Area) bool { return covers(a, s) }) {
			if len(harnesses) == 1 {
				s.Harness = cmp.Or(s.Harness, harnesses[0].Name)
			}
			added = append(added, role.Area{Name: "suspect " + strings.TrimPrefix(s.ID, "s-"), Why: "somebody suspects a flaw here", Files: []string{s.File}, Harness: s.Harness})
		}
	}
	return append(added, areas...)
}

func (l Leads) threatBrief() string {
	if l.Threats.String() == "" {
		return ""
	}
	return "\n\nThe maintainers' threat model says whose input reaches what, and what is at stake:\n" + agent.Quote("threat-model", l.Threats.String())
}

// suspectsBrief lists those of an area, or with nil all.
func (l Leads) suspectsBrief(area *role.Area) string {
	var lines []string
	for _, s := range l.Suspects {
		if len(lines) < mostSuspectsInABrief && (area == nil || covers(*area, s)) {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s: %s\n%s", s.Place(), s.Function, s.Title, text.Shorten(s.Why, 600))))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "\n\nThese flaws are suspected from reading, and may be wrong. The hunt is to confirm them first:\n" + agent.Quote("suspects", strings.Join(lines, "\n"))
}
