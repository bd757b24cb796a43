package hunt

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/text"
)

// challenge sets a fresh agent on a patch. Only an input that it finds can count against that, never its word.
func (v *prover) challenge(ctx context.Context) error {
	if !v.team.Has(role.Challenger().Definition) {
		return nil
	}
	id := fmt.Sprintf("challenger-%s-%s", v.bug.ID, cmp.Or(v.claim.Name, path.Base(v.LogDir)))
	return v.Climb(proof.Step{Name: proof.Challenge, Command: "caulk: have a fresh agent try to bring the bug back"}, func(io.Writer) (proof.Judgement, error) {
		brief, err := v.bugBrief(v.bug, v.unpatched.target.Files)
		if err != nil {
			return proof.Judgement{}, err
		}
		// The input is kept, so a proof that is resumed can judge it again.
		kept := path.Join("agents", id, "input")
		judge := func(ctx context.Context, input []byte) (proof.Judgement, error) {
			judgement, err := v.judgeFind(ctx, input)
			if err == nil && len(judgement.Objections) > 0 {
				err = v.dir.Write(kept, input)
			}
			return judgement, asMistake(err)
		}
		try := v.patched.tryTool(func(h fuzz.Harness, input []byte, t trial) (err error) {
			if h.Name == v.harness.Name && slices.ContainsFunc(t.crashes, v.isTheBug) { // whether or not it is submitted
				_, err = judge(ctx, input)
			}
			return err
		})
		outcome, err := agent.Run(ctx, v.team, role.Challenger(), agent.Job[role.Find]{
			ID: id, Place: v.workingPlace(languageOf(v.harness), v.changed), Tools: []agent.Tool{try},
			Brief: strings.Join([]string{"Before the patch: " + brief, "The patch:", agent.Quote("patch", string(v.claim.Diff)), harnessesBrief([]fuzz.Harness{v.harness})}, "\n\n"),
			Check: func(ctx context.Context, w *agent.Workspace, find role.Find) (agent.Verdict, error) {
				_, input, err := v.patched.inputOf(ctx, w, v.harness.Name, find.Input)
				if err != nil {
					return agent.Verdict{}, err
				}
				judgement, err := judge(ctx, input)
				beaten := len(judgement.Objections) > 0
				return agent.Verdict{Accepted: beaten, Final: beaten, Text: cmp.Or(strings.Join(judgement.Objections, "\n"), "That input does not count against the patch.")}, err
			},
		})
		if err != nil {
			return proof.Judgement{}, err
		}
		if input, err := v.ledger.read(kept); err == nil {
			if judgement, err := v.judgeFind(ctx, input); err != nil || len(judgement.Objections) > 0 {
				return judgement, err
			}
		}
		if !outcome.IsOver() && v.claim.ByModel { // the patcher waits with it, and resuming takes both up
			return proof.Judgement{}, outcome.Setback()
		}
		if !outcome.IsOver() || outcome.End == agent.Declined || outcome.End == agent.Limited && outcome.Spent.ToolCalls == 0 {
			return proof.Judgement{Undecided: true, Detail: "the agent " + outcome.Ending()}, nil
		}
		if outcome.Spent.ToolCalls == 0 {
			return proof.Judgement{Detail: "a fresh agent was shown the patch, and tried nothing against it"}, nil
		}
		return proof.Judgement{Detail: fmt.Sprintf("a fresh agent did not bring the bug back, in %s", text.Count(int(outcome.Spent.ToolCalls), "tool call"))}, nil
	})
}
