package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/run"
)

// The queues. Each has workers of its own, so no fix holds up a look.
const (
	looksQueue     = "looks"
	tracesQueue    = "traces"
	sandboxesQueue = "sandboxes"
	noticesQueue   = "notices"
)

// River takes the lowest priority first.
const (
	first = iota + 1
	second
	third
	last
)

// The jobs. Their kinds and fields are stored, and so must stay readable.
type (
	lookJob    struct{ store.Ref }
	rematchJob struct{}
	sweepJob   struct{}
	traceJob   struct {
		Repository string    `json:"repository"`
		Commit     string    `json:"commit"`
		Scanned    time.Time `json:"scanned"`
	}
	fixJob struct {
		Change  int64 `json:"change"`
		Attempt int   `json:"attempt"`
	}
	repairJob struct {
		fixJob
		Round int `json:"round"`
	}
	huntJob struct {
		Target string `json:"target"`
	}
	noticeJob struct {
		// Listener is a digest of its address, since the settings may change while the job waits.
		Listener string `json:"listener"`
		Notice   Notice `json:"notice"`
	}
)

func (lookJob) Kind() string    { return "look" }
func (rematchJob) Kind() string { return "rematch" }
func (sweepJob) Kind() string   { return "sweep" }
func (traceJob) Kind() string   { return "trace" }
func (fixJob) Kind() string     { return "fix" }
func (repairJob) Kind() string  { return "repair" }
func (huntJob) Kind() string    { return "hunt" }
func (noticeJob) Kind() string  { return "notice" }

// placed is a job in a queue, unless its twin waits or runs there already.
func placed(job river.JobArgs, queue string, priority int) river.InsertManyParams {
	unfinished := []rivertype.JobState{rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRetryable, rivertype.JobStateRunning, rivertype.JobStateScheduled}
	return river.InsertManyParams{Args: job, InsertOpts: &river.InsertOpts{Queue: queue, Priority: priority, UniqueOpts: river.UniqueOpts{ByArgs: true, ByState: unfinished}}}
}

// enqueue adds jobs in the transaction that calls for them.
func (c *Controller) enqueue(ctx context.Context, tx *store.Store, jobs ...river.InsertManyParams) ([]*rivertype.JobInsertResult, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	return c.queue.InsertManyTx(ctx, tx.Tx, jobs)
}

func (c *Controller) workers() *river.Workers {
	workers := river.NewWorkers()
	handle(c, workers, 30*time.Minute, c.look)
	handle(c, workers, 2*time.Hour, c.rematch)
	handle(c, workers, time.Hour, c.sweep)
	handle(c, workers, time.Hour, c.trace)
	handle(c, workers, 6*time.Hour, c.fix)
	handle(c, workers, 3*time.Hour, c.repair)
	handle(c, workers, 7*24*time.Hour, c.hunt)
	handle(c, workers, time.Minute, c.deliver)
	return workers
}

// handle gives a job its time, and hands it back untried when the worker's shift ends.
func handle[T river.JobArgs](c *Controller, workers *river.Workers, limit time.Duration, work func(context.Context, *river.Job[T]) error) {
	river.AddWorker(workers, river.WorkFunc(func(shift context.Context, job *river.Job[T]) error {
		ctx, cancel := context.WithTimeoutCause(shift, limit, errTooLong)
		defer cancel()
		began := time.Now()
		err := work(ctx, job)
		c.metrics.observe(job.Kind, time.Since(began), err)
		later, isPutOff := errors.AsType[putOff](err)
		switch {
		case err == nil:
			return nil
		case shift.Err() != nil:
			return river.JobSnooze(0)
		case errors.Is(err, store.ErrStopped) || errors.Is(err, run.ErrStopped):
			return river.JobSnooze(time.Second)
		case isPutOff:
			c.Log.Info("job put off", "kind", job.Kind, "job", string(job.EncodedArgs), "why", explain(err))
			return river.JobSnooze(max(time.Until(later.until), time.Second))
		}
		c.Log.Warn("job failed", "kind", job.Kind, "job", string(job.EncodedArgs), "attempt", job.Attempt, "error", explain(err))
		return errors.New(explain(err))
	}))
}

var errTooLong = errors.New("the job took longer than its limit")

// putOff is a job's wish to be done later. It counts as no attempt.
type putOff struct{ until time.Time }

func (p putOff) Error() string { return "put off until " + p.until.UTC().Format(time.RFC3339) }

// isInterrupted reports whether a job's error says nothing about the job itself.
func isInterrupted(ctx context.Context, err error) bool {
	_, isPutOff := errors.AsType[putOff](err)
	return isPutOff || errors.Is(err, store.ErrStopped) || errors.Is(err, run.ErrStopped) || ctx.Err() != nil && !errors.Is(context.Cause(ctx), errTooLong)
}

// backoff is the wait after so many failures in a row.
func backoff(failures int) time.Duration {
	return min(5*time.Second<<min(max(failures-1, 0), 10), 30*time.Minute)
}

type retryPolicy struct{}

func (retryPolicy) NextRetry(job *rivertype.JobRow) time.Time {
	return time.Now().Add(backoff(len(job.Errors) + 1))
}

// respectLimit does work with a forge, unless any worker has met its rate limit.
func (c *Controller) respectLimit(ctx context.Context, server *connect.Server, work func() error) error {
	until, err := c.Store.Moment(ctx, store.Paused(server.Name))
	if err != nil {
		return err
	} else if time.Now().Before(until) {
		return putOff{until}
	}
	err = work()
	if limit, isLimit := errors.AsType[forge.RateLimit](err); isLimit {
		c.Log.Warn("rate limit", "forge", server.Name, "until", limit.Until)
		return cmp.Or[error](c.Store.SetMoment(ctx, store.Paused(server.Name), limit.Until), putOff{limit.Until})
	}
	return err
}
