package fix

import (
	"cmp"
	"context"
	"os"
	"path"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

// Verify climbs the whole ladder again for a claimed run, trusting no earlier
// result. It proves diff if that is not nil, and else the run's own change.
func (p Pipeline) Verify(ctx context.Context, dir *run.Dir, request Request, diff []byte) (proof.Proof, error) {
	result, finished := Result(dir)
	if !finished {
		return proof.Proof{}, fault.Input("the run has no result yet; finish it with `caulk resume %s`", dir.Path)
	}
	j, err := p.open(ctx, dir, request)
	if err != nil {
		return proof.Proof{}, err
	}
	defer j.close()
	if err := j.loadScan(); err != nil {
		return proof.Proof{}, fault.Input("%w; start a new run", err)
	}
	if err := j.checkRecord(ctx, result); err != nil {
		return proof.Proof{}, err
	}
	c := claim{diff: diff, byModel: diff == nil && result.ByModel(), images: result.Proof.Inputs.Images}
	if len(result.Repairs) > 0 { // a diff that is handed in may be a model's too
		j.distrustBuilds()
	}
	if c.clears, err = j.findingsToClear(result); err != nil {
		return proof.Proof{}, err
	}
	if diff == nil {
		if c.diff, err = j.ownDiff(result); err != nil {
			return proof.Proof{}, err
		}
	}
	c.dir = dir.NextDir("verify")
	c.baselineDir = path.Join(c.dir, "baseline")
	if err := dir.Write(path.Join(c.dir, run.ChangeFile), c.diff); err != nil {
		return proof.Proof{}, err
	}
	if err := p.Boxes.Manager.RemoveSnapshot(j.snapshot()); err != nil {
		return proof.Proof{}, err
	}
	defer func() { _ = p.Boxes.Manager.RemoveSnapshot(j.snapshot()) }() // `caulk gc` finds one that is left
	return j.prove(ctx, c)
}

// checkRecord makes sure that a replay has the inputs that the proof names.
func (j *job) checkRecord(ctx context.Context, result report.Fix) error {
	digest, err := j.source.Digest()
	if err != nil {
		return err
	}
	if recorded := result.Proof.Inputs.Source; recorded != "" && recorded != digest {
		return fault.Input("%s is not the source that the proof names; start a new run", j.dir.File(run.SourceFile))
	}
	if !j.hasAdvisories(ctx, j.before.Advisories) {
		return cmp.Or(ctx.Err(), fault.Input("%s does not hold the advisories that the proof names; start a new run", j.dir.File(advisoriesDir)))
	}
	return nil
}

// findingsToClear are those that the run fixed or, if none, those that it set out to.
func (j *job) findingsToClear(result report.Fix) ([]finding.Finding, error) {
	if len(result.Fixed) > 0 {
		return result.Fixed, nil
	}
	var plan fixer.Plan
	err := j.dir.Load(planFile, &plan)
	return fixer.Cleared(j.before.Findings, fixer.Best(plan.Proposals)), err
}

func (j *job) ownDiff(result report.Fix) ([]byte, error) {
	name := cmp.Or(result.Patch, result.Candidate)
	if name == "" {
		return nil, fault.Input("the run made no change to verify; name one with --diff")
	}
	diff, err := os.ReadFile(name)
	if err != nil {
		return nil, fault.Input("%w; name a change with --diff", err)
	}
	if proof.DigestOf(diff) != result.Proof.Inputs.Diff {
		j.emit.Warnf("%s was edited after its proof; verifying it as it is now", name)
	}
	return diff, nil
}
