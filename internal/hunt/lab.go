package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// start returns a fresh sandbox with a harness in it, and no network.
func (b *build) start(ctx context.Context, h fuzz.Harness) (*sandbox.Sandbox, error) {
	j := b.job
	shop, err := j.shop(ctx)
	if err != nil {
		return nil, err
	}
	return j.Manager.Start(ctx, sandbox.Spec{Level: j.Isolation, Limits: j.Limits, Root: shop.Root, Name: j.Name, From: b.snapshot(h.Language), Env: sandbox.NoProxyEnv()})
}

// lab is a fresh sandbox in which inputs are tried. Nothing but their bytes gets in.
type lab struct {
	*build
	box     *sandbox.Sandbox
	harness fuzz.Harness
	restart func() (*sandbox.Sandbox, error)
}

func (b *build) lab(ctx context.Context, name string) (*lab, error) {
	h, err := b.need(name)
	if err != nil {
		return nil, err
	}
	l := &lab{build: b, harness: h, restart: func() (*sandbox.Sandbox, error) { return b.start(ctx, h) }}
	l.box, err = l.restart()
	return l, err
}

func (l *lab) close() { _ = l.box.Close() }

// trial is what one input did.
type trial struct {
	crashes []crash.Crash
	output  []byte
	fatal   bool
}

// shows returns the trial's crash that is the same bug as c.
func (t trial) shows(c crash.Crash) (crash.Crash, bool) {
	for _, seen := range t.crashes {
		// A hang is caught wherever it happens to be.
		if crash.Same(seen, c) || seen.Class == crash.Timeout && c.Class == crash.Timeout {
			return seen, true
		}
	}
	return crash.Crash{}, false
}

// tryAll returns the trials of inputs up to the first that is fatal, or fewer.
func (l *lab) tryAll(inputs [][]byte) ([]trial, error) {
	outcomes, err := fuzz.Replay(l.box, languageOf(l.harness), &l.symbols, l.harness, inputs)
	if limit, reached := errors.AsType[sandbox.LimitError](err); reached {
		if outcomes, err = l.afterLimit(limit); err == nil && len(inputs) > 1 { // which one it was is not known
			return l.tryAll(inputs[:len(inputs)/2])
		}
	}
	trials := make([]trial, len(outcomes))
	for i, o := range outcomes {
		trials[i] = trial{l.code.JudgeAll(o.Reports), o.Output, o.Fatal}
		for n, c := range trials[i].crashes { // what a model asserts is no rule of the project's
			if c.Kind == crash.KindTestFailure && l.isWritten(l.harness) {
				trials[i].crashes[n].Fault = crash.HarnessFault
			}
		}
	}
	return trials, err
}

// afterLimit blames an input for the limit that ended the sandbox, and starts another.
func (l *lab) afterLimit(limit sandbox.LimitError) ([]fuzz.Outcome, error) {
	box, err := l.restart()
	if err != nil {
		return nil, err
	}
	l.close()
	l.box = box
	kind := cmp.Or(map[sandbox.Limit]string{sandbox.Memory: crash.KindOutOfMemory, sandbox.Timeout: crash.KindTimeout}[limit.Limit], fmt.Sprintf("%s-limit", limit.Limit))
	return []fuzz.Outcome{{Fatal: true, Output: []byte(limit.Error() + "\n"), Reports: []crash.Report{{Kind: kind, Message: limit.Error()}}}}, nil
}

func (l *lab) try(input []byte) (trial, error) {
	trials, err := l.tryAll([][]byte{input})
	if err != nil {
		return trial{}, err
	}
	return trials[0], nil
}

// tryFresh tries one input in a sandbox of its own.
func (b *build) tryFresh(ctx context.Context, harness string, input []byte) (trial, error) {
	l, err := b.lab(ctx, harness)
	if err != nil {
		return trial{}, err
	}
	defer l.close()
	return l.try(input)
}

// cannotRun reports whether a harness did not get as far as an input.
func cannotRun(err error) bool {
	_, unable := errors.AsType[fuzz.MachineFault](err)
	return unable || sandbox.IsFailure(err)
}
