package hunt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/fuzz/clang"
	"github.com/caulk-project/caulk/internal/fuzz/golang"
	"github.com/caulk-project/caulk/internal/fuzz/rust"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	harnessesFile = "harnesses.json"
	harnessesDir  = "harnesses"
	mostWriters   = 3
	writerRounds  = 4
	trialTime     = 5 * time.Second
)

// layHarnesses puts the harnesses that agents have written over the run's source.
func (j *job) layHarnesses() error {
	if err := j.dir.Load(harnessesFile, &j.written); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	j.source, j.added = j.pristine, nil
	for _, w := range j.written {
		diff, err := j.ledger.read(w.Diff)
		if err != nil {
			return err
		}
		if j.source, err = change.Apply(j.source, diff); err != nil {
			return fault.Input("the run is damaged: %s: %w; start a new one", w.Diff, err)
		}
		j.added = append(j.added, fuzz.Addition{File: w.File, Link: w.Link})
		j.distrustBuilds()
	}
	return nil
}

func (b *build) isWritten(h fuzz.Harness) bool {
	return slices.ContainsFunc(b.target.Added, func(a fuzz.Addition) bool { return a.File == h.Source })
}

// distrustBuilds raises builds and tests to the level of reproducers, for code that a model wrote.
func (j *job) distrustBuilds() { j.BuildIsolation = sandbox.Stronger(j.BuildIsolation, j.Isolation) }

// languageFor guesses from an area's files, or else from the whole target's.
func (j *job) languageFor(files []string) fuzz.Language {
	own := j.target(j.source).Paths(func(name string) bool { return codeFile().MatchString(name) && !notOwn().MatchString(name) })
	for _, names := range [][]string{files, own} {
		counts := map[string]int{}
		for _, name := range names {
			if codeFile().MatchString(name) {
				counts[path.Ext(name)]++
				counts["all"]++
			}
		}
		switch {
		case 2*counts[".go"] > counts["all"]:
			return golang.Language{}
		case 2*counts[".rs"] > counts["all"]:
			return rust.Language{}
		case counts["all"] > 0:
			return clang.Language{}
		}
	}
	return clang.Language{}
}

// writeHarnesses goes through the areas one by one, so each harness is measured against all before it.
func (j *job) writeHarnesses(ctx context.Context) error {
	if !j.team.Has(role.Harness().Definition) || len(j.Only) > 0 || j.hasEnough() {
		return nil
	}
	areas, err := j.areas(nil)
	if err != nil {
		return err
	}
	areas = slices.DeleteFunc(areas, func(area role.Area) bool { return area.Harness != "" })
	for _, area := range areas[:min(len(areas), mostWriters)] {
		if !slices.ContainsFunc(j.written, func(w report.WrittenHarness) bool { return w.Area == slugOf(area) }) {
			if err := j.writeHarness(ctx, area); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *job) writeHarness(ctx context.Context, area role.Area) error {
	j.distrustBuilds()
	a := audition{job: j, area: slugOf(area), language: j.languageFor(area.Files)}
	brief := fmt.Sprintf("%s\n\nThe target is in %s.", areaBrief(area), j.Scope)
	if fixtures := j.fixtures(j.source); len(fixtures) > 0 {
		brief += " The project's harnesses:\n" + agent.Quote("files", text.List(fixtures, mostListed))
	}
	if lines := j.target(j.source).Settings.Fuzz.Build; len(lines) > 0 {
		brief += "\nIts fuzz build, which runs before yours:\n" + agent.Quote("fuzz.build", strings.Join(lines, "\n"))
	}
	outcome, err := agent.Run(ctx, j.team, role.Harness(), agent.Job[role.NewHarness]{
		ID: "harness-" + a.area, Brief: brief, Place: j.workingPlace(a.language, j.source), Rounds: writerRounds, Check: a.judge,
	})
	if _, kept := outcome.Result(); err != nil || !kept {
		return err
	}
	var written report.WrittenHarness
	if err := j.dir.Load(a.file("harness.json"), &written); err != nil {
		return err
	}
	if err := j.dir.Save(harnessesFile, append(j.written, written)); err != nil {
		return err
	}
	return j.layHarnesses()
}
