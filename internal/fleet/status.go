package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/caulk-project/caulk/internal/fleet/store"
)

// Status is how a fleet stands.
type Status struct {
	// Stopped is when a person stopped it, and Cycle when its last cycle began.
	Stopped time.Time `json:"stopped,omitzero"`
	Cycle   time.Time `json:"cycle,omitzero"`
	Workers []string  `json:"workers"`
	store.Totals
	CostToday float64 `json:"cost_today"`
	// Waiting are the most urgent of the changes that a person must act on.
	Waiting []store.Change `json:"waiting"`
	// Unmapped are the images with no known source, and Troubled what could not be looked at.
	Unmapped []store.Subject `json:"unmapped"`
	Troubled []store.Subject `json:"troubled"`
}

// Status reads it.
func (f *Fleet) Status(ctx context.Context) (Status, error) {
	const mostInAState = 100
	s, failures := Status{Waiting: []store.Change{}, Unmapped: []store.Subject{}, Troubled: []store.Subject{}}, make([]error, 5)
	s.Stopped, failures[0] = f.Store.Moment(ctx, store.Halted)
	s.Cycle, failures[1] = f.Store.Moment(ctx, store.Cycle)
	s.Workers, failures[2] = f.Store.Workers(ctx, time.Duration(f.Settings.WorkerTimeout))
	s.Totals, failures[3] = f.Store.Totals(ctx)
	s.CostToday, failures[4] = f.Store.Spent(ctx, time.Now())
	for _, state := range []store.State{store.Held, store.Green, store.NeedsPerson, store.RedOnBase, store.NoChecks, store.TimedOut} {
		changes, err := f.Store.Changes(ctx, state, mostInAState)
		s.Waiting, failures = append(s.Waiting, changes...), append(failures, err)
	}
	problems, err := f.Store.Problems(ctx)
	for _, p := range problems {
		if p.Trouble != "" {
			s.Troubled = append(s.Troubled, p)
		} else {
			s.Unmapped = append(s.Unmapped, p)
		}
	}
	return s, cmp.Or(append(failures, err)...)
}
