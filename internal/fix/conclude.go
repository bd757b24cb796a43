package fix

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// conclude writes the patch, the proof and the summary. The paths in its
// result are relative to the run, which may be moved.
func (j *job) conclude(ctx context.Context, selected []finding.Finding, plan fixer.Plan, outcome narrowed) (report.Fix, error) {
	result := report.Fix{
		Summary: run.SummaryFile, Root: j.Checkout.Root, Revision: j.Revision, Proof: proof.None(),
		Fixed: []finding.Finding{}, Unfixed: []finding.Explained{}, Introduced: []finding.Finding{},
		Ignored: j.before.Ignored, NotChecked: j.before.NotChecked, Incomplete: j.before.Incomplete(),
		Changes: []fixer.Move{}, Files: []string{}, Notes: slices.Concat(j.before.Warnings, j.caveats()),
		Repairs: outcome.repairs, Agents: agent.SummaryOf(j.dir),
	}
	var err error
	if outcome.proven.Bumps != nil {
		result.Patch = run.PatchFile
		_ = os.Remove(j.dir.File(run.CandidateFile)) // from before a model was asked
		err = j.adopt(ctx, outcome.proven, run.PatchFile, &result)
	} else if outcome.candidate.Bumps != nil {
		result.Candidate = run.CandidateFile
		err = j.adopt(ctx, outcome.candidate, run.CandidateFile, &result)
	}
	if err != nil {
		return result, err
	}
	result.NotSelected = finding.Except(ownFindings(j.before.Findings), slices.Concat(selected, result.Fixed))
	for _, f := range finding.Except(selected, result.Fixed) {
		result.Unfixed = append(result.Unfixed, finding.Explained{Finding: f, Reason: whyUnfixed(f, plan, outcome) + whyUnrepaired(f, outcome.repairs)})
	}
	return result, errors.Join(j.dir.Save(run.ProofFile, result.Proof), j.dir.Write(run.SummaryFile, result.Markdown()))
}

func (j *job) adopt(ctx context.Context, a attempt, name string, result *report.Fix) error {
	diff, err := os.ReadFile(j.dir.File(a.diffFile()))
	if err != nil {
		return err
	}
	result.Proof = a.proof
	if changed, err := change.Apply(j.source, diff); err == nil { // the proof says why one does not apply
		edits, editsErr := j.source.EditsTo(changed)
		after, scanErr := j.scanAfter(ctx, changed, a.proof)
		if err := errors.Join(editsErr, scanErr); err != nil {
			return err
		}
		gone, brought := compareScans(j.before, after)
		result.Files = edits.Paths()
		if result.Changes, err = j.moves(ctx, changed, a.Bumps, gone); err != nil {
			return err
		}
		if a.proof.Verdict == proof.Proven {
			result.Fixed, result.Introduced, result.Notes = ownFindings(gone), ownFindings(brought), slices.Concat(result.Notes, a.Notes, passedOver(a.Bumps), j.beyondTheProof(result.Files))
			result.Unfixed = stillShipped(finding.Except(j.before.Findings, gone), gone)
		}
	}
	return j.dir.Write(name, diff)
}

func passedOver(bumps []fixer.Bump) (notes []string) {
	for _, b := range bumps {
		if b.InsteadOf != "" {
			notes = append(notes, fmt.Sprintf("%s goes to %s, since %s, the lowest with the fix, did not hold", b.Package, b.To, b.InsteadOf))
		}
	}
	return notes
}

// stillShipped are the findings that the source is rid of, and its image is not.
func stillShipped(left, gone []finding.Finding) []finding.Explained {
	shipped := []finding.Explained{}
	for _, f := range left {
		if f.ChosenBy != "" && slices.ContainsFunc(gone, func(fixed finding.Finding) bool {
			return fixed.Path == f.ChosenBy && fixed.ID == f.ID && fixed.Package == f.Package
		}) {
			reason := fmt.Sprintf("it is fixed in %s, and the rebuilt image still has it in /%s; see where the Dockerfile takes that from", f.ChosenBy, f.Image.File)
			shipped = append(shipped, finding.Explained{Finding: f, Reason: reason})
		}
	}
	return shipped
}

// caveats say what the scan could not see.
func (j *job) caveats() (notes []string) {
	for _, project := range j.before.Projects {
		if project.Caveat != "" {
			notes = append(notes, project.File+": "+project.Caveat)
		}
	}
	unconfirmed := finding.Select(j.Reported, func(reported finding.Finding) bool {
		return !slices.ContainsFunc(j.before.All(), func(f finding.Finding) bool { return isReported(f, reported) })
	})
	if len(unconfirmed) > 0 {
		notes = append(notes, "caulk does not find these of the other scanner's findings in the source or a fresh build, so a rebuild may clear them: "+text.List(finding.IDs(unconfirmed), 10))
	}
	return notes
}

// beyondTheProof says where the checkout differs from what was proven.
func (j *job) beyondTheProof(changed []string) []string {
	var notes []string
	if j.Revision.Dirty {
		notes = append(notes, "the proof includes the checkout's uncommitted changes, which neither the patch nor a branch holds")
	}
	for _, name := range changed {
		list := path.Join(path.Dir(name), "vendor", "modules.txt")
		if _, err := os.Stat(filepath.Join(j.Checkout.Root, list)); err == nil && path.Base(name) == "go.mod" && j.source.File(list) == nil {
			notes = append(notes, fmt.Sprintf("git ignores %s, so the patch leaves it out; run `go mod vendor` after applying", path.Dir(list)))
		}
	}
	return notes
}

func whyUnfixed(f finding.Finding, plan fixer.Plan, outcome narrowed) string {
	for i := range slices.Backward(plan.Proposals) { // of several for one finding, the narrowest comes last
		// The lowest version that was tried for f is the most telling.
		for _, s := range slices.Backward(outcome.setbacks[i]) {
			if s.bump.IsFor(f) {
				return s.attempt.explain(s.bump)
			}
		}
	}
	for _, unfixable := range plan.Unfixable {
		if finding.Compare(unfixable.Finding, f) == 0 {
			return unfixable.Reason
		}
	}
	return "no upgrade that was proven clears it"
}

func whyUnrepaired(f finding.Finding, repairs []report.Repair) string {
	for _, r := range repairs {
		if r.Package == golang.PackageToRaise(f) && r.Path == f.Path && r.Reason != "" {
			return "\nan agent could not mend that: " + r.Reason
		}
	}
	return ""
}

// Reconsider has a finished run that left findings go on to repair them, if it has not been delivered. All else that it did is kept.
func Reconsider(dir *run.Dir) error {
	if result, finished := Result(dir); !finished || len(result.Unfixed) == 0 || result.Applied || result.Branch != "" {
		return nil
	}
	return os.Remove(dir.File(run.ResultFile))
}

// located gives a stored result the paths of where its run is now.
func located(result report.Fix, dir *run.Dir) report.Fix {
	result.Run, result.Agents = dir.Path, agent.SummaryOf(dir)
	for _, name := range []*string{&result.Patch, &result.Candidate, &result.Summary} {
		if *name != "" {
			*name = dir.File(filepath.Base(*name))
		}
	}
	return result
}

// Result returns the result of a run, or false if it has none yet.
func Result(dir *run.Dir) (report.Fix, bool) {
	var result report.Fix
	err := dir.Load(run.ResultFile, &result)
	return located(result, dir), err == nil
}
