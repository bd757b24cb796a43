package run

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"
)

const (
	stopFile     = "stop"
	pollInterval = 100 * time.Millisecond
)

// ErrStopped is the cause of a context that Stop ended.
var ErrStopped = errors.New("stopped")

// Stop asks the process that works on the run to end, and waits until it has.
// A file carries the request, so no process id can be mistaken.
func (d *Dir) Stop(ctx context.Context) error {
	if err := d.Write(stopFile, nil); err != nil {
		return err
	}
	for d.IsClaimed() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	return d.forgetStop()
}

func (d *Dir) forgetStop() error {
	if err := os.Remove(d.File(stopFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// UntilStopped returns a context that also ends, with ErrStopped, when Stop is called on the run.
func (d *Dir) UntilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for !d.Has(stopFile) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pollInterval):
			}
		}
		cancel(ErrStopped)
	}()
	return ctx, func() { cancel(nil) }
}

// Work takes a claimed run from running to its end, and records how it ended. The context that do gets also ends with Stop.
func Work[R interface{ Headline() string }](ctx context.Context, d *Dir, do func(working context.Context) (R, error)) (result R, _ error) {
	if err := d.SetState(Running, ""); err != nil {
		return result, err
	}
	working, cancel := d.UntilStopped(ctx)
	defer cancel()
	result, err := do(working)
	return result, d.RecordEnd(working, result.Headline(), err)
}

// RecordEnd records how work on the run ended, and returns err.
func (d *Dir) RecordEnd(ctx context.Context, outcome string, err error) error {
	switch {
	case err == nil:
		return d.SetState(Finished, outcome)
	case errors.Is(err, ErrStopped) || errors.Is(context.Cause(ctx), ErrStopped):
		_ = d.SetState(Stopped, outcome)
		return ErrStopped
	case ctx.Err() != nil:
		_ = d.SetState(Interrupted, "") // a run that nobody claims reads as interrupted anyway
	default:
		_ = d.SetState(Failed, err.Error())
	}
	return err
}
