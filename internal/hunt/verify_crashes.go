package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// isTheCodes reports whether an error is the fault of the code in the sandbox.
func isTheCodes(err error) bool {
	_, limited := errors.AsType[sandbox.LimitError](err)
	return limited || sandbox.IsFailure(err)
}

func (v *prover) reproduce(ctx context.Context) error {
	return v.Climb(proof.Step{Name: proof.Reproduce, Command: "caulk repro --bug " + v.bug.ID}, func(log io.Writer) (proof.Judgement, error) {
		inputs, err := v.confirmedBytes()
		if err != nil {
			return proof.Judgement{}, err
		}
		tried := 0
		for i, known := range inputsOf(v.bug) {
			if known.Harness == v.bug.Harness && slices.ContainsFunc(inputs[:i], func(earlier []byte) bool { return slices.Equal(earlier, inputs[i]) }) {
				continue
			}
			tried++
			name := []string{"the minimised input", "the original input", "another input of the bug"}[min(i, 2)]
			objection, err := v.replayKnown(ctx, known.Harness, inputs[i], i == 0, log)
			if isTheCodes(err) {
				objection, err = "cannot be tried: "+err.Error(), nil
			}
			if err != nil || objection != "" {
				return proof.Judgement{Objections: []string{name + " " + objection}, Input: known.File}, err
			}
		}
		before, err := v.unpatched.tryFresh(ctx, v.bug.Harness, inputs[0])
		if _, shown := before.shows(v.bug.Crash); err == nil && (!shown || v.bug.IsFlaky()) {
			return proof.Judgement{Undecided: true, Detail: "the reproducer does not always crash without the patch, so a quiet run with it shows nothing"}, nil
		}
		return proof.Judgement{Detail: text.Count(tried, "input") + " ran to the end"}, err
	})
}

// replayKnown returns what is wrong with one of the bug's inputs on the patched code, or "".
func (v *prover) replayKnown(ctx context.Context, harness string, input []byte, minimised bool, log io.Writer) (string, error) {
	l, err := v.patched.lab(ctx, harness)
	if err != nil {
		return "", err
	}
	defer l.close()
	seen, err := l.repeat(input, func(t trial) bool { return t.fatal })
	if err != nil || len(seen) == 0 {
		return "", err
	}
	_, _ = log.Write(seen[0].output)
	before, err := v.unpatched.tryFresh(ctx, harness, input)
	for _, s := range seen {
		_, wasThere := before.shows(s.Crash)
		other, found := v.ledger.find(s.Crash)
		isConfirmed := found && !other.IsFlaky() && other.Behind == v.bug.Behind
		switch {
		case v.isTheBug(s.Crash) || s.Class == crash.Timeout && v.bug.Class == crash.Timeout:
			return "still " + failing(s.Crash), err
		case wasThere || !s.IsFatal() && (isConfirmed || v.isApart(s.Crash)):
		case !minimised && isConfirmed && (other.Cause != v.bug.Cause || v.isApart(s.Crash)): // it holds two bugs
			v.others = append(v.others, other.ID)
		default:
			return "now " + failing(s.Crash) + "; a failure that has only changed is not fixed", err
		}
	}
	return "", err
}

func failing(c crash.Crash) string {
	verb := cmp.Or(map[crash.Class]string{crash.Timeout: "hangs", crash.Leak: "leaks"}[c.Class], "crashes")
	if c.File == "" {
		return fmt.Sprintf("%s: %s", verb, c.Title())
	}
	return fmt.Sprintf("%s: %s (%s)", verb, c.Title(), c.Site().Place())
}

func (v *prover) isTheBug(c crash.Crash) bool {
	c.Line = v.lineBefore(c.File, c.Line)
	bug, found := v.ledger.find(c)
	return found && familyOf(bug) == familyOf(v.bug)
}

func (v *prover) lineBefore(file string, line int) int {
	for before, after := range change.MovedLines(v.unpatched.target.Text(file), fuzz.TextOf(v.changed, file)) {
		if after == line {
			return before
		}
	}
	return 0
}

func (v *prover) touches(f crash.Frame) bool {
	name := crash.BareName(f.Function)
	return fuzz.FunctionText(v.unpatched.target.Text(f.File), name, f.Line) != fuzz.FunctionText(fuzz.TextOf(v.changed, f.File), name, f.Line)
}

// isApart reports whether a crash on the patched code has nothing to do with
// the patch, nor with the functions and the memory that the bug is about.
func (v *prover) isApart(c crash.Crash) bool {
	if c.Function == "" || c.Fault == crash.HarnessFault || v.touches(c.Site()) {
		return false
	}
	if c.Class == crash.Leak || c.Class == crash.Timeout || c.Class == crash.OutOfMemory { // these strike far from their cause
		return !slices.ContainsFunc(slices.Concat(c.Path, v.bug.Freed), v.touches)
	}
	files := v.unpatched.target.Files
	object, bugsObject := firstIn(files, c.Allocated), firstIn(files, v.bug.Allocated)
	sameObject := object.File != "" && object.File == bugsObject.File && object.Function == bugsObject.Function && c.Cause == v.bug.Cause
	return !sameObject && (!c.IsFatal() || !slices.ContainsFunc(v.bug.Path, func(f crash.Frame) bool { return f.Function == c.Function }))
}

// judgeFind returns why an input that crashes the patched code counts against
// the patch, or "". A different bug does not, and is recorded.
func (v *prover) judgeFind(ctx context.Context, input []byte) (proof.Judgement, error) {
	l, err := v.patched.lab(ctx, v.harness.Name)
	if err != nil {
		return proof.Judgement{}, err
	}
	defer l.close()
	seen, err := l.repeat(input, func(t trial) bool {
		return len(t.crashes) > 0 && !slices.ContainsFunc(t.crashes, func(c crash.Crash) bool { _, found := v.ledger.find(c); return !found })
	})
	if err != nil {
		return proof.Judgement{}, err
	}
	for _, s := range seen {
		if v.isTheBug(s.Crash) {
			return v.beatenBy(s, "the bug is back: an input "+failing(s.Crash))
		}
		if s.crashed < s.tries {
			continue
		}
		if judgement, err := v.judgeOther(ctx, l, s); err != nil || len(judgement.Objections) > 0 {
			return judgement, err
		}
	}
	return proof.Judgement{}, nil
}

func (v *prover) judgeOther(ctx context.Context, patched *lab, s sighting) (_ proof.Judgement, err error) {
	if other, found := v.ledger.find(s.Crash); found && (!other.IsFlaky() && other.Behind == v.bug.Behind || slices.Contains(v.others, other.ID)) {
		return proof.Judgement{}, nil
	}
	// A small input is unlikely to meet the patched bug on its way to another.
	if canMinimise(s.Crash) {
		if s.input, err = patched.minimise(s.input, s.Crash); err != nil {
			return proof.Judgement{}, err
		}
	}
	unpatched, err := v.unpatched.lab(ctx, v.harness.Name)
	if err != nil {
		return proof.Judgement{}, err
	}
	defer unpatched.close()
	before, err := unpatched.repeat(s.input, nil)
	if err != nil {
		return proof.Judgement{}, err
	}
	if i := slices.IndexFunc(before, func(old sighting) bool { return crash.Same(old.Crash, s.Crash) }); i >= 0 {
		return proof.Judgement{}, v.recordOther(v.unpatched, before[i], v.bug.Behind)
	}
	switch {
	case !slices.ContainsFunc(before, func(old sighting) bool { return old.IsFatal() }) && (s.Class != crash.Undefined || !v.isApart(s.Crash)):
		return v.beatenBy(s, "the patch brings in a failure: an input that ran to its end without it "+failing(s.Crash))
	case !v.isApart(s.Crash):
		return v.beatenBy(s, "the failure has only changed: an input that crashed without the patch now "+failing(s.Crash))
	}
	behind, err := change.Diff(v.source, v.changed)
	if err := errors.Join(err, v.dir.Write(v.File("behind.diff"), behind)); err != nil {
		return proof.Judgement{}, err
	}
	return proof.Judgement{}, v.recordOther(v.patched, s, v.File("behind.diff"))
}

func (v *prover) recordOther(b *build, s sighting, behind string) error {
	if v.ledger.isFull() {
		return nil
	}
	bug, isNews, err := v.ledger.record(b, s, behind)
	if v.others = append(v.others, bug.ID); isNews && err == nil {
		v.announce(bug)
	}
	return err
}

// beatenBy keeps the input that beat the patch.
func (v *prover) beatenBy(s sighting, objection string) (proof.Judgement, error) {
	name := v.File("beaten-by")
	return proof.Judgement{Objections: []string{objection}, Input: name}, errors.Join(v.dir.Write(name, s.input), v.dir.Write(name+".log", s.output))
}
