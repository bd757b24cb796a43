package fix

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/tree"
)

// deliver is the only step that touches the checkout. It can be repeated.
func (j *job) deliver(ctx context.Context, result report.Fix) (report.Fix, error) {
	wantsBranch := j.Branch != "" && j.Branch != result.Branch
	if result.Patch == "" || !j.Apply && !wantsBranch {
		return result, nil
	}
	diff, err := os.ReadFile(result.Patch)
	if err != nil {
		return result, err
	}
	if proof.DigestOf(diff) != result.Proof.Inputs.Diff {
		return result, fault.Input("%s was edited after its proof; check it with `caulk verify`, and apply it with `git apply`", result.Patch)
	}
	if wantsBranch {
		if err := j.Checkout.CreateBranch(ctx, j.Branch, j.Revision.Commit, diff, result.CommitMessage()); err != nil {
			return result, fmt.Errorf("%w\nthe proven patch is %s", err, result.Patch)
		}
		result.Branch = j.Branch
	}
	if j.Apply {
		if err := j.applyToCheckout(diff); err != nil {
			return result, fmt.Errorf("%w\nthe proven patch is %s", err, result.Patch)
		}
		result.Applied = true
	}
	return result, j.dir.Save(resultFile, result)
}

// applyToCheckout writes nothing unless every file is as the run found it, or as the patch leaves it.
func (j *job) applyToCheckout(diff []byte) error {
	changed, err := change.Apply(j.source, diff)
	if err != nil {
		return err
	}
	edits, err := j.source.EditsTo(changed)
	if err != nil {
		return err
	}
	current, err := tree.FromDir(j.Checkout.Root, edits.Paths())
	if err != nil {
		return err
	}
	for _, name := range edits.Paths() {
		done, doneErr := tree.Same(current.File(name), edits[name])
		untouched, untouchedErr := tree.Same(current.File(name), j.source.File(name))
		switch err := errors.Join(doneErr, untouchedErr); {
		case err != nil:
			return err
		case done:
			delete(edits, name)
		case !untouched:
			return fault.Input("%s has changed since the run began, so nothing was applied; run `caulk fix` again, or merge by hand", name)
		}
	}
	root, err := os.OpenRoot(j.Checkout.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return edits.WriteTo(root)
}
