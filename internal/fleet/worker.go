package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/caulk-project/caulk/internal/fleet/store"
)

const (
	heartbeat   = time.Second
	looksAtOnce = 8
)

// work takes jobs in shifts. One ends with a stop, or when the database has not heard from it for
// too long. The next has a new name, so whatever the last one left behind is handed out again.
func (c *Controller) work(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := c.shift(ctx); errors.Is(err, store.ErrNewer) {
			return err
		} else if err != nil && !errors.Is(err, store.ErrStopped) && ctx.Err() == nil {
			c.Log.Error("worker paused", "error", explain(err))
		}
		pause(ctx, heartbeat)
	}
	return nil
}

func (c *Controller) shift(ctx context.Context) error {
	id, timeout := c.Process+"/"+strings.ToLower(rand.Text()[:6]), time.Duration(c.Settings.WorkerTimeout)
	lasting := context.WithoutCancel(ctx)
	defer func() {
		brief, cancel := context.WithTimeout(lasting, 5*time.Second)
		defer cancel()
		_ = c.Store.Retire(brief, id) // or else it times out
	}()
	if err := c.checkIn(ctx, id, false); err != nil {
		return err
	}
	client, err := river.NewClient(c.Store.Driver, &river.Config{
		ID: id, Workers: c.workers(), Logger: slog.New(slog.DiscardHandler), ErrorHandler: panicLogger{c.Log}, RetryPolicy: retryPolicy{}, JobTimeout: -1, PollOnly: true,
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 250 * time.Millisecond, CompletedJobRetentionPeriod: 10 * time.Minute, RescueStuckJobsAfter: 8 * 24 * time.Hour,
		Queues: map[string]river.QueueConfig{
			looksQueue: {MaxWorkers: looksAtOnce}, tracesQueue: {MaxWorkers: 1}, sandboxesQueue: {MaxWorkers: int(c.Settings.Jobs)}, noticesQueue: {MaxWorkers: 2},
		},
	})
	if err == nil {
		err = client.Start(lasting)
	}
	if err != nil {
		return err
	}
	c.clearLeftovers()
	c.Log.Info("worker started", "worker", id, "database", c.Store.Engine())
	if err = c.keepAlive(ctx, id, timeout*2/3); err == nil {
		grace, cancel := context.WithTimeout(lasting, timeout/3)
		defer cancel()
		_ = client.Stop(grace)
	}
	ending, cancel := context.WithTimeout(lasting, time.Minute)
	defer cancel()
	c.Log.Info("worker ending", "worker", id)
	return errors.Join(err, client.StopAndCancel(ending))
}

// checkIn reports before it asks, so that a stop waits for every worker that has not seen it.
func (c *Controller) checkIn(ctx context.Context, id string, isKnown bool) error {
	if !isKnown {
		if err := c.Store.MayWork(ctx); err != nil {
			return err
		}
	}
	if err := c.Store.Report(ctx, id); err != nil {
		return err
	}
	return c.Store.MayWork(ctx)
}

// keepAlive returns nil when ctx ends. It gives up before others would take the worker for dead.
func (c *Controller) keepAlive(ctx context.Context, id string, patience time.Duration) error {
	for heard := time.Now(); pause(ctx, heartbeat); {
		asked := time.Now()
		limited, cancel := context.WithDeadline(ctx, heard.Add(patience))
		err := c.checkIn(limited, id, true)
		cancel()
		switch {
		case err == nil:
			heard = asked
		case errors.Is(err, store.ErrStopped) || errors.Is(err, store.ErrNewer) || time.Since(heard) >= patience:
			return err
		}
	}
	return nil
}

// pause reports whether ctx is still alive after it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

type panicLogger struct{ log *slog.Logger }

func (panicLogger) HandleError(context.Context, *rivertype.JobRow, error) *river.ErrorHandlerResult {
	return nil
}

func (p panicLogger) HandlePanic(_ context.Context, job *rivertype.JobRow, value any, trace string) *river.ErrorHandlerResult {
	p.log.Error("job panicked", "kind", job.Kind, "job", string(job.EncodedArgs), "panic", value, "trace", trace)
	return nil
}
