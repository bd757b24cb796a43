package loghunt

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/replay"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// prover climbs an incident's ladder for one claim.
type prover struct {
	*job
	proof.Ladder
	claim    proof.Claim
	incident report.Incident

	unpatched, patched replay.Build
	changed            tree.Tree
}

func (j *job) verify(ctx context.Context, claim proof.Claim) (_ report.Verified, err error) {
	v := &prover{job: j, claim: claim, Ladder: proof.Ladder{Record: j.dir, LogDir: j.dir.NextDir("verify"), Emit: j.emit}}
	if v.incident, err = j.ledger.choose(claim.Bug); err != nil {
		return report.Verified{}, err
	}
	defer func() { v.patched.Remove() }()
	rungs := []func(context.Context) error{j.openIndex, v.prepare, v.vet, v.buildPatched, v.replay, v.runTests, v.compareTraffic}
	if claim.Quick {
		rungs = rungs[:len(rungs)-1]
	}
	for _, rung := range rungs {
		if err := rung(ctx); err != nil {
			return report.Verified{}, err
		}
	}
	result := report.Verified{Run: j.dir.Path, Bug: v.incident.ID, Proof: v.Proof, OtherBugs: []report.Bug{}}
	if !claim.Quick {
		result.Patch, err = v.Conclude(v.incident.ID, func() ([]byte, error) { return change.Diff(j.source, v.changed) })
	}
	return result, err
}

// prepare also makes sure that the incident still shows, or any patch would pass.
func (v *prover) prepare(ctx context.Context) (err error) {
	if err := v.dir.Write(v.File(run.ChangeFile), v.claim.Diff); err != nil {
		return err
	}
	if v.unpatched, err = v.built(ctx); err != nil {
		return err
	}
	first := v.incident.Replays[0]
	if why, err := first.Confirm(ctx, v.unpatched, v.File("before")); err != nil {
		return v.asInput(err)
	} else if why != "" {
		return fault.Input("the incident no longer shows on the unpatched application (%s), so no patch can be proven; make its seed give the same data each time", why)
	}
	digest, err := v.source.Digest()
	engine, version := v.Manager.Engine(ctx, v.Isolation)
	v.Proof.Inputs = proof.Inputs{
		Source: digest, Diff: proof.DigestOf(v.claim.Diff), Root: v.unpatched.Spec.Root.String(), Limits: v.Limits.WithDefaults(),
		Isolation: v.Isolation, WeakIsolation: v.IsWeak(), Tools: map[string]string{"caulk": v.Version, engine: version},
	}
	return err
}

// sourceFile is all that a model's patch may touch. A build would download what a manifest names.
var sourceFile = text.Pattern(`(?i)\.(py|[cm]?[jt]sx?|go|rb|php|java|kt|scala|cs|rs|c|cc|cpp|h|exs?|lua|pl|pm|html?|tmpl|j2|jinja2?|erb|ejs|hbs|vue)$`)

func (v *prover) vet(ctx context.Context) (err error) {
	v.changed, err = v.Vet(ctx, proof.Vetting{Source: v.source, Scope: v.Scope, Diff: v.claim.Diff, Rules: v.rules, Hook: v.Agency.Hook.Objections})
	return err
}

func (v *prover) rules(_ tree.Tree, edits tree.Edits) (_ change.Rules, objections []change.Objection, _ error) {
	seeding := strings.FieldsFunc(strings.Join(v.app().Seed, " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|<>='\"", r) })
	for _, name := range edits.Paths() {
		if slices.ContainsFunc(seeding, func(word string) bool { return name == path.Join(v.Scope, word) }) {
			objections = append(objections, change.Objection{Path: name, Reason: "it seeds the data by which the proof judges"})
		} else if v.claim.ByModel && (!sourceFile().MatchString(name) || !tree.Within(name, v.Scope) && name != v.incident.Fault.File) {
			objections = append(objections, change.Objection{Path: name, Reason: "a model's patch may change only the application's source code"})
		}
	}
	return change.Rules{Protected: v.Protected, ByModel: v.claim.ByModel}, objections, nil
}

// orBroken makes an application that does not start the patch's fault.
func orBroken(j proof.Judgement, err error) (proof.Judgement, error) {
	if _, isBroken := errors.AsType[replay.Broken](err); isBroken {
		return proof.Objectf("%v", err), nil
	}
	return j, err
}

func (v *prover) buildPatched(ctx context.Context) error {
	return v.Climb(proof.Step{Name: proof.Build, Command: "caulk: build, seed and start the application"}, func(io.Writer) (_ proof.Judgement, err error) {
		if v.patched, err = v.buildOf(ctx, v.changed, "patched", v.File("build")); err == nil {
			err = v.patched.Serve(ctx, v.File("build"), func(replay.Copy) error { return nil })
		}
		return orBroken(proof.Judgement{Detail: "it starts"}, err)
	})
}

func (v *prover) runTests(ctx context.Context) error {
	if len(v.unpatched.Suite(proof.Test).Checks) == 0 {
		v.NoTests()
		return nil
	}
	return v.Compare(v.unpatched.Suite(proof.Services, proof.Test), func(isChanged bool, logDir string, work func(proof.Runner) error) error {
		if isChanged {
			return v.patched.Fresh(ctx, logDir, work)
		}
		return v.unpatched.Fresh(ctx, logDir, work)
	})
}
