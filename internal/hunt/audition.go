package hunt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// audition decides whether a harness that an agent wrote is kept.
type audition struct {
	*job
	area     string
	language fuzz.Language
}

// rejection is why a harness is not kept.
type rejection string

func (r rejection) Error() string { return string(r) }

func (a audition) file(name string) string { return path.Join(harnessesDir, a.area, name) }

func (a audition) judge(ctx context.Context, w *agent.Workspace, submitted role.NewHarness) (agent.Verdict, error) {
	files, err := w.Changed(ctx, []string{submitted.File})
	if err != nil {
		return agent.Verdict{}, err
	}
	written := report.WrittenHarness{Area: a.area, File: path.Clean(submitted.File), Link: submitted.Link, Diff: a.file("harness.diff")}
	if err = a.vet(ctx, files, &written); err == nil {
		err = a.try(ctx, w, files, submitted.Seeds, &written)
	}
	if _, rejected := errors.AsType[rejection](err); rejected || isTheCodes(err) {
		return agent.Verdict{Text: "Not kept: " + err.Error()}, nil
	} else if err != nil {
		return agent.Verdict{}, err
	}
	said := fmt.Sprintf("Kept as %s: it reaches %s that no other harness does.", written.Name, text.Count(written.Gain, "place"))
	return agent.Verdict{Accepted: true, Text: said}, a.dir.Save(a.file("harness.json"), written)
}

// vet lets through the one new file and, for Rust, its crate's manifest. The code under test stays the project's.
func (a audition) vet(ctx context.Context, files tree.Tree, written *report.WrittenHarness) error {
	if a.source.File(written.File) != nil || files.File(written.File) == nil || !strings.Contains(strings.ToLower(written.File), "fuzz") || !tree.Within(written.File, a.Scope) {
		return rejection("the file must be a new one in " + a.Scope + ", with \"fuzz\" in its path")
	}
	edits, err := a.source.EditsTo(files)
	if err != nil {
		return err
	}
	diff, err := change.Diff(a.source, files)
	if err != nil {
		return err
	}
	objections, err := change.Vet(a.source, files, change.Rules{Protected: a.Protected, ByModel: true})
	reasons, hookErr := a.Agency.Hook.Objections(ctx, a.dir.Path, diff)
	reasons, written.Files = append(reasons, change.Reasons(objections)...), edits.Paths()
	target := a.target(files)
	for _, name := range written.Files {
		isManifest := path.Base(name) == "Cargo.toml" && slices.Contains(a.language.Fixtures(target), name)
		if name != written.File && !isManifest || edits[name] == nil || edits[name].Mode != tree.Regular {
			reasons = append(reasons, name+": only the harness's own file may change")
		} else if reason := a.language.Misfit(fuzz.Edit{Name: name, Before: fuzz.TextOf(a.source, name), After: target.Text(name)}); reason != "" {
			reasons = append(reasons, name+": "+reason)
		}
	}
	if err := errors.Join(err, hookErr); err != nil || len(reasons) == 0 {
		return errors.Join(err, a.dir.Write(written.Diff, diff))
	}
	return rejection(strings.Join(reasons, "\n"))
}

func (a audition) try(ctx context.Context, w *agent.Workspace, files tree.Tree, given []role.Input, written *report.WrittenHarness) error {
	log, err := a.dir.CreateLog(a.file("build.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	b, err := a.build(ctx, recipe{name: "audition", files: files, only: []string{a.language.Name()}, measure: true, added: []fuzz.Addition{{File: written.File, Link: written.Link}}}, log)
	if err != nil {
		return err
	}
	defer b.remove()
	isNew := func(h fuzz.Harness) bool { return h.Source == written.File }
	others := slices.DeleteFunc(slices.Clone(b.Harnesses), isNew)
	if len(b.Harnesses)-len(others) != 1 {
		return rejection(strings.Join(append([]string{"the file must give exactly one harness, and gave " + fmt.Sprint(len(b.Harnesses)-len(others))}, b.NotBuilt...), "\n"))
	}
	h := b.Harnesses[slices.IndexFunc(b.Harnesses, isNew)]
	own := &corpus{dir: a.dir.File(a.file("seeds"))}
	defer os.RemoveAll(own.dir)
	if err := own.add(h.Seeds); err != nil {
		return err
	}
	seeds, err := inputsFor(ctx, w, h, own, given)
	if err != nil {
		return err
	}
	for _, entry := range h.Seeds {
		seeds = append(seeds, languageOf(h).Input(h, entry))
	}
	tried, err := b.burst(ctx, h, seeds, trialTime, a.file(""))
	if err != nil {
		return err
	}
	for _, find := range tried.finds {
		if err := blameless(ctx, b, h, find); err != nil {
			return err
		}
	}
	written.Name = h.Name
	if written.Gain, err = a.gainOf(ctx, b, h, tried.entries, others); err != nil {
		return err
	}
	var crashing [][]byte
	for _, find := range tried.finds {
		crashing = append(crashing, find.Entry)
	}
	_, crashes := a.kept(h) // the search confirms these first
	return errors.Join(a.corpusOf(h.Name).add(tried.entries), crashes.add(crashing))
}

// blameless rejects a harness for a crash in its own code.
func blameless(ctx context.Context, b *build, h fuzz.Harness, find fuzz.Find) error {
	input := languageOf(h).Input(h, find.Entry)
	t, err := b.tryFresh(ctx, h.Name, input)
	if i := slices.IndexFunc(t.crashes, func(c crash.Crash) bool { return c.Fault == crash.HarnessFault }); i >= 0 {
		return rejection("it crashes by its own fault.\n" + agent.Quote("crash", crashText(t.crashes[i])) + "\n" + agent.Quote("input", inputText(input)))
	}
	return err
}

// gainOf counts only what inputs reach that run to their end, so a harness that always crashes gains nothing.
func (a audition) gainOf(ctx context.Context, b *build, h fuzz.Harness, entries [][]byte, others []fuzz.Harness) (int, error) {
	inputs := make([][]byte, len(entries))
	for i, entry := range entries {
		inputs[i] = languageOf(h).Input(h, entry)
	}
	own, err := b.survey(ctx, h.Name, inputs)
	if err != nil {
		return 0, err
	}
	reached := fuzz.Reach{}
	for _, other := range others {
		inputs, err := a.corpusOf(other.Name).inputs(other)
		if err != nil {
			return 0, err
		}
		theirs, err := b.survey(ctx, other.Name, inputs)
		if err != nil && !isTheCodes(err) {
			return 0, err
		}
		reached.Add(theirs.Reach)
	}
	if gain := own.Reach.Beyond(reached); gain > 0 {
		return gain, nil
	}
	return 0, rejection(fmt.Sprintf("it reaches none of the project's code that other harnesses do not; %s ran to the end", text.Count(len(own.Sound), "input")))
}
