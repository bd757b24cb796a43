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
	// Waiting and Stuck are the most urgent of the changes in those groups.
	Waiting []store.PublicChange `json:"waiting"`
	Stuck   []store.PublicChange `json:"stuck"`
	// Unmapped are the images with no known source, and Troubled what could not be looked at.
	Unmapped []store.PublicSubject `json:"unmapped"`
	Troubled []store.PublicSubject `json:"troubled"`
}

// Status reads it.
func (f *Fleet) Status(ctx context.Context) (Status, error) {
	const mostInAGroup = 300
	s, failures := Status{Unmapped: []store.PublicSubject{}, Troubled: []store.PublicSubject{}}, make([]error, 5)
	s.Stopped, failures[0] = f.Store.Moment(ctx, store.Stopped)
	s.Cycle, failures[1] = f.Store.Moment(ctx, store.Cycle)
	s.Workers, failures[2] = f.Store.Workers(ctx, time.Duration(f.Settings.WorkerTimeout))
	s.Totals, failures[3] = f.Store.Totals(ctx)
	s.CostToday, failures[4] = f.Store.Spent(ctx, time.Now())
	for group, into := range map[string]*[]store.PublicChange{store.Waiting: &s.Waiting, store.Stuck: &s.Stuck} {
		changes, _, err := f.Store.SearchChanges(ctx, store.ChangeSearch{States: store.StatesNamed(group)}, store.Window{Limit: mostInAGroup})
		*into, failures = store.Public(changes), append(failures, err)
	}
	problems, err := f.Store.Problems(ctx)
	for _, p := range store.Public(problems) {
		if p.Trouble != "" {
			s.Troubled = append(s.Troubled, p)
		} else {
			s.Unmapped = append(s.Unmapped, p)
		}
	}
	return s, cmp.Or(append(failures, err)...)
}
