package store

import (
	"context"
	"time"
)

// Use notes that an artifact is needed, and so puts its removal off.
func (s *Store) Use(ctx context.Context, key string) error {
	return s.exec(ctx, `INSERT INTO artifacts (key, used) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET used = excluded.used`, key, millis(time.Now()))
}

// Unused returns the artifacts that were last used before a time.
func (s *Store) Unused(ctx context.Context, before time.Time) ([]string, error) {
	return list(ctx, s, itself[string], `SELECT key FROM artifacts WHERE used < $1`, millis(before))
}

// RemoveIfUnused forgets an artifact and calls remove, unless it has been used since. A Use of it waits meanwhile.
func (s *Store) RemoveIfUnused(ctx context.Context, key string, since time.Time, remove func() error) error {
	return s.Atomically(ctx, func(tx *Store) error {
		if isUnused, err := tx.affects(ctx, `DELETE FROM artifacts WHERE key = $1 AND used < $2`, key, millis(since)); !isUnused {
			return err
		}
		return remove()
	})
}
