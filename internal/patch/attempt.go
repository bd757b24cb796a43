package patch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

const mostRemarks = 5

// attempt is one patcher's work on one bug.
type attempt struct {
	*job
	bug Flaw
	// name is its directory in the run.
	name   string
	matter Case
	// revived were taken for duplicates of the bug, and its patch does not mend them.
	revived []Flaw
}

// draft is the last change that was put to the whole proof.
type draft struct {
	Proof proof.Proof `json:"proof"`
	// Verified is the proof's directory, with change.diff and, if it holds, patch.diff.
	Verified    string `json:"verified"`
	Explanation string `json:"explanation"`
	Round       int    `json:"round"`
}

func (a *attempt) file(name string) string { return path.Join(a.name, name) }

func (a *attempt) agentID(r role.Definition) string {
	return fmt.Sprintf("%s-%s-%s", r.Name, a.bug.ID, path.Base(a.name))
}

// run saves its result only if the patcher's end is final.
func (a *attempt) run(ctx context.Context) (result report.Patch, err error) {
	if a.dir.Has(a.file(run.ResultFile)) {
		err = a.dir.Load(a.file(run.ResultFile), &result)
		return result, err
	}
	a.emit.Notef("patching %s %s", a.bug.ID, a.bug.Title)
	if a.matter, err = a.Case(ctx, a.bug.ID); err != nil {
		return result, err
	}
	outcome, err := agent.Run(ctx, a.Team(), role.Patcher(), agent.Job[role.Change]{
		ID: a.agentID(role.Patcher().Definition), Brief: fmt.Sprintf("%s\n\nYou have %s.", a.matter.Brief, text.Count(a.Rounds, "round")),
		Place: a.matter.Place, Tools: []agent.Tool{a.proveTool()}, Check: a.climb, Rounds: a.Rounds,
	})
	if err != nil {
		return result, err
	}
	if result, err = a.conclude(ctx, outcome.Record); err != nil {
		return result, err
	}
	if err := a.dir.Write(result.Summary, result.Document()); err != nil || !outcome.IsOver() && result.Diff == "" {
		return result, err
	}
	return result, a.dir.Save(a.file(run.ResultFile), result)
}

func (a *attempt) claimOf(ctx context.Context, w *agent.Workspace, newFiles []string) (proof.Claim, error) {
	files, err := w.Changed(ctx, newFiles)
	if err != nil {
		return proof.Claim{}, err
	}
	diff, err := change.Diff(a.matter.Files, files)
	if err == nil && len(diff) == 0 {
		err = agent.Mistake("You have changed nothing yet.")
	}
	return proof.Claim{Bug: a.bug.ID, Diff: diff, Time: a.Time, ByModel: true, Name: strings.TrimPrefix(proof.DigestOf(diff), "sha256:")[:8]}, err
}

func (a *attempt) proveTool() agent.Tool {
	return agent.NewTool("prove", "In fresh sandboxes, vet your change, build it, replay what shows the flaw, and run the tests.",
		func(ctx context.Context, w *agent.Workspace, _ struct{}) (string, error) {
			claim, err := a.claimOf(ctx, w, nil)
			if err != nil {
				return "", err
			}
			claim.Quick = true
			verified, err := a.Verify(ctx, claim)
			if verified.Proof.Verdict == proof.Proven {
				return "These steps pass. Submit, for the rest of the proof.", err
			}
			return agent.Quote("evidence", verified.Proof.Evidence(a.dir)), err
		})
}

// climb is one round.
func (a *attempt) climb(ctx context.Context, w *agent.Workspace, submitted role.Change) (agent.Verdict, error) {
	claim, err := a.claimOf(ctx, w, submitted.NewFiles)
	if err != nil {
		return agent.Verdict{}, err
	}
	var d draft
	if a.dir.Load(a.file(draftFile), &d) != nil || d.Proof.Inputs.Diff != proof.DigestOf(claim.Diff) { // the same change gets the same answer
		verified, err := a.Verify(ctx, claim)
		if err != nil {
			return agent.Verdict{}, err
		}
		d = draft{verified.Proof, path.Dir(verified.Proof.Steps[0].Log), text.Shorten(secret.Redact(submitted.Summary), 2000), d.Round + 1}
		if err := a.dir.Save(a.file(draftFile), d); err != nil {
			return agent.Verdict{}, err
		}
	}
	return agent.VerdictOn(d.Proof.Verdict == proof.Proven, d.Proof.Verdict == proof.Refuted, d.Proof.Evidence(a.dir)), nil
}

func (a *attempt) conclude(ctx context.Context, patcher agent.Record) (report.Patch, error) {
	d := draft{Proof: proof.None()}
	if err := a.dir.Load(a.file(draftFile), &d); err != nil && !errors.Is(err, os.ErrNotExist) {
		return report.Patch{}, err
	}
	result := report.Patch{Bug: a.bug.ID, Title: a.bug.Title, Proof: d.Proof, Rounds: d.Round, Explanation: d.Explanation, Review: []string{}, Summary: a.file(run.SummaryFile)}
	if d.Proof.Verdict != proof.Proven {
		result.Reason = "the patcher " + patcher.Ending()
	}
	if d.Verified == "" {
		return result, nil
	}
	diff, err := os.ReadFile(a.dir.File(path.Join(d.Verified, run.ChangeFile)))
	if err != nil {
		return result, err
	}
	if step, found := d.Proof.Obstacle(); found {
		if result.Candidate = a.file(run.CandidateFile); d.Proof.Verdict == proof.Incomplete {
			result.Reason = fmt.Sprintf("the proof is incomplete at the step %q; once that is mended, `caulk verify --diff` proves the change", step.Title())
		}
		return result, a.dir.Write(result.Candidate, diff)
	}
	whole, err := os.ReadFile(a.dir.File(path.Join(d.Verified, run.PatchFile)))
	if err != nil {
		return result, err
	}
	result.Diff, result.Digest = a.file(run.PatchFile), proof.DigestOf(whole)
	if err := a.dir.Write(result.Diff, whole); err != nil {
		return result, err
	}
	if result.Review, err = a.review(ctx, diff); err != nil {
		return result, err
	}
	a.revived, err = a.Settle(ctx, a.bug.ID, a.matter, diff, result.Diff)
	return result, err
}

// review is advice, so a reviewer that gives none stops nothing.
func (a *attempt) review(ctx context.Context, diff []byte) ([]string, error) {
	remarks := []string{}
	if !a.Team().Has(role.Reviewer().Definition) {
		return remarks, nil
	}
	outcome, err := agent.Run(ctx, a.Team(), role.Reviewer(), agent.Job[role.Review]{
		ID: a.agentID(role.Reviewer().Definition), Brief: "The patch:\n" + agent.Quote("patch", string(diff)) + "\n\nBefore it: " + a.matter.Brief,
	})
	review, _ := outcome.Result()
	for _, remark := range review.Remarks[:min(len(review.Remarks), mostRemarks)] {
		remarks = append(remarks, text.Shorten(remark, 500))
	}
	return remarks, err
}
