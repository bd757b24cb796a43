package eval

import (
	"context"
	"errors"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/patch"
)

const (
	// seedTime is not used up: one of the case's seeds crashes.
	seedTime    = time.Minute
	patchRounds = 4
)

// patchers are the roles whose submissions are put to a proof.
func patchers() []string { return []string{role.Patcher().Name, role.Repairer().Name} }

// mend is the task of the suite patches. The hunt that comes first uses no model.
func (t *trial) mend(ctx context.Context) (verdict, error) {
	hunted := hunt.Request{Time: seedTime, MaxBugs: 1}
	found, err := t.hunt(ctx, t.hunter(agent.Agency{}), &hunted)
	if err != nil {
		return verdict{}, err
	}
	if len(found.Bugs) == 0 {
		return verdict{}, errors.New("the case's seed does not crash on this machine; run `caulk doctor --with clang`")
	}
	book, err := t.hunter(t.Agency).OpenCasebook(t.dir, hunted)
	if err != nil {
		return verdict{}, err
	}
	result, err := patch.Run(ctx, book, patch.Request{Bug: found.Bugs[0].ID, Rounds: patchRounds, Time: fuzzTime})
	if err != nil {
		return verdict{}, err
	}
	if t.patch = result.Patches[0].Diff; t.patch == "" {
		return failf("no proven patch: %s", result.Patches[0].Reason), nil
	}
	files, err := t.patched(ctx)
	if err != nil {
		return verdict{}, err
	}
	return t.checkHidden(ctx, files)
}
