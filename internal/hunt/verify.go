package hunt

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/tree"
)

// prover climbs the crash ladder for one claim.
type prover struct {
	*job
	proof.Ladder
	claim proof.Claim
	bug   report.Bug

	// unpatched is the build that has the bug, and changed its files with the patch.
	unpatched *build
	harness   fuzz.Harness
	changed   tree.Tree
	patched   *build
	// refuzz runs once, for whichever step needs it first.
	refuzz func() (proof.Judgement, error)
	// others are the bugs that came up on the way.
	others []string
}

// Verify puts anybody's patch for one of a claimed run's bugs to the crash ladder.
func (p Pipeline) Verify(ctx context.Context, dir *run.Dir, request Request, claim proof.Claim) (report.Verified, error) {
	j, err := p.open(dir, request)
	if err != nil {
		return report.Verified{}, err
	}
	defer j.close()
	return j.verify(ctx, claim)
}

func (j *job) verify(ctx context.Context, claim proof.Claim) (_ report.Verified, err error) {
	v := &prover{job: j, claim: claim, Ladder: proof.Ladder{Record: j.dir, LogDir: j.dir.NextDir("verify"), Emit: j.emit}}
	if v.bug, err = j.ledger.choose(claim.Bug); err != nil {
		return report.Verified{}, err
	}
	v.refuzz = sync.OnceValues(func() (proof.Judgement, error) { return v.fuzzAfresh(ctx) })
	defer v.clearUp()
	rungs := []func(context.Context) error{v.prepare, v.vet, v.buildPatched, v.reproduce, v.runTests}
	if !claim.Quick {
		rungs = append(rungs, v.compareCoverage, v.fuzz, v.challenge)
	}
	for _, rung := range rungs {
		if err := rung(ctx); err != nil {
			return report.Verified{}, err
		}
	}
	if claim.Quick {
		return report.Verified{Proof: v.Proof}, nil
	}
	return v.conclude()
}

func (v *prover) prepare(ctx context.Context) (err error) {
	if err := v.dir.Write(v.File(run.ChangeFile), v.claim.Diff); err != nil {
		return err
	}
	if v.unpatched, err = v.buildWith(ctx, v.bug); err != nil {
		return err
	}
	if v.harness, err = v.unpatched.harnessOf(v.bug); err != nil {
		return err
	}
	shop, err := v.shop(ctx)
	if err != nil {
		return err
	}
	digest, err := v.unpatched.target.Files.Digest()
	engine, engineVersion := v.Manager.Engine(ctx, v.Isolation)
	v.Proof.Inputs = proof.Inputs{
		Source: digest, Diff: proof.DigestOf(v.claim.Diff), Root: shop.Root.String(), Limits: v.Limits.WithDefaults(),
		Isolation: v.Isolation, BuildIsolation: v.BuildIsolation, WeakIsolation: v.IsWeak(),
		Tools: map[string]string{"caulk": v.Version, engine: engineVersion, v.harness.Language: v.harness.Toolchain},
	}
	return err
}

func (v *prover) clearUp() {
	if v.patched != nil {
		v.patched.remove()
	}
	_ = os.RemoveAll(v.grownCorpus().dir)
}

func (v *prover) buildPatched(ctx context.Context) error {
	return v.Climb(proof.Step{Name: proof.Build, Command: "caulk: build the harnesses, instrumented"}, func(log io.Writer) (_ proof.Judgement, err error) {
		r := recipe{name: "patched", files: v.changed, measure: true}
		for _, known := range inputsOf(v.bug) {
			h, _ := v.unpatched.harness(known.Harness)
			r.only = append(r.only, h.Language)
		}
		if v.patched, err = v.build(ctx, r, log); err == nil {
			for _, h := range v.unpatched.Harnesses {
				if _, missing := v.patched.need(h.Name); missing != nil && slices.Contains(r.only, h.Language) {
					err = missing
				}
			}
		}
		if isTheCodes(err) {
			return proof.Objectf("%v", err), nil
		} else if err != nil {
			return proof.Judgement{}, err
		}
		return proof.Judgement{Detail: v.patched.describe()}, nil
	})
}

// conclude writes the proof and, if that holds, the patch with its regression test.
func (v *prover) conclude() (report.Verified, error) {
	result := report.Verified{Run: v.dir.Path, Bug: v.bug.ID, Proof: v.Proof, Regression: v.dir.File(v.bug.Regression), OtherBugs: []report.Bug{}}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(v.others))) {
		result.OtherBugs = append(result.OtherBugs, located(v.ledger.get(id), v.dir, v.Request))
	}
	_, reportErr := v.writeReports()
	patch, err := v.Conclude(v.bug.ID, v.patchWithTest)
	result.Patch = patch
	return result, errors.Join(reportErr, err)
}

func (v *prover) regression() (tree.Edits, error) {
	input, err := v.ledger.read(v.bug.Reproducer)
	return languageOf(v.harness).Regression(v.unpatched.target, v.harness, v.bug.ID, input), err
}

func (v *prover) patchWithTest() ([]byte, error) {
	test, err := v.regression()
	if err != nil {
		return nil, err
	}
	whole, err := v.changed.With(test)
	if err != nil { // a file stands where its directory would be
		whole = v.changed
	}
	base, err := v.unpatched.target.Files.With(v.withoutHarness())
	if err != nil {
		return nil, err
	}
	return change.Diff(base, whole)
}

// withoutHarness returns the edits that take out the bug's harness if an agent
// wrote that, and any that shares a manifest with it. The regression test needs them.
func (v *prover) withoutHarness() tree.Edits {
	edits := tree.Edits{}
	for range 2 {
		for _, w := range v.written {
			if w.Name == v.harness.Name || slices.ContainsFunc(w.Files, func(name string) bool { _, shared := edits[name]; return shared }) {
				for _, name := range w.Files {
					edits[name] = v.pristine.File(name)
				}
			}
		}
	}
	return edits
}
