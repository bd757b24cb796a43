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

// Removed forgets an artifact.
func (s *Store) Removed(ctx context.Context, key string) error {
	return s.exec(ctx, `DELETE FROM artifacts WHERE key = $1`, key)
}
