package hunt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/patch"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

// casebook implements patch.Casebook.
type casebook struct{ job *job }

// OpenCasebook builds and tests at the level that code by a model needs.
func (p Pipeline) OpenCasebook(dir *run.Dir, request Request) (patch.Casebook, error) {
	j, err := p.open(dir, request)
	if err != nil {
		return nil, err
	}
	j.distrustBuilds()
	return casebook{j}, nil
}

func (c casebook) Team() *agent.Team { return c.job.team }

func (c casebook) Close() (string, error) {
	defer c.job.close()
	result, err := c.job.writeReports()
	return result.Headline(), err
}

func flawOf(b report.Bug) patch.Flaw { return patch.Flaw{ID: b.ID, Title: b.Title(), Patch: b.Patch} }

func (c casebook) Choose(id string) (flaws []patch.Flaw, _ error) {
	bugs, err := c.job.ledger.chooseAll(id)
	for _, b := range bugs {
		if id != "" || isNew(b) && b.DuplicateOf == "" && b.Fault != crash.HarnessFault {
			flaws = append(flaws, flawOf(b))
		}
	}
	return flaws, err
}

// Case builds the source if its snapshots are gone.
func (c casebook) Case(ctx context.Context, id string) (patch.Case, error) {
	j := c.job
	bug, err := j.ledger.choose(id)
	if err != nil {
		return patch.Case{}, err
	}
	b, err := j.buildWith(ctx, bug)
	if err != nil {
		return patch.Case{}, err
	}
	h, err := b.harnessOf(bug)
	if err != nil {
		return patch.Case{}, err
	}
	brief, err := j.bugBrief(bug, b.target.Files)
	brief += "\n" + harnessesBrief([]fuzz.Harness{h})
	if bug.Analysis != nil {
		analysis, _ := json.MarshalIndent(bug.Analysis.Analysis, "", " ") // it was read from JSON
		brief += "\n\nAnother agent has analysed it, perhaps wrongly:\n" + agent.Quote("analysis", string(analysis))
	}
	if _, usual := languageOf(h).Tests(b.target, h); usual != "" || len(b.target.Settings.Test) > 0 {
		brief += "\n\nThe tests run with:\n" + agent.Quote("test", cmp.Or(strings.Join(b.target.Settings.Test, "\n"), strings.Replace(usual, " -json", "", 1)))
	}
	return patch.Case{Files: b.target.Files, Brief: brief, Place: j.workingPlace(languageOf(h), b.target.Files)}, err
}

func (c casebook) Verify(ctx context.Context, claim proof.Claim) (report.Verified, error) {
	return c.job.verify(ctx, claim)
}

// Settle records a proven patch, and puts the judge's word to the test: the
// duplicates of the bug that still crash with its diff are bugs again, and are returned.
func (c casebook) Settle(ctx context.Context, id string, mended patch.Case, diff []byte, patchFile string) (revived []patch.Flaw, err error) {
	j := c.job
	if err := j.ledger.amend(id, func(b *report.Bug) { b.Patch = patchFile }); err != nil {
		return nil, err
	}
	duplicates := slices.DeleteFunc(j.ledger.all(), func(b report.Bug) bool { return b.DuplicateOf != id })
	if len(duplicates) == 0 {
		return nil, nil
	}
	files, err := change.Apply(mended.Files, diff)
	if err != nil {
		return nil, err
	}
	b, err := j.build(ctx, recipe{name: "patched", files: files}, io.Discard)
	if err != nil {
		return nil, err
	}
	defer b.remove()
	for _, duplicate := range duplicates {
		if still, err := j.presenceIn(ctx, b, duplicate); err != nil {
			return nil, err
		} else if still != absent {
			j.emit.Notef("%s is no duplicate of %s: it still crashes with that patch", duplicate.ID, id)
			revived, err = append(revived, flawOf(duplicate)), errors.Join(err, j.ledger.amend(duplicate.ID, func(b *report.Bug) { b.DuplicateOf = "" }))
			if err != nil {
				return nil, err
			}
		}
	}
	return revived, nil
}

func (c casebook) Deliver(id string, diff []byte) error {
	j := c.job
	if behind := j.ledger.get(id).Behind; behind != "" {
		return fault.Input("this patch lies on top of %s; apply both with `git apply`", j.dir.File(behind))
	}
	if len(j.DroppedIn) > 0 {
		return fault.Input("the source of a drop-in target lives elsewhere; apply the patch there with `git apply`")
	}
	return change.ApplyToDir(strings.TrimSuffix(j.Dir, strings.TrimSuffix("/"+j.Scope, "/.")), j.pristine, diff)
}
