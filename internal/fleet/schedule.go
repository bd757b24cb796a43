package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet/store"
)

const (
	tick = 250 * time.Millisecond
	// surveyPatience is how long fixes wait for a cycle's scans, so that the most urgent go first.
	surveyPatience = 10 * time.Minute
	mostRedos      = 100
)

func (c *Controller) schedule(ctx context.Context, once bool) error {
	for isFirst, complaint := true, ""; ctx.Err() == nil; pause(ctx, tick) {
		isIdle, err := c.step(ctx, isFirst, once)
		switch {
		case ctx.Err() != nil:
		case once && errors.Is(err, store.ErrStopped):
			return fault.Input("%w", err)
		case once && (err != nil || isIdle), errors.Is(err, store.ErrNewer):
			return err
		case err == nil:
			isFirst, complaint = false, ""
		case explain(err) != complaint:
			complaint = explain(err)
			c.Log.Warn("scheduler paused", "error", complaint)
		}
	}
	return nil
}

// step hands out all that is due, and reports whether nothing is left to do for now.
func (c *Controller) step(ctx context.Context, isFirst, once bool) (isIdle bool, _ error) {
	cycle, cycleErr := c.Store.Moment(ctx, store.Cycle)
	surveyed, err := c.Store.Moment(ctx, store.Surveyed)
	if err = cmp.Or(c.Store.MayWork(ctx), cycleErr, err); err != nil {
		return false, err
	}
	if rescued, err := c.Store.Rescue(ctx, time.Duration(c.Settings.WorkerTimeout)); err != nil {
		return false, err
	} else if rescued {
		c.Log.Warn("a worker is gone, and its jobs are handed out again")
	}
	if isFirst || cycle.IsZero() {
		return false, c.beginCycle(ctx, time.Now().Truncate(time.Millisecond))
	}
	// A job makes others due before it ends, so they are asked about in this order.
	isWorking, workErr := c.isBusy(ctx, sandboxesQueue, noticesQueue)
	isLooking, err := c.isBusy(ctx, looksQueue, tracesQueue)
	if err = cmp.Or(workErr, err); err != nil {
		return false, err
	}
	now := time.Now().Truncate(time.Millisecond) // what a job that has just ended woke is due after this step began
	queued, err := c.queueLooks(ctx, now, cycle)
	if isLooking = isLooking || queued; err != nil || isLooking && !surveyed.Equal(cycle) && now.Sub(cycle) < surveyPatience {
		return false, err
	}
	if !surveyed.Equal(cycle) {
		c.Log.Info("cycle surveyed", "seconds", now.Sub(cycle).Round(time.Second).Seconds())
		if err := c.Store.SetMoment(ctx, store.Surveyed, cycle); err != nil {
			return false, err
		}
	}
	dispatched, err := c.dispatch(ctx, now)
	if err == nil && !once && now.Sub(cycle) >= time.Duration(c.Settings.Interval) {
		err = c.beginCycle(ctx, now)
	}
	isStillWorking, workErr := c.isBusy(ctx, sandboxesQueue, noticesQueue)
	return !isLooking && !isWorking && !isStillWorking && !dispatched, cmp.Or(err, workErr)
}

func (c *Controller) isBusy(ctx context.Context, queues ...string) (bool, error) {
	for _, queue := range queues {
		if busy, err := c.Store.IsBusy(ctx, queue); busy || err != nil {
			return busy, err
		}
	}
	return false, nil
}

func (c *Controller) beginCycle(ctx context.Context, now time.Time) error {
	named := map[store.Kind][]string{store.Registry: nil, store.Organisation: nil, store.Repository: nil}
	for _, r := range c.Settings.Registries {
		named[store.Registry] = append(named[store.Registry], r.Host)
	}
	for kind, names := range map[store.Kind][]string{store.Organisation: c.Settings.Organisations, store.Repository: c.Settings.Repositories} {
		for _, name := range names {
			place, _ := c.Forges.Find(name) // checked at the start
			named[kind] = append(named[kind], place.String())
		}
	}
	for kind, names := range named {
		if err := c.Store.Enlist(ctx, kind, store.Named, names); err != nil {
			return err
		}
	}
	hunts, err := c.dueHunts(ctx, now)
	if err != nil {
		return err
	}
	c.Log.Info("cycle began")
	return c.Store.Atomically(ctx, func(tx *store.Store) error {
		_, err := c.enqueue(ctx, tx, append(hunts, placed(rematchJob{}, looksQueue, first), placed(sweepJob{}, noticesQueue, last))...)
		return cmp.Or(err, tx.SetMoment(ctx, store.Cycle, now), tx.WakeAll(ctx, now))
	})
}

// queueLooks reports whether any was due. What a webhook or a job has woken goes before the cycle's own.
func (c *Controller) queueLooks(ctx context.Context, now, cycle time.Time) (queued bool, err error) {
	for again := true; again && err == nil; {
		if again, err = c.Store.AnyDue(ctx, now); !again || err != nil {
			break
		}
		queued = true
		err = c.Store.Atomically(ctx, func(tx *store.Store) error {
			due, err := tx.TakeDue(ctx, now)
			jobs := make([]river.InsertManyParams, len(due))
			for i, d := range due {
				if jobs[i] = placed(lookJob{d.Ref}, looksQueue, second); d.At.Equal(cycle) {
					jobs[i].InsertOpts.Priority = third
				}
			}
			var results []*rivertype.JobInsertResult
			if err == nil {
				results, err = c.enqueue(ctx, tx, jobs...)
			}
			for _, result := range results {
				var running lookJob
				if err == nil && result.UniqueSkippedAsDuplicate && result.Job.State == rivertype.JobStateRunning && json.Unmarshal(result.Job.EncodedArgs, &running) == nil {
					_, err = tx.Wake(ctx, running.Ref, now.Add(time.Millisecond)) // it may have read what woke it too early
				}
			}
			return err
		})
	}
	return queued, err
}

// dispatch starts the most urgent of the queued changes, as far as the caps allow. Every new pull request passes here.
func (c *Controller) dispatch(ctx context.Context, now time.Time) (dispatched bool, _ error) {
	next := func(s *store.Store) ([]store.Change, error) {
		load, loadErr := s.Load(ctx, now)
		room := min(int(c.Settings.Caps.Open)-load.Open-load.Held, int(c.Settings.Caps.PerHour)-load.LastHour) - load.Coming
		fresh, freshErr := s.Next(ctx, false, max(room, 0))
		redos, err := s.Next(ctx, true, mostRedos)
		return append(fresh, redos...), cmp.Or(loadErr, freshErr, err)
	}
	if changes, err := next(c.Store); err != nil || len(changes) == 0 {
		return false, err
	}
	return true, c.Store.InTurn(ctx, func(tx *store.Store) error {
		changes, err := next(tx)
		for i := 0; i < len(changes) && err == nil; i++ {
			err = c.start(ctx, tx, &changes[i])
		}
		return err
	})
}

func (c *Controller) start(ctx context.Context, tx *store.Store, change *store.Change) (err error) {
	if change.Fix != nil && !change.IsOpen() { // approved, and waiting only for room
		change.Become(store.Ready, "")
		_, err = tx.Wake(ctx, repositoryOf(*change), time.Now())
	} else {
		change.Become(store.Fixing, change.Reason)
		change.Attempt++
		job := placed(fixJob{change.ID, change.Attempt}, sandboxesQueue, second)
		if change.IsOpen() {
			job.InsertOpts.Priority = third
		}
		_, err = c.enqueue(ctx, tx, job)
	}
	if err == nil {
		err = tx.SaveChange(ctx, change)
	}
	return err
}

func repositoryOf(change store.Change) store.Ref {
	return store.Ref{Kind: store.Repository, Name: change.Repository}
}

// sweep removes the artifacts that nothing has used for long.
func (c *Controller) sweep(ctx context.Context, _ *river.Job[sweepJob]) error {
	before := time.Now().Add(-time.Duration(c.Settings.Keep))
	keys, err := c.Store.Unused(ctx, before)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = c.Store.RemoveIfUnused(ctx, keys[i], before, func() error { return c.Shelf.Remove(ctx, keys[i]) })
	}
	return err
}
