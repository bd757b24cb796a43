package hunt

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	reconID      = "recon"
	focusFile    = "focus.yaml"
	focusVersion = 1
	// A person may list more areas than recon.
	mostReconAreas, mostAreas = 8, 64
)

// Focus is the areas that finders work on, the most promising first.
type Focus struct {
	Version int         `yaml:"version"`
	Areas   []role.Area `yaml:"areas"`
}

// ReadFocus reads a file of focus areas.
func ReadFocus(file string) (Focus, error) {
	var f Focus
	if err := config.DecodeFile(file, &f); err != nil {
		return f, err
	}
	if problem := problemWith(f.Areas, mostAreas); problem != "" {
		return f, fault.Input("%s: %s", file, problem)
	}
	return f, nil
}

// SaveIn makes them the areas of a run, which then needs no recon.
func (f Focus) SaveIn(dir *run.Dir) error {
	f.Version = focusVersion
	written := bytes.NewBufferString("# Each area gets a finder; the first two also get one in the first wave.\n# An area with no harness gets one written. Edit, reorder, add or remove them.\n")
	encoder := yaml.NewEncoder(written)
	encoder.SetIndent(2)
	if err := encoder.Encode(f); err != nil {
		return err
	}
	return dir.Write(focusFile, written.Bytes())
}

// slugOf names an area's agents.
func slugOf(area role.Area) string {
	name := strings.ToLower(strings.Join(strings.Fields(area.Name), "-"))
	if slug := fuzz.SafeName(name); slug == name && len(slug) <= 32 {
		return slug
	}
	return fmt.Sprintf("%.24s-%.6s", fuzz.SafeName(name), fuzz.EntryName([]byte(name)))
}

func problemWith(areas []role.Area, most int) string {
	if len(areas) > most {
		return fmt.Sprintf("there are more than the limit of %d areas; keep the best", most)
	}
	for i, area := range areas {
		if strings.TrimSpace(area.Name) == "" || slices.ContainsFunc(areas[:i], func(other role.Area) bool { return slugOf(other) == slugOf(area) }) {
			return fmt.Sprintf("area %d needs a name of its own; give it one", i+1)
		}
	}
	return ""
}

// areas reads the file anew, since a person may have edited it. Without one, each harness is an area, and so is each file with a suspect.
func (j *job) areas(b *build) ([]role.Area, error) {
	if j.dir.Has(focusFile) {
		f, err := ReadFocus(j.dir.File(focusFile))
		return f.Areas, err
	}
	var areas []role.Area
	for _, h := range j.harnessesOf(b) {
		areas = append(areas, role.Area{Name: h.Name, Why: "all that this harness reaches", Harness: h.Name})
	}
	if b == nil && len(detect(j.target(j.source))) > 0 { // it is not known yet which harnesses there are
		return nil, nil
	}
	return j.around(areas[:min(len(areas), mostReconAreas)], j.harnessesOf(b)), nil
}

// harnessesOf returns those that the request selects. The build is nil while there is nothing to build.
func (j *job) harnessesOf(b *build) []fuzz.Harness {
	if b == nil {
		return nil
	}
	harnesses, _ := b.chosen(j.Only) // the search reports a pattern that matches none
	return harnesses
}

func (j *job) recon(ctx context.Context, b *build) error {
	if j.dir.Has(focusFile) || !j.team.Has(role.Recon().Definition) {
		return nil
	}
	harnesses := j.harnessesOf(b)
	brief := fmt.Sprintf("The code to survey is in %s.\n\n%s\n\n%s", j.Scope, harnessesBrief(harnesses), filesBrief(j.target(j.source)))
	if words := j.target(j.source).Settings.Fuzz.Focus; len(words) > 0 {
		brief += "\n\nThe maintainers would have you look first at:\n" + agent.Quote("focus", strings.Join(words, "\n"))
	}
	outcome, err := agent.Run(ctx, j.team, role.Recon(), agent.Job[role.Survey]{
		ID: reconID, Brief: brief + j.threatBrief() + j.suspectsBrief(nil), Place: j.readingPlace(j.source),
		Check: func(_ context.Context, _ *agent.Workspace, survey role.Survey) (agent.Verdict, error) {
			return agent.Verdict{Accepted: true, Text: text.Count(len(survey.Areas), "area") + " taken."}, j.checkAreas(survey.Areas, harnesses)
		},
	})
	survey, submitted := outcome.Result()
	if err != nil || !submitted {
		return err
	}
	if err := (Focus{Areas: j.around(survey.Areas, harnesses)}).SaveIn(j.dir); err != nil {
		return err
	}
	return j.pauseBefore("first")
}

func (j *job) checkAreas(areas []role.Area, harnesses []fuzz.Harness) error {
	if problem := problemWith(areas, mostReconAreas); problem != "" {
		return agent.Mistake(problem)
	}
	names := j.source.Paths()
	for _, area := range areas {
		if area.Harness != "" && !slices.ContainsFunc(harnesses, func(h fuzz.Harness) bool { return h.Name == area.Harness }) {
			return agent.Mistakef("There is no harness %q. Name one from your task, or leave it out.", area.Harness)
		}
		for _, file := range area.Files {
			if !slices.ContainsFunc(names, func(name string) bool { return tree.Within(name, path.Clean(file)) }) {
				return agent.Mistakef("The repository has no %q. Give paths from its root.", file)
			}
		}
	}
	return nil
}
