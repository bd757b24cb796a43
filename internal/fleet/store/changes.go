package store

import (
	"context"
	"errors"
	"time"
)

// ErrOvertaken means that somebody else has saved a change since it was read.
var ErrOvertaken = errors.New("the change has moved on meanwhile; look at it again")

const changeColumns = `SELECT id, repository, state, urgency, revision, detail FROM changes `

func changeFields(c *Change) []any {
	return []any{&c.ID, &c.Repository, &c.State, &c.Urgency, &c.Revision, fromJSON{&c.Progress}}
}

// Change reads one.
func (s *Store) Change(ctx context.Context, id int64) (Change, error) {
	return one(ctx, s, changeFields, changeColumns+`WHERE id = $1`, id)
}

// ChangesOf returns a repository's last change, and earlier ones that wait for an image, oldest first.
func (s *Store) ChangesOf(ctx context.Context, repository string) ([]Change, error) {
	return list(ctx, s, changeFields, changeColumns+`WHERE repository = $1 AND (state = 'merged' OR id = (SELECT MAX(id) FROM changes WHERE repository = $1)) ORDER BY id`, repository)
}

// Changes lists those in a state, or with "" all, the most urgent first.
func (s *Store) Changes(ctx context.Context, state State, limit int) ([]Change, error) {
	return list(ctx, s, changeFields, changeColumns+`WHERE $1 = '' OR state = $1 ORDER BY urgency DESC, id LIMIT $2`, string(state), limit)
}

// Next returns the most urgent of the queued changes that have a pull request open, or of those that have none.
func (s *Store) Next(ctx context.Context, isOpen bool, limit int) ([]Change, error) {
	return list(ctx, s, changeFields, changeColumns+`WHERE state = 'queued' AND is_open = $1 ORDER BY urgency DESC, id LIMIT $2`, bit(isOpen), limit)
}

// SaveChange writes a change, and gives a new one its ID.
func (s *Store) SaveChange(ctx context.Context, c *Change) (err error) {
	if c.ID == 0 {
		c.Created = time.Now().UTC()
		c.ID, err = one(ctx, s, itself[int64], `INSERT INTO changes (repository, state, urgency, detail) VALUES ($1, $2, $3, $4) RETURNING id`,
			c.Repository, string(c.State), c.Urgency, toJSON(c.Progress))
		return err
	}
	var opened time.Time
	if c.Pull != nil {
		opened = c.Pull.Opened
	}
	saved, err := s.affects(ctx, `UPDATE changes SET revision = revision + 1, state = $1, urgency = $2, is_open = $3, opened = $4, detail = $5 WHERE id = $6 AND revision = $7`,
		string(c.State), c.Urgency, bit(c.IsOpen()), millis(opened), toJSON(c.Progress), c.ID, c.Revision)
	if err == nil && !saved {
		return ErrOvertaken
	}
	c.Revision++
	return err
}

// Load counts pull requests against the caps.
type Load struct {
	Open, LastHour int
	// Coming are being fixed or pushed, and Held wait for a person. Neither has a pull request yet.
	Coming, Held int
}

// Load counts pull requests.
func (s *Store) Load(ctx context.Context, now time.Time) (Load, error) {
	return one(ctx, s, func(l *Load) []any { return []any{&l.Open, &l.LastHour, &l.Coming, &l.Held} }, `SELECT
		(SELECT COUNT(*) FROM changes WHERE is_open = 1), (SELECT COUNT(*) FROM changes WHERE opened > $1),
		(SELECT COUNT(*) FROM changes WHERE state IN ('fixing', 'ready') AND is_open = 0), (SELECT COUNT(*) FROM changes WHERE state = 'held' AND is_open = 0)`,
		millis(now.Add(-time.Hour)))
}
