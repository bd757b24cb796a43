package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/report"
)

// ChangeQuery chooses changes.
type ChangeQuery struct {
	Text  string `json:"q,omitempty" jsonschema:"part of a repository's name"`
	State string `json:"state,omitempty" jsonschema:"a state such as held, or waiting or stuck for several"`
	Paging
}

// Changes lists the fleet's.
func (s *Source) Changes(ctx context.Context, q ChangeQuery) (Page[store.PublicChange], error) {
	if err := cmp.Or(s.NeedFleet(), among("state", &q.State, append(store.States(), store.Waiting, store.Stuck)...), checkLength(q.Text)); err != nil {
		return Page[store.PublicChange]{}, err
	}
	return changesIn(ctx, s.Fleet.Store, store.ChangeSearch{States: store.StatesNamed(q.State), Text: strings.TrimSpace(q.Text)}, q.Paging)
}

func changesIn(ctx context.Context, db *store.Store, search store.ChangeSearch, p Paging) (Page[store.PublicChange], error) {
	return paged(p, func(w store.Window) ([]store.PublicChange, int, error) {
		changes, total, err := db.SearchChanges(ctx, search, w)
		return store.Public(changes), total, err
	})
}

// Change is one with what it would push, or has pushed.
type Change struct {
	store.PublicChange
	// RunName is that of its run, if one is kept or is at work on this machine.
	RunName string      `json:"run_name,omitempty"`
	Result  *report.Fix `json:"result,omitempty"`
	Proof   *Proof      `json:"proof,omitempty"`
}

func (s *Source) change(ctx context.Context, id int64) (store.Change, error) {
	if err := s.NeedFleet(); err != nil {
		return store.Change{}, err
	}
	change, err := s.Fleet.Store.Change(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		err = Missing("there is no change %d; look for it in the list", id)
	}
	return change, err
}

// Change reads one. Its diff is the offer's, which is what an approval lets through.
func (s *Source) Change(ctx context.Context, id int64) (c Change, err error) {
	change, err := s.change(ctx, id)
	if c.PublicChange = change.Public(); err != nil {
		return c, err
	}
	record, err := s.Open(ctx, fmt.Sprint(changePrefix, id))
	if err == nil {
		c.RunName = record.Name
	} else if !IsMissing(err) {
		return c, err
	}
	offer, found, err := s.Fleet.Offer(ctx, change)
	if !found {
		return c, err
	}
	if record, err = s.Open(ctx, change.Fix.Run); err != nil && !IsMissing(err) { // the change may have a later run, with other logs
		return c, err
	}
	c.Result, c.Proof = new(record.relativeFix(offer.Fix)), new(record.ladder(offer.Proof))
	c.Proof.Diff = diffText("", offer.Diff)
	return c, nil
}

// ChangeDiff returns the whole of a change's. If a digest is given, it must be that one's.
func (s *Source) ChangeDiff(ctx context.Context, id int64, digest string) ([]byte, error) {
	change, err := s.change(ctx, id)
	if err != nil {
		return nil, err
	}
	offer, found, err := s.Fleet.Offer(ctx, change)
	if !found || digest != "" && digest != offer.Proof.Inputs.Diff {
		err = cmp.Or(err, Missing("change %d has no such diff now; load its page again", id))
	}
	return offer.Diff, err
}

// Lessons lists the fleet's, those that wait for a decision first.
func (s *Source) Lessons(ctx context.Context, p Paging) (Page[store.Lesson], error) {
	if err := s.NeedFleet(); err != nil {
		return Page[store.Lesson]{}, err
	}
	lessons, err := s.Fleet.Store.Lessons(ctx)
	order := []store.Decision{store.Proposed, store.Accepted, store.Rejected}
	slices.SortStableFunc(lessons, func(a, b store.Lesson) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
	page, badQuery := pageOf(p, lessons)
	return page, cmp.Or(err, badQuery)
}

// Audit lists the fleet's log, newest first.
func (s *Source) Audit(ctx context.Context, p Paging) (Page[store.Entry], error) {
	if err := s.NeedFleet(); err != nil {
		return Page[store.Entry]{}, err
	}
	return paged(p, func(w store.Window) ([]store.Entry, int, error) { return s.Fleet.Store.AuditPage(ctx, w) })
}
