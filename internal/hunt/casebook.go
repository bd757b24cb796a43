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
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/tree"
)

// PatchesDir holds what models have written for a run's bugs.
const PatchesDir = "patches"

// Casebook is a claimed run, opened for a pipeline that has its bugs mended.
type Casebook struct {
	Team *agent.Team
	job  *job
}

// OpenCasebook builds and tests at the level that code by a model needs. It must be closed.
func (p Pipeline) OpenCasebook(dir *run.Dir, request Request) (Casebook, error) {
	j, err := p.open(dir, request)
	if err != nil {
		return Casebook{}, err
	}
	j.distrustBuilds()
	return Casebook{j.team, j}, nil
}

// Close brings the run's summaries up to date.
func (c Casebook) Close() (report.Hunt, error) {
	defer c.job.close()
	return c.job.writeReports()
}

// Choose returns the bug whose ID starts with id, or if that is empty all that are the target's to mend.
func (c Casebook) Choose(id string) ([]report.Bug, error) {
	bugs, err := c.job.ledger.chooseAll(id)
	return slices.DeleteFunc(bugs, func(b report.Bug) bool {
		return id == "" && (!isNew(b) || b.DuplicateOf != "" || b.Fault == crash.HarnessFault)
	}), err
}

// Case is one bug, with all that its patcher needs.
type Case struct {
	report.Bug
	// Files have the bug.
	Files tree.Tree
	Brief string
	Place func(context.Context) (agent.Place, error)
}

// Case builds the source if its snapshots are gone.
func (c Casebook) Case(ctx context.Context, id string) (Case, error) {
	j := c.job
	bug, err := j.ledger.choose(id)
	if err != nil {
		return Case{}, err
	}
	b, err := j.buildWith(ctx, bug)
	if err != nil {
		return Case{}, err
	}
	h, err := b.harnessOf(bug)
	if err != nil {
		return Case{}, err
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
	return Case{bug, b.target.Files, brief, j.workingPlace(languageOf(h), b.target.Files)}, err
}

// Verify is Pipeline.Verify.
func (c Casebook) Verify(ctx context.Context, claim Claim) (report.Verified, error) {
	return c.job.verify(ctx, claim)
}

// Settle records a proven patch, and puts the judge's word to the test: the
// duplicates of the bug that still crash with its diff are bugs again, and are returned.
func (c Casebook) Settle(ctx context.Context, mended Case, diff []byte, patchFile string) (revived []report.Bug, err error) {
	j := c.job
	if err := j.ledger.amend(mended.ID, func(b *report.Bug) { b.Patch = patchFile }); err != nil {
		return nil, err
	}
	duplicates := slices.DeleteFunc(j.ledger.all(), func(b report.Bug) bool { return b.DuplicateOf != mended.ID })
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
			j.emit.Notef("%s is no duplicate of %s: it still crashes with that patch", duplicate.ID, mended.ID)
			revived, err = append(revived, duplicate), errors.Join(err, j.ledger.amend(duplicate.ID, func(b *report.Bug) { b.DuplicateOf = "" }))
			if err != nil {
				return nil, err
			}
		}
	}
	return revived, nil
}

// Deliver writes a patch into the directory that was hunted.
func (c Casebook) Deliver(id string, patch []byte) error {
	j := c.job
	if behind := j.ledger.get(id).Behind; behind != "" {
		return fault.Input("this patch lies on top of %s; apply both with `git apply`", j.dir.File(behind))
	}
	if len(j.DroppedIn) > 0 {
		return fault.Input("the source of a drop-in target lives elsewhere; apply the patch there with `git apply`")
	}
	return change.ApplyToDir(strings.TrimSuffix(j.Dir, strings.TrimSuffix("/"+j.Scope, "/.")), j.pristine, patch)
}
