package store

import (
	"context"
	"errors"
	"time"
)

// Control names a moment that all processes share. The zero time means that it is unset.
type Control string

// The controls.
const (
	// Stopped is when a person stopped everything.
	Stopped Control = "stopped"
	// Cycle is when the last cycle began, and Surveyed is the last that has got through its scans.
	Cycle    Control = "cycle"
	Surveyed Control = "surveyed"
	turn     Control = "turn"
)

// Paused is until when a forge's rate limit holds.
func Paused(forge string) Control { return Control("paused " + forge) }

// Moment reads a control.
func (s *Store) Moment(ctx context.Context, c Control) (time.Time, error) {
	at, err := one(ctx, s, func(t *time.Time) []any { return []any{fromMillis{t}} }, `SELECT value FROM controls WHERE name = $1`, string(c))
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return at, err
}

// SetMoment writes a control.
func (s *Store) SetMoment(ctx context.Context, c Control, at time.Time) error {
	return s.exec(ctx, `INSERT INTO controls (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, string(c), millis(at))
}

// InTurn is Atomically for work that counts before it writes. No two run at once.
func (s *Store) InTurn(ctx context.Context, work func(*Store) error) error {
	return s.Atomically(ctx, func(tx *Store) error {
		if err := tx.SetMoment(ctx, turn, time.Time{}); err != nil {
			return err
		}
		return work(tx)
	})
}

// Report says that a worker is alive.
func (s *Store) Report(ctx context.Context, id string) error {
	return s.exec(ctx, `INSERT INTO workers (id, seen) VALUES ($1, `+s.dialect.now+`) ON CONFLICT (id) DO UPDATE SET seen = excluded.seen`, id)
}

// Retire says that a worker has ended.
func (s *Store) Retire(ctx context.Context, id string) error {
	return s.exec(ctx, `DELETE FROM workers WHERE id = $1`, id)
}

// Workers lists those that have reported within timeout.
func (s *Store) Workers(ctx context.Context, timeout time.Duration) ([]string, error) {
	return list(ctx, s, itself[string], `SELECT id FROM workers WHERE seen > `+s.dialect.now+` - $1 ORDER BY id`, timeout.Milliseconds())
}

// Rescue frees the jobs of workers that have not reported within timeout. River
// alone could not tell them from long jobs, and would wait for hours.
func (s *Store) Rescue(ctx context.Context, timeout time.Duration) (bool, error) {
	if err := s.exec(ctx, `DELETE FROM workers WHERE seen < `+s.dialect.now+` - $1`, timeout.Milliseconds()); err != nil {
		return false, err
	}
	return s.affects(ctx, `UPDATE river_job SET state = 'available' WHERE state = 'running' AND `+s.dialect.lastWorker+` NOT IN (SELECT id FROM workers)`)
}

// IsBusy reports whether a queue has a job that runs, or may run now.
func (s *Store) IsBusy(ctx context.Context, queue string) (bool, error) {
	found, err := list(ctx, s, itself[int], `SELECT 1 FROM river_job WHERE state IN ('available', 'running') AND queue = $1 LIMIT 1`, queue)
	return len(found) > 0, err
}
