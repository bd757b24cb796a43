package hunt

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/run"
)

func (v *prover) compareCoverage(ctx context.Context) error {
	return v.Climb(proof.Step{Name: proof.Coverage, Command: "caulk: replay the corpus, and compare the code that it reaches"}, func(log io.Writer) (proof.Judgement, error) {
		inputs, err := v.corpusOf(v.harness.Name).inputs(v.harness)
		if err != nil {
			return proof.Judgement{}, err
		}
		before, err := v.surveyUnpatched(ctx, inputs, log)
		if isTheCodes(err) {
			return proof.Judgement{Undecided: true, Detail: "even without the patch, " + err.Error()}, nil
		} else if err != nil {
			return proof.Judgement{}, err
		}
		judgement, err := v.judgeCoverage(ctx, before, slices.DeleteFunc(inputs, func(input []byte) bool { return !before.Sound[fuzz.EntryName(input)] }))
		if isTheCodes(err) {
			return proof.Objectf("%v", err), nil
		}
		return judgement, err
	})
}

// surveyUnpatched is done once for a corpus, however many patches are tried.
func (v *prover) surveyUnpatched(ctx context.Context, inputs [][]byte, log io.Writer) (survey, error) {
	about := []byte(v.harness.Name + v.bug.Behind)
	for _, input := range inputs {
		about = append(about, fuzz.EntryName(input)...)
	}
	return run.Checkpoint(v.dir, "coverage/"+fuzz.EntryName(about)+".json", func() (survey, error) {
		b, err := v.build(ctx, recipe{name: "measured", files: v.unpatched.target.Files, only: []string{v.harness.Language}, measure: true, unchanged: v.bug.Behind == ""}, log)
		if err != nil {
			return survey{}, err
		}
		defer b.remove()
		return b.survey(ctx, v.harness.Name, inputs)
	})
}

func (v *prover) judgeCoverage(ctx context.Context, before survey, inputs [][]byte) (proof.Judgement, error) {
	after, err := v.patched.survey(ctx, v.harness.Name, inputs)
	if err != nil {
		return proof.Judgement{}, err
	}
	for _, input := range after.fatal {
		if judgement, err := v.judgeFind(ctx, input); err != nil || len(judgement.Objections) > 0 {
			return judgement, err
		}
	}
	comparison := fuzz.Comparison{Before: before.Reach, After: after.Reach, Revise: v.reviser(), CrashPath: map[string][]int{}}
	for _, f := range v.bug.Path {
		comparison.CrashPath[f.File] = append(comparison.CrashPath[f.File], f.Line)
	}
	losses, was, is := comparison.Losses()
	if was == 0 {
		return proof.Judgement{Undecided: true, Detail: "even without the patch the corpus reaches none of the target's code; add seeds, or hunt for longer"}, nil
	}
	// A sound patch may reject the very inputs that happened to lead to some code. Then fuzzing finds other ways there.
	if len(losses) > 0 {
		if _, err := v.refuzz(); err != nil {
			return proof.Judgement{}, err
		}
		if inputs, err = v.grownCorpus().inputs(v.harness); err != nil {
			return proof.Judgement{}, err
		}
		grown, err := v.patched.survey(ctx, v.harness.Name, inputs)
		if err != nil {
			return proof.Judgement{}, err
		}
		after.Reach.Add(grown.Reach)
		losses, was, is = comparison.Losses()
	}
	return proof.Judgement{Objections: losses, Detail: fmt.Sprintf("the corpus reaches %d places in the code, and reached %d", is, was)}, nil
}

func (v *prover) reviser() func(string) fuzz.Revision {
	revisions := map[string]fuzz.Revision{}
	return func(name string) fuzz.Revision {
		if _, done := revisions[name]; !done {
			before, after := v.unpatched.target.Text(name), fuzz.TextOf(v.changed, name)
			revisions[name] = fuzz.Revision{Before: strings.Split(before, "\n"), After: strings.Split(after, "\n"), Moved: change.MovedLines(before, after)}
		}
		return revisions[name]
	}
}
