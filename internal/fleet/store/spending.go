package store

import (
	"context"
	"time"
)

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Spent returns what models have cost on a day, with all that running jobs may yet spend.
func (s *Store) Spent(ctx context.Context, day time.Time) (float64, error) {
	return one(ctx, s, itself[float64], `SELECT COALESCE(SUM(cost), 0) FROM spending WHERE day = $1`, dayOf(day))
}

// Reserve sets up to most aside for a job, out of what the day's cap leaves. It counts as spent until
// Settle, so neither many workers nor a killed one can pass the cap.
func (s *Store) Reserve(ctx context.Context, job string, day time.Time, limit, most float64) (granted float64, _ error) {
	err := s.InTurn(ctx, func(tx *Store) error {
		spent, err := tx.Spent(ctx, day)
		if err != nil || limit-spent < min(most, limit)/10 { // an agent would not get far with that
			return err
		}
		granted = min(most, limit-spent)
		return tx.exec(ctx, `INSERT INTO spending (job, day, cost, settled) VALUES ($1, $2, $3, 0)`, job, dayOf(day), granted)
	})
	return granted, err
}

// Settle records what a job has cost.
func (s *Store) Settle(ctx context.Context, job string, day time.Time, cost float64) error {
	return s.exec(ctx, `INSERT INTO spending (job, day, cost, settled) VALUES ($1, $2, $3, 1) ON CONFLICT (day, job) DO UPDATE SET cost = excluded.cost, settled = 1`, job, dayOf(day), cost)
}

func (s *Store) costsSince(ctx context.Context, first time.Time) (map[string]Day, error) {
	days, err := list(ctx, s, func(d *Day) []any { return []any{&d.Day, &d.Cost, &d.Reserved} },
		`SELECT day, SUM(cost * settled), SUM(cost * (1 - settled)) FROM spending WHERE day >= $1 GROUP BY day`, dayOf(first))
	costs := make(map[string]Day, len(days))
	for _, d := range days {
		costs[d.Day] = d
	}
	return costs, err
}
