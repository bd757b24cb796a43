package view

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fleet/store"
)

// SubjectQuery chooses repositories or images.
type SubjectQuery struct {
	Text, Show, Sort string
	Paging
}

// Subjects lists those of a kind.
func (s *Source) Subjects(ctx context.Context, kind store.Kind, q SubjectQuery) (Page[store.Exposed], error) {
	db, err := s.database(ctx)
	err = cmp.Or(among("show", &q.Show, string(store.Vulnerable), string(store.Clean), string(store.Troubled), string(store.Unmapped)), among("sort", &q.Sort, "exposure", "name"), checkLength(q.Text), err)
	if err != nil {
		return Page[store.Exposed]{}, err
	}
	return paged(q.Paging, func(w store.Window) ([]store.Exposed, int, error) {
		return db.SearchSubjects(ctx, store.SubjectSearch{Kind: kind, Text: strings.TrimSpace(q.Text), Standing: store.Standing(q.Show), ByName: q.Sort == "name"}, w)
	})
}

// Subject is a repository or an image, with the first of all that belongs to it.
type Subject struct {
	store.Exposed
	Images  Page[store.Exposed]      `json:"images"`
	Changes Page[store.PublicChange] `json:"changes"`
	Runs    Page[Brief]              `json:"runs"`
	Open    Page[store.Sighting]     `json:"open"`
}

// Subject reads one. The paging is that of its findings.
func (s *Source) Subject(ctx context.Context, r store.Ref, p Paging) (subject Subject, _ error) {
	db, err := s.database(ctx)
	if err != nil {
		return subject, err
	}
	found, _, err := db.SearchSubjects(ctx, store.SubjectSearch{Kind: r.Kind, Name: cmp.Or(r.Name, "?")}, store.Window{Limit: 1})
	if err != nil || len(found) == 0 {
		return subject, cmp.Or(err, Missing("there is no %s of that name; look for it in the list", r.Kind))
	}
	subject.Exposed = found[0]
	few, failures := Paging{Limit: 10}, make([]error, 4)
	subject.Images, failures[0] = paged(few, func(w store.Window) ([]store.Exposed, int, error) {
		return db.SearchSubjects(ctx, store.SubjectSearch{Kind: store.Image, Repository: r.Name}, w)
	})
	subject.Changes, failures[1] = changesIn(ctx, db, store.ChangeSearch{Repository: cmp.Or(subject.Repository, "?")}, few)
	subject.Runs, failures[2] = pageOf(few, slices.DeleteFunc(s.briefs(), func(b Brief) bool { return b.Target != r.Name }))
	subject.Open, failures[3] = s.Findings(ctx, FindingQuery{In: r.Name, Kind: string(r.Kind), Paging: p})
	return subject, cmp.Or(failures...)
}

// Hunts lists each target's last, those with bugs first.
func (s *Source) Hunts(ctx context.Context, p Paging) (Page[store.Hunt], error) {
	db, err := s.database(ctx)
	if err != nil {
		return Page[store.Hunt]{}, err
	}
	hunts, err := db.Hunts(ctx)
	slices.SortStableFunc(hunts, func(a, b store.Hunt) int { return len(b.Bugs) - len(a.Bugs) })
	page, badQuery := pageOf(p, hunts)
	return page, cmp.Or(err, badQuery)
}
