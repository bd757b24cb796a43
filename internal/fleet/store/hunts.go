package store

import (
	"context"
	"time"

	"github.com/caulk-project/caulk/internal/finding"
)

// Hunt is how a scheduled hunt ended.
type Hunt struct {
	ID     int64     `json:"id"`
	Target string    `json:"target"`
	Ended  time.Time `json:"ended"`
	Catch
}

// Catch is what a hunt found, or the Trouble that ended it.
type Catch struct {
	Commit  string `json:"commit,omitempty"`
	Run     string `json:"run,omitempty"`
	Bugs    []Bug  `json:"bugs"`
	Trouble string `json:"trouble,omitempty"`
}

// Bug names one. The rest is in its run.
type Bug struct {
	ID       string           `json:"id"`
	Title    string           `json:"title"`
	Severity finding.Severity `json:"severity"`
}

// SaveHunt adds one.
func (s *Store) SaveHunt(ctx context.Context, target string, c Catch, ended time.Time) error {
	return s.exec(ctx, `INSERT INTO hunts (target, ended, detail) VALUES ($1, $2, $3)`, target, millis(ended), toJSON(c))
}

// Hunts returns each target's last.
func (s *Store) Hunts(ctx context.Context) ([]Hunt, error) {
	return list(ctx, s, func(h *Hunt) []any { return []any{&h.ID, &h.Target, fromMillis{&h.Ended}, fromJSON{&h.Catch}} },
		`SELECT id, target, ended, detail FROM hunts WHERE id IN (SELECT MAX(id) FROM hunts GROUP BY target) ORDER BY target`)
}
