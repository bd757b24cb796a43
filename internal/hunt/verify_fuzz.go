package hunt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
)

func (v *prover) fuzz(context.Context) error {
	step := proof.Step{Name: proof.Fuzz, Command: fmt.Sprintf("caulk: fuzz %s for %s, from the reproducers", v.harness.Name, v.claim.Time)}
	return v.Climb(step, func(io.Writer) (proof.Judgement, error) { return v.refuzz() })
}

func (v *prover) grownCorpus() *corpus { return &corpus{dir: v.dir.File(v.file("corpus"))} }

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
		if known.Harness == h.Name {
			entries = append(entries, neighbours(h, inputs[i])...)
		}
	}
	finds, grown := newInbox(), v.grownCorpus()
	c := &campaign{build: v.patched, length: v.claim.Time, jobs: v.Jobs, logDir: v.file("fuzz"), found: finds.put}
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
	executions := c.stats()[0].Executions
	verdict.Detail, verdict.Undecided = fmt.Sprintf("%s executions did not bring the bug back", report.Amount(executions)), executions == 0
	if others := slices.Compact(slices.Sorted(slices.Values(v.others))); len(others) > 0 {
		verdict.Detail += "; other bugs came up: " + text.List(others, 5)
	}
	return verdict, err
}

// neighbours returns corpus entries for an input and for small changes to it.
// A patch that knows only the input's bytes or its length lets one of them through.
func neighbours(h fuzz.Harness, input []byte) [][]byte {
	const mostPlaces, mostBytes = 64, 64 << 10
	language := languageOf(h)
	entries := [][]byte{language.Entry(h, input)}
	parts, join := language.Parts(h, input)
	for i, part := range parts {
		if len(part) > mostBytes {
			continue
		}
		variants := [][]byte{slices.Concat(part, part)}
		for _, filler := range [][]byte{{0}, {' '}, {'A'}, {0xff}, part[max(len(part)-1, 0):]} {
			variants = append(variants, slices.Concat(filler, part), slices.Concat(part, filler), slices.Concat(part, bytes.Repeat(filler, 300)))
		}
		for at := 0; at < len(part); at += len(part)/mostPlaces + 1 {
			for _, b := range []byte{part[at] + 1, part[at] - 1, 0xff} {
				variants = append(variants, slices.Concat(part[:at], []byte{b}, part[at+1:]))
			}
		}
		for _, variant := range variants {
			entries = append(entries, language.Entry(h, join(slices.Concat(parts[:i], [][]byte{variant}, parts[i+1:]))))
		}
	}
	return entries
}
