package fix

import (
	"context"
	"fmt"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

// deliver is the only step that touches the checkout. It can be repeated.
func (j *job) deliver(ctx context.Context, result report.Fix) (report.Fix, error) {
	wantsBranch := j.Branch != "" && j.Branch != result.Branch
	if result.Patch == "" || !j.Apply && !wantsBranch {
		return result, nil
	}
	diff, err := proof.ReadProven(result.Patch, result.Proof.Inputs.Diff)
	if err != nil {
		return result, err
	}
	if wantsBranch {
		if err := j.Checkout.CreateBranch(ctx, j.Branch, j.Revision.Commit, diff, result.CommitMessage()); err != nil {
			return result, fmt.Errorf("%w\nthe proven patch is %s", err, result.Patch)
		}
		result.Branch = j.Branch
	}
	if j.Apply {
		if err := change.ApplyToDir(j.Checkout.Root, j.source, diff); err != nil {
			return result, fmt.Errorf("%w\nthe proven patch is %s", err, result.Patch)
		}
		result.Applied = true
	}
	return result, j.dir.Save(run.ResultFile, result)
}
