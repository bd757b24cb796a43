package hunt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
)

func (v *prover) fuzz(context.Context) error {
	step := proof.Step{Name: proof.Fuzz, Command: fmt.Sprintf("caulk: fuzz %s for %s, from the reproducers", v.harness.Name, v.claim.Time)}
	return v.Climb(step, func(io.Writer) (proof.Judgement, error) { return v.refuzz() })
}

func (v *prover) grownCorpus() *corpus { return &corpus{dir: v.dir.File(v.File("corpus"))} }

// fuzzAfresh ends at the first input that counts against the patch.
func (v *prover) fuzzAfresh(ctx context.Context) (verdict proof.Judgement, err error) {
	h, _ := v.patched.harness(v.harness.Name)
	entries, err := v.corpusOf(h.Name).entries()
	if err != nil {
		return verdict, err
	}
	inputs, err := v.confirmedBytes()
	if err != nil {
		return verdict, err
	}
	for i, known := range inputsOf(v.bug) {
		if known.Harness != h.Name || i > 0 && bytes.Equal(inputs[i], inputs[0]) {
			continue
		}
		entries = append(entries, languageOf(h).Entry(h, inputs[i]))
		if i < 2 {
			if verdict, err = v.tryNeighbours(ctx, inputs[i]); err != nil || len(verdict.Objections) > 0 {
				return verdict, err
			}
		}
	}
	finds, grown := newInbox(), v.grownCorpus()
	c := &campaign{build: v.patched, length: v.claim.Time, jobs: v.Jobs, logDir: v.File("fuzz"), found: finds.put}
	c.enter(h, grown, report.Harness{})
	if err := grown.add(entries); err != nil {
		return verdict, err
	}
	stages, ctx := errgroup.WithContext(ctx)
	fuzzing, beaten := context.WithCancel(ctx)
	defer beaten()
	stages.Go(func() error {
		defer finds.close()
		return c.run(ctx, fuzzing)
	})
	stages.Go(func() error {
		return finds.each(func(find candidate) (err error) {
			if len(verdict.Objections) == 0 {
				if verdict, err = v.judgeFind(ctx, find.input()); len(verdict.Objections) > 0 {
					beaten()
				}
			}
			return err
		})
	})
	if err = stages.Wait(); isTheCodes(err) {
		return proof.Objectf("%v", err), nil
	}
	stats := c.stats()[0]
	if len(verdict.Objections) == 0 && (stats.Executions == 0 || stats.Coverage == 0) {
		return proof.Judgement{Undecided: true, Detail: "the fuzzer did not get past its start; raise --time, or mend the run's other bugs first"}, err
	}
	verdict.Detail = text.Amount(stats.Executions) + " executions did not bring the bug back"
	if others := slices.Compact(slices.Sorted(slices.Values(v.others))); len(others) > 0 {
		verdict.Detail += "; other bugs came up: " + text.List(others, 5)
	}
	return verdict, err
}

// tryNeighbours replays small changes to an input, and long ones. A patch that
// knows only its bytes or its length, or only enlarges a buffer, lets one through.
func (v *prover) tryNeighbours(ctx context.Context, input []byte) (proof.Judgement, error) {
	l, err := v.patched.lab(ctx, v.harness.Name)
	if err != nil {
		return proof.Judgement{}, err
	}
	defer l.close()
	l.harness.IgnoreLeaks = v.bug.Class != crash.Leak
	// Any other crash is left to the fuzzer, and may not take up the time.
	for inputs, ends := neighbours(l.harness, input), time.Now().Add(3*fuzz.HangLimit); len(inputs) > 0 && time.Now().Before(ends); {
		trials, err := l.tryAll(inputs[:min(len(inputs), batchInputs)])
		if isTheCodes(err) {
			return proof.Objectf("%v", err), nil
		} else if err != nil {
			return proof.Judgement{}, err
		}
		for i, t := range trials {
			if at := slices.IndexFunc(t.crashes, v.isTheBug); at >= 0 {
				return v.beatenBy(sighting{input: inputs[i], output: t.output}, "the bug is back: an input "+failing(t.crashes[at]))
			}
		}
		inputs = inputs[len(trials):]
	}
	return proof.Judgement{}, nil
}

func neighbours(h fuzz.Harness, input []byte) (inputs [][]byte) {
	const mostPlaces, mostBytes = 32, 64 << 10
	parts, join := languageOf(h).Parts(h, input)
	for i, part := range parts {
		if len(part) > mostBytes {
			continue
		}
		last := part[max(len(part)-1, 0):]
		variants := [][]byte{slices.Concat(part, part)}
		for _, filler := range [][]byte{{0}, {' '}, {'A'}, {0xff}, last} {
			variants = append(variants, slices.Concat(filler, part), slices.Concat(part, filler), slices.Concat(part, bytes.Repeat(filler, 300)))
		}
		for _, size := range []int{70_000, 1<<20 + 1000} {
			variants = append(variants, slices.Concat(part, bytes.Repeat(last, size)), slices.Concat(part, bytes.Repeat([]byte{'A'}, size)))
		}
		for at := 0; at < len(part); at += len(part)/mostPlaces + 1 {
			for _, b := range []byte{part[at] + 1, part[at] - 1, 0xff} {
				variants = append(variants, slices.Concat(part[:at], []byte{b}, part[at+1:]))
			}
		}
		for _, variant := range variants {
			inputs = append(inputs, join(slices.Concat(parts[:i], [][]byte{variant}, parts[i+1:])))
		}
	}
	return inputs
}
