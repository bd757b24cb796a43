package hunt

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// overtime is how long finds are still confirmed after fuzzing has ended. Minimising gets half of it.
const overtime = time.Minute

// sideWork is what agents do beside a stage of fuzzing.
type sideWork func(context.Context, *scout) error

// searchUntil fuzzes until that much of the run's time is spent, and for as long as it takes does the side work, which may be nil.
func (j *job) searchUntil(ctx, working context.Context, spent time.Duration, beside sideWork) error {
	left := max(spent-time.Duration(j.pulse.read().Fuzzed)*time.Millisecond, 0)
	if left == 0 && beside == nil || j.hasEnough() {
		return nil
	}
	built, err := j.ownBuild(working)
	if err != nil {
		return err
	}
	return errors.Join(j.search(ctx, working, built, left, beside), j.keepCorpora(built))
}

// search fuzzes, and beside that confirms and minimises what is found.
func (j *job) search(ctx, working context.Context, b *build, length time.Duration, beside sideWork) error {
	harnesses, err := b.chosen(j.Only)
	if err != nil {
		return err
	}
	// A hang takes long to confirm, and must not hold up other bugs.
	finds, hangs := newInbox(), newInbox()
	c := &campaign{build: b, length: length, jobs: j.Jobs, logDir: "fuzz", leads: j.Leads, found: func(h fuzz.Harness, find fuzz.Find) {
		if find.Sign == crash.KindTimeout {
			hangs.put(h, find)
		} else {
			finds.put(h, find)
		}
	}}
	for _, h := range harnesses {
		c.enter(h, j.corpusOf(h.Name), j.pulse.statsOf(h.Name))
		if history, met := j.histories[h.Name]; met {
			c.contenders[len(c.contenders)-1].history = history
			continue
		}
		_, crashes := j.kept(h)
		earlier, err := crashes.entries()
		if err != nil {
			return err
		}
		for _, entry := range earlier {
			finds.put(h, fuzz.Find{Entry: entry, Sign: keptSign + fuzz.EntryName(entry)})
		}
	}
	var paused error
	step := "fuzz"
	if length == 0 {
		step = "agents"
	}
	err = j.emit.Step(step, func() (string, error) {
		err := j.fuzzAndConfirm(ctx, working, c, func(ctx context.Context, confirmed func(id string)) (done bool, err error) {
			if beside != nil {
				err = beside(ctx, &scout{job: j, build: b, found: c.found, confirmed: confirmed})
			}
			if errors.Is(err, errPaused) {
				paused, err = err, nil
			}
			return paused != nil || j.hasEnough(), err
		}, finds, hangs)
		return text.Count(j.ledger.countNew(), "bug"), err
	})
	for _, h := range c.contenders {
		j.histories[h.Name] = h.history
	}
	if sandbox.IsFailure(err) {
		return fault.Input("%w\nthe logs are in %s; mend the harness, and hunt again", err, j.dir.File(c.logDir))
	}
	for _, stats := range c.stats() {
		if stats.Fuzzed == 0 && beside == nil && err == nil && working.Err() == nil && !j.hasEnough() {
			j.emit.Warnf("the time ran out before %s had a turn; raise --time, or choose with --harness", stats.Name)
		}
	}
	return cmp.Or(err, paused)
}

const keptSign = "kept "

func (j *job) hasEnough() bool { return j.MaxBugs > 0 && j.ledger.countNew() >= j.MaxBugs }

// fuzzAndConfirm ends the fuzzing early if beside says that it is done.
func (j *job) fuzzAndConfirm(ctx, working context.Context, c *campaign, beside func(context.Context, func(id string)) (done bool, _ error), inboxes ...*inbox) error {
	stages, ctx := errgroup.WithContext(ctx)
	fuzzing, enough := context.WithCancel(working)
	defer enough()
	var fuzzingEnded atomic.Pointer[time.Time]
	isPast := func(allowance time.Duration) bool {
		ended := fuzzingEnded.Load()
		return ended != nil && time.Since(*ended) > allowance
	}
	toMinimise := make(chan string, 4*maxBugs)
	queue := func(id string) {
		select {
		case toMinimise <- id:
		default: // the bug stands as it is
		}
	}
	for _, bug := range j.ledger.all() {
		if !bug.Minimised && bug.Behind == "" {
			queue(bug.ID)
		}
	}
	var searching sync.WaitGroup
	searching.Add(2)
	stages.Go(func() error {
		defer searching.Done()
		defer j.pulse.follow(c)()
		return c.run(ctx, fuzzing)
	})
	stages.Go(func() error {
		defer searching.Done()
		defer context.AfterFunc(ctx, enough)()
		done, err := beside(fuzzing, queue)
		if fuzzing.Err() != nil { // agents go on from their transcripts
			return nil
		}
		if done {
			enough()
		}
		return err
	})
	go func() {
		searching.Wait()
		fuzzingEnded.Store(new(time.Now()))
		for _, finds := range inboxes {
			finds.close()
		}
	}()
	var untried atomic.Int64
	var confirming sync.WaitGroup
	for _, finds := range inboxes {
		confirming.Add(1)
		stages.Go(func() error {
			defer confirming.Done()
			return finds.each(func(find candidate) error {
				if isPast(overtime) || j.ledger.isFull() {
					untried.Add(1)
					return j.corpusOf(find.harness.Name).add([][]byte{find.Entry}) // the next hunt meets it at once
				}
				err := j.confirm(ctx, c, find, queue)
				if j.hasEnough() {
					enough()
				}
				return err
			})
		})
	}
	go func() {
		confirming.Wait()
		close(toMinimise)
	}()
	stages.Go(func() error {
		for id := range toMinimise {
			if !isPast(overtime / 2) {
				if err := j.minimiseBug(ctx, c.build, id); err != nil && !cannotRun(err) {
					return err
				}
			}
		}
		return nil
	})
	err := stages.Wait()
	if n := int(untried.Load()); n > 0 {
		j.emit.Warnf("%s could not be tried, for want of time or past the limit of %d bugs; they are in the corpus", text.Count(n, "more input"), maxBugs)
	}
	return err
}
