package store

import (
	"context"
	"time"
)

// Cause says whose trouble an experience was.
type Cause string

// The causes.
const (
	// Infrastructure is trouble with machines, networks and flaky checks, which no instruction mends.
	Infrastructure Cause = "infrastructure"
	// Hard is work that a repository's own code defeated.
	Hard Cause = "hard"
	// Mended is a repair that turned CI green.
	Mended Cause = "mended"
	// Retrospective is an agent's own account.
	Retrospective Cause = "retrospective"
)

// Experience is one thing that happened to a change.
type Experience struct {
	Repository string `json:"repository"`
	Change     int64  `json:"change"`
	Cause      Cause  `json:"cause"`
	// About is a check's name, an agent's role, or "fix".
	About string `json:"about"`
	Text  string `json:"text"`
}

// Remember keeps an experience, once for each key.
func (s *Store) Remember(ctx context.Context, key string, e Experience) error {
	return s.exec(ctx, `INSERT INTO experiences (key, at, detail) VALUES ($1, $2, $3) ON CONFLICT (key) DO NOTHING`, plain(key), millis(time.Now()), toJSON(e))
}

// Experiences returns those since a time, oldest first.
func (s *Store) Experiences(ctx context.Context, since time.Time) ([]Experience, error) {
	return list(ctx, s, func(e *Experience) []any { return []any{fromJSON{e}} }, `SELECT detail FROM experiences WHERE at >= $1 ORDER BY at, key`, millis(since))
}

// Decision is what a person has made of a lesson.
type Decision string

// The decisions.
const (
	Proposed Decision = "proposed"
	Accepted Decision = "accepted"
	Rejected Decision = "rejected"
)

// Lesson is an instruction for agents, in one Repository or with "" in all.
type Lesson struct {
	ID         int64    `json:"id"`
	Repository string   `json:"repository"`
	State      Decision `json:"state"`
	Advice
}

// Advice is a lesson's words, and why it was proposed.
type Advice struct {
	Text    string `json:"text"`
	Because string `json:"because"`
	ByModel bool   `json:"by_model,omitempty"`
}

// Propose adds a lesson, unless one with its key was proposed before. So its words never change after a person has read them.
func (s *Store) Propose(ctx context.Context, key string, l Lesson) error {
	return s.exec(ctx, `INSERT INTO lessons (key, repository, state, detail) SELECT CAST($1 AS TEXT), CAST($2 AS TEXT), 'proposed', CAST($3 AS TEXT)
		WHERE NOT EXISTS (SELECT 1 FROM lessons WHERE key = $1) ON CONFLICT (key) DO NOTHING`, plain(key), l.Repository, toJSON(l.Advice))
}

// Decide accepts or rejects a lesson.
func (s *Store) Decide(ctx context.Context, id int64, d Decision) (Lesson, error) {
	return one(ctx, s, lessonFields, `UPDATE lessons SET state = $1 WHERE id = $2 RETURNING id, repository, state, detail`, string(d), id)
}

func lessonFields(l *Lesson) []any { return []any{&l.ID, &l.Repository, &l.State, fromJSON{&l.Advice}} }

// Lessons returns all.
func (s *Store) Lessons(ctx context.Context) ([]Lesson, error) {
	return list(ctx, s, lessonFields, `SELECT id, repository, state, detail FROM lessons ORDER BY id`)
}

// LessonsFor returns those that are in effect for a repository.
func (s *Store) LessonsFor(ctx context.Context, repository string) ([]Lesson, error) {
	return list(ctx, s, lessonFields, `SELECT id, repository, state, detail FROM lessons WHERE state = 'accepted' AND repository IN ('', $1) ORDER BY id`, repository)
}
