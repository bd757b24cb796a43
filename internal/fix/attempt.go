package fix

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// attempt is one set of bumps, made and put to the proof.
type attempt struct {
	Bumps []fixer.Bump `json:"bumps"`
	// Refusal says why the bumps could not be made; then there is no diff or proof.
	Refusal string   `json:"refusal,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// SideEffect is something besides the bumps that may be why a step failed.
	SideEffect string `json:"side_effect,omitempty"`
	// Alternatives are other ways to make some of the bumps.
	Alternatives []fixer.Bump `json:"alternatives,omitempty"`

	dir   string
	proof proof.Proof
}

func (a attempt) diffFile() string { return path.Join(a.dir, run.ChangeFile) }

func (j *job) try(ctx context.Context, number int, bumps []fixer.Bump) (attempt, error) {
	dir := fmt.Sprintf("attempts/%02d", number)
	a, err := run.Checkpoint(j.dir, path.Join(dir, "attempt.json"), func() (attempt, error) {
		if number > 1 {
			j.emit.Notef("narrowing down: attempt %d", number)
		}
		return j.resolve(ctx, attempt{Bumps: bumps, dir: dir}, j.source, j.before)
	})
	if a.dir = dir; err != nil || a.Refusal != "" {
		return a, err
	}
	diff, err := os.ReadFile(j.dir.File(a.diffFile()))
	if err != nil {
		return a, err
	}
	a.proof, err = j.prove(ctx, claim{diff: diff, clears: fixer.Cleared(j.before.Findings, bumps), dir: dir, baselineDir: baselineDir})
	j.proofs[proof.DigestOf(diff)] = a.proof
	return a, err
}

// resolve makes the bumps on base, which scanned gives the findings of. The diff is against the source.
func (j *job) resolve(ctx context.Context, a attempt, base tree.Tree, scanned scan.Result) (attempt, error) {
	log, err := j.dir.CreateLog(path.Join(a.dir, "upgrade.log"))
	if err != nil {
		return a, err
	}
	defer log.Close()
	end := j.emit.Begin("upgrade " + text.List(describe(a.Bumps), 3))
	resolution, err := j.makeBumps(ctx, base, scanned, a.Bumps, log)
	_, refused := errors.AsType[fixer.Refusal](err)
	if _, limited := errors.AsType[sandbox.LimitError](err); refused || limited {
		a.Refusal = err.Error()
		end(string(proof.Failed), a.Refusal)
		return a, nil
	}
	if err != nil {
		return a, err
	}
	diff, err := change.Diff(j.source, resolution.Files)
	if err != nil {
		return a, err
	}
	a.Alternatives = resolution.Alternatives
	if a.Notes, a.SideEffect = resolution.Notes, resolution.RaisedMinimum; a.SideEffect != "" {
		a.Notes = append(a.Notes, a.SideEffect)
	}
	defer end(string(proof.Passed), "")
	return a, j.dir.Write(a.diffFile(), diff)
}

func describe(bumps []fixer.Bump) []string {
	names := make([]string, len(bumps))
	for i, bump := range bumps {
		names[i] = bump.Package + " to " + text.ShortDigest(bump.To)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// explain says why an attempt's last bump was not delivered.
func (a attempt) explain(bump fixer.Bump) string {
	if a.Refusal != "" {
		return fmt.Sprintf("the upgrade to %s could not be made (%s)\n%s", bump.To, path.Join(a.dir, "upgrade.log"), a.Refusal)
	}
	step, _ := a.proof.Obstacle()
	verb := "fails at"
	if step.Status != proof.Failed {
		verb = "is unproven at"
	}
	reason := fmt.Sprintf("the upgrade to %s %s the step \"%s\"", text.ShortDigest(bump.To), verb, step.Title())
	if step.Log != "" {
		reason += " (" + step.Log + ")"
	}
	if a.SideEffect != "" && step.Status == proof.Failed && step.Name != proof.Rescan {
		reason += "; with it " + a.SideEffect
	}
	return reason + "\n" + step.Detail
}
