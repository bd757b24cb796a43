package store

import (
	"context"
	"strings"
)

// Window is the part of a list that is wanted.
type Window struct{ Offset, Limit int }

// page returns a window of a query's rows, and counts them all.
func page[T any](ctx context.Context, s *Store, fields func(*T) []any, columns, tables string, c *conditions, order string, w Window) ([]T, int, error) {
	total, err := one(ctx, s, itself[int], `SELECT COUNT(*) FROM `+tables+c.String(), c.args...)
	if err != nil {
		return nil, 0, err
	}
	query := `SELECT ` + columns + ` FROM ` + tables + c.String() + ` ORDER BY ` + order + ` LIMIT ` + c.parameter(w.Limit) + ` OFFSET ` + c.parameter(w.Offset)
	rows, err := list(ctx, s, fields, query, c.args...)
	return rows, total, err
}

// Exposed is a subject with its own open findings.
type Exposed struct {
	PublicSubject
	Findings Exposure `json:"findings"`
}

// Standing is a reason to list a subject.
type Standing string

// The standings. An image with no known source is Unmapped.
const (
	Vulnerable Standing = "exposed"
	Clean      Standing = "clean"
	Troubled   Standing = "troubled"
	Unmapped   Standing = "unmapped"
)

// SubjectSearch chooses subjects. A zero field takes all.
type SubjectSearch struct {
	Kind Kind
	// Name is a whole one, and Text part of one. Repository takes that one and its images.
	Name, Text, Repository string
	Standing               Standing
	ByName                 bool
}

// SearchSubjects lists those that fit, the most exposed first, and counts them.
func (s *Store) SearchSubjects(ctx context.Context, q SubjectSearch, w Window) ([]Exposed, int, error) {
	const open, counts = `e.critical + e.high + e.medium + e.low + e.unknown`, `COALESCE(e.critical, 0), COALESCE(e.high, 0), COALESCE(e.medium, 0), COALESCE(e.low, 0), COALESCE(e.unknown, 0)`
	c, order := &conditions{}, strings.ReplaceAll(counts, "0)", "0) DESC")+`, s.name`
	c.and(map[Standing]string{
		"": `1 = 1`, Vulnerable: open + ` > 0`, Clean: open + ` = 0`, Troubled: `s.trouble <> ''`,
		Unmapped: `s.kind = 'image' AND s.repository = '' AND s.detail <> '{}' AND s.trouble = ''`,
	}[q.Standing])
	for _, equal := range [][2]string{{"s.kind", string(q.Kind)}, {"s.name", q.Name}, {"s.repository", q.Repository}} {
		if equal[1] != "" {
			c.and(equal[0]+` = %s`, equal[1])
		}
	}
	if q.Text != "" {
		c.and(`LOWER(s.name) LIKE %s ESCAPE '\'`, holding(strings.ToLower(q.Text)))
	}
	if q.ByName {
		order = `s.name`
	}
	found, total, err := page(ctx, s, func(e *exposed) []any { return append(subjectFields(&e.Subject), exposureFields(&e.findings)...) },
		`s.kind, s.name, s.origin, s.repository, s.trouble, s.failures, s.stale, s.detail, `+counts,
		`subjects s LEFT JOIN exposures e ON e.kind = s.kind AND e.name = s.name`, c, order, w)
	return Public(found), total, err
}

type exposed struct {
	Subject
	findings Exposure
}

func (e exposed) Public() Exposed { return Exposed{e.Subject.Public(), e.findings} }

// ChangeSearch chooses changes. A zero field takes all.
type ChangeSearch struct {
	States []State
	// Repository is a whole name, and Text part of one.
	Repository, Text string
}

// SearchChanges lists those that fit, and counts them. Those of some states come by urgency, and otherwise the newest first.
func (s *Store) SearchChanges(ctx context.Context, q ChangeSearch, w Window) ([]Change, int, error) {
	c, order := &conditions{}, `id DESC`
	c.and(`repository LIKE %s ESCAPE '\'`, holding(strings.ToLower(q.Text)))
	if q.Repository != "" {
		c.and(`repository = %s`, q.Repository)
	}
	if len(q.States) > 0 {
		var states []string
		for _, state := range q.States {
			states = append(states, c.parameter(string(state)))
		}
		c.and(`state IN (` + strings.Join(states, ", ") + `)`)
		order = `state = 'held' DESC, urgency DESC, id`
	}
	return page(ctx, s, changeFields, `id, repository, state, urgency, revision, detail`, `changes`, c, order, w)
}
