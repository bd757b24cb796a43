package hunt

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/text"
)

// overtime is how long finds are still confirmed after fuzzing has ended. Minimising gets half of it.
const overtime = time.Minute

// search fuzzes, and beside that confirms and minimises what is found.
func (j *job) search(ctx, working context.Context, b *build, length time.Duration) error {
	harnesses, err := b.chosen(j.Only)
	if err != nil {
		return err
	}
	finds := newInbox()
	c := &campaign{build: b, length: length, jobs: j.Jobs, logDir: "fuzz", found: finds.put}
	for _, h := range harnesses {
		c.enter(h, j.corpusOf(h.Name), j.pulse.statsOf(h.Name))
		_, crashes := j.kept(h)
		earlier, err := crashes.entries()
		if err != nil {
			return err
		}
		for _, entry := range earlier {
			finds.put(h, fuzz.Find{Entry: entry, Sign: keptSign + fuzz.EntryName(entry)})
		}
	}
	err = j.emit.Step("fuzz", func() (string, error) {
		err := j.fuzzAndConfirm(ctx, working, c, finds)
		return text.Count(j.ledger.countNew(), "bug"), err
	})
	if fuzz.IsFailure(err) {
		return fault.Input("%w\nthe logs are in %s; mend the harness, and hunt again", err, j.dir.File(c.logDir))
	}
	for _, stats := range c.stats() {
		if stats.Fuzzed == 0 && err == nil && working.Err() == nil && !j.hasEnough() {
			j.emit.Warnf("the time ran out before %s had a turn; raise --time, or choose with --harness", stats.Name)
		}
	}
	return err
}

const keptSign = "kept "

func (j *job) hasEnough() bool { return j.MaxBugs > 0 && j.ledger.countNew() >= j.MaxBugs }

func (j *job) fuzzAndConfirm(ctx, working context.Context, c *campaign, finds *inbox) error {
	stages, ctx := errgroup.WithContext(ctx)
	fuzzing, enough := context.WithCancel(working)
	defer enough()
	confirming, endConfirming := context.WithCancel(ctx)
	defer endConfirming()
	minimising, endMinimising := context.WithCancel(ctx)
	defer endMinimising()
	confirmed := make(chan string, 4*maxBugs)
	for _, bug := range j.ledger.all() {
		if !bug.Minimised && bug.Behind == "" {
			confirmed <- bug.ID
		}
	}
	stages.Go(func() error {
		defer finds.close()
		defer j.pulse.follow(c)()
		err := c.run(ctx, fuzzing)
		time.AfterFunc(overtime, endConfirming)
		time.AfterFunc(overtime/2, endMinimising)
		return err
	})
	stages.Go(func() error {
		defer close(confirmed)
		untried := 0
		err := finds.each(func(find candidate) error {
			if confirming.Err() != nil || j.ledger.isFull() {
				untried++
				return j.corpusOf(find.harness.Name).add([][]byte{find.Entry}) // the next hunt meets it at once
			}
			ids, err := j.confirm(ctx, c, find)
			for _, id := range ids {
				select {
				case confirmed <- id:
				default:
				}
			}
			if j.hasEnough() {
				enough()
			}
			return err
		})
		if untried > 0 {
			j.emit.Warnf("%s could not be tried, for want of time or past the limit of %d bugs; they are in the corpus", text.Count(untried, "more input"), maxBugs)
		}
		return err
	})
	stages.Go(func() error {
		for id := range confirmed {
			if minimising.Err() == nil {
				if err := j.minimiseBug(ctx, c.build, id); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return stages.Wait()
}
