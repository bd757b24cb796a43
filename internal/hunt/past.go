package hunt

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// presence is whether a commit has a bug.
type presence string

const (
	present presence = "present"
	absent  presence = "absent"
	// untestable means that the commit does not build with the bug's harness.
	untestable presence = "untestable"
)

// datable are the bugs whose presence one replay can tell.
func (j *job) datable() []report.Bug {
	return slices.DeleteFunc(j.ledger.all(), func(b report.Bug) bool { return !isNew(b) || b.Behind != "" })
}

// presenceAt builds a commit once for all of the run's bugs.
func (j *job) presenceAt(ctx context.Context, commit, id string) (presence, error) {
	dir, bugs := path.Join("history", commit), j.datable()
	known, _ := run.Checkpoint(j.dir, path.Join(dir, "bugs.json"), func() (map[string]presence, error) { return map[string]presence{}, nil })
	if known[id] != "" {
		return known[id], nil
	}
	known = map[string]presence{}
	versions, err := j.withHarnesses(ctx, commit)
	if err != nil {
		return "", err
	}
	log, err := j.dir.CreateLog(path.Join(dir, "build.log"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	end := j.emit.Begin(fmt.Sprintf("try commit %.12s", commit))
	for _, files := range versions {
		if bugs = slices.DeleteFunc(bugs, func(b report.Bug) bool { return known[b.ID] == present || known[b.ID] == absent }); len(bugs) == 0 {
			break
		}
		b, err := j.build(ctx, recipe{name: "past", files: files}, log)
		if err != nil && !sandbox.IsFailure(err) {
			return "", err
		}
		for _, bug := range bugs {
			if known[bug.ID] = untestable; err == nil {
				if known[bug.ID], err = j.presenceIn(ctx, b, bug); err != nil {
					b.remove()
					return "", err
				}
			}
		}
		if b != nil {
			b.remove()
		}
	}
	end("passed", "the bug "+id+" is "+string(known[id]))
	return known[id], j.dir.Save(path.Join(dir, "bugs.json"), known)
}

func (j *job) presenceIn(ctx context.Context, b *build, bug report.Bug) (presence, error) {
	for _, known := range inputsOf(bug) {
		input, err := j.ledger.read(known.File)
		if err != nil {
			return "", err
		}
		t, err := b.tryFresh(ctx, known.Harness, input)
		if sandbox.IsFailure(err) && known.Harness == bug.Harness {
			return untestable, nil
		} else if err != nil && !sandbox.IsFailure(err) {
			return "", err
		}
		// A commit that only renamed or moved the function did not bring the bug in.
		renamed := !strings.Contains(b.target.Text(bug.File), crash.BareName(bug.Function))
		if _, shown := t.shows(bug.Crash); shown || renamed && slices.ContainsFunc(t.crashes, func(c crash.Crash) bool {
			_, isAnother := j.ledger.find(c)
			return c.Cause == bug.Cause && !isAnother
		}) {
			return present, nil
		}
	}
	return absent, nil
}

func inputsOf(bug report.Bug) []report.BugInput {
	return append([]report.BugInput{{Harness: bug.Harness, File: bug.Reproducer}, {Harness: bug.Harness, File: bug.Original}}, bug.Inputs...)
}

var buildFiles = text.Pattern(`(?i)(^|/)((gnu)?makefile(\.am)?|cmakelists\.txt|meson\.build|go\.mod|go\.sum|[^/]*\.sh)$`)

// withHarnesses returns versions of a commit to try in turn. The first has
// today's harnesses, so that the commit which added them is not blamed.
func (j *job) withHarnesses(ctx context.Context, commit string) ([]tree.Tree, error) {
	files, err := j.History.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	fixtures, target := j.fixtures(j.source), j.target(j.source)
	needed := slices.Concat(j.Submodules, target.NamedPaths())
	var versions []tree.Tree
	for _, isLent := range []func(string) bool{
		func(name string) bool { return slices.Contains(fixtures, name) },
		func(name string) bool { return slices.Contains(fixtures, name) || buildFiles().MatchString(name) },
		func(string) bool { return false },
	} {
		lent := tree.Edits{}
		for _, name := range j.source.Paths() {
			if isLent(name) || slices.ContainsFunc(needed, func(dir string) bool { return tree.Within(name, dir) }) {
				lent[name] = j.source.File(name)
			}
		}
		version, err := files.With(lent)
		if err == nil && !slices.ContainsFunc(versions, func(earlier tree.Tree) bool { edits, _ := earlier.EditsTo(version); return len(edits) == 0 }) {
			versions = append(versions, version)
		}
	}
	return versions, nil
}

// compareWithBase tells the bugs that a change brought in from those that were there.
func (j *job) compareWithBase(ctx context.Context) error {
	for _, bug := range j.datable() {
		if j.Since == "" || bug.Introduced != nil {
			continue
		}
		at, err := j.presenceAt(ctx, j.Since, bug.ID)
		if err != nil {
			return err
		}
		if at == untestable {
			j.emit.Warnf("%.12s does not build with the harness %s, so %s counts as new; see %s", j.Since, bug.Harness, bug.ID, j.dir.File(path.Join("history", j.Since, "build.log")))
		}
		if err := j.ledger.amend(bug.ID, func(b *report.Bug) { b.Introduced = new(at != present) }); err != nil {
			return err
		}
	}
	return nil
}
