package store

import (
	"context"
	"errors"
	"time"
)

// ErrStopped means that a person has stopped everything.
var ErrStopped = errors.New("the fleet is stopped; `caulk resume --all` lets it go on")

// Entry is a line of the audit log, which the database refuses to change.
type Entry struct {
	ID      int64     `json:"id"`
	At      time.Time `json:"at"`
	Process string    `json:"process"`
	// Role is controller, person or an agent's.
	Role    string `json:"role"`
	Action  string `json:"action"`
	Subject string `json:"subject"`
	// Credential is the setting that names it, never its value.
	Credential string `json:"credential,omitempty"`
	Detail     string `json:"detail,omitempty"`
}

// Audit adds an entry.
func (s *Store) Audit(ctx context.Context, e Entry) error {
	return s.exec(ctx, `INSERT INTO audit (at, process, role, action, subject, credential, detail) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		millis(time.Now()), plain(e.Process), e.Role, e.Action, plain(e.Subject), e.Credential, plain(e.Detail))
}

// Announce is Audit for what is about to be done, and forbids it while the fleet is stopped.
func (s *Store) Announce(ctx context.Context, e Entry) error {
	if stopped, err := s.Moment(ctx, Stopped); err != nil {
		return err
	} else if !stopped.IsZero() {
		return ErrStopped
	}
	return s.Audit(ctx, e)
}

// AuditLog returns the last entries about a subject, or with "" about all, oldest first.
func (s *Store) AuditLog(ctx context.Context, subject string, limit int) ([]Entry, error) {
	return list(ctx, s, entryFields, `SELECT * FROM (SELECT `+entryColumns+` FROM audit WHERE $1 = '' OR subject = $1 ORDER BY id DESC LIMIT $2) AS last ORDER BY id`, plain(subject), limit)
}

// AuditPage returns a window of all entries, newest first, and counts them.
func (s *Store) AuditPage(ctx context.Context, w Window) ([]Entry, int, error) {
	return page(ctx, s, entryFields, entryColumns, `audit`, &conditions{}, `id DESC`, w)
}

const entryColumns = `id, at, process, role, action, subject, credential, detail`

func entryFields(e *Entry) []any {
	return []any{&e.ID, fromMillis{&e.At}, &e.Process, &e.Role, &e.Action, &e.Subject, &e.Credential, &e.Detail}
}
