package view

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fleet/store"
)

const (
	mostCounted    = 10_000
	mostQueryBytes = 500
)

// FindingQuery chooses findings. A zero field takes all.
type FindingQuery struct {
	Text     string `json:"q,omitempty" jsonschema:"part of an ID, an alias, a package's name or a summary"`
	ID       string `json:"id,omitempty" jsonschema:"a whole ID or alias, such as a CVE's"`
	In       string `json:"in,omitempty" jsonschema:"the whole name of an image, or of a repository, whose images count too"`
	Kind     string `json:"kind,omitempty" jsonschema:"repository or image"`
	Severity string `json:"severity,omitempty" jsonschema:"critical, high, medium, low or unknown"`
	Fix      string `json:"fix,omitempty" jsonschema:"available or none"`
	State    string `json:"state,omitempty" jsonschema:"open, unless closed is given"`
	Paging
}

// among checks a word of a query, which may be empty and in any letter case.
func among(name string, word *string, allowed ...string) error {
	if *word = strings.ToLower(strings.TrimSpace(*word)); *word != "" && !slices.Contains(allowed, *word) {
		return fault.Input("%s takes one of %s", name, strings.Join(allowed, ", "))
	}
	return nil
}

func checkLength(words ...string) error {
	if slices.ContainsFunc(words, func(w string) bool { return len(w) > mostQueryBytes }) {
		return fault.Input("a search takes up to %d bytes; shorten it", mostQueryBytes)
	}
	return nil
}

func (q FindingQuery) search() (store.Search, error) {
	limit, err := q.limit()
	err = cmp.Or(err, among("kind", &q.Kind, string(store.Repository), string(store.Image)), among("fix", &q.Fix, "available", "none"), among("state", &q.State, "open", "closed"),
		among("severity", &q.Severity, "critical", "high", "medium", "low", "unknown"), checkLength(q.Text, q.ID))
	search := store.Search{ID: strings.TrimSpace(q.ID), Text: strings.TrimSpace(q.Text), Subject: q.In, Kind: store.Kind(q.Kind), Closed: q.State == "closed", After: q.After, Limit: limit}
	if severity, unset := finding.ParseSeverity(q.Severity); unset == nil {
		search.Severity = &severity
	}
	if q.Fix != "" {
		search.Fixable = new(q.Fix == "available")
	}
	return search, err
}

// Findings lists known vulnerabilities where they are, the most severe first.
func (s *Source) Findings(ctx context.Context, q FindingQuery) (page Page[store.Sighting], _ error) {
	search, badQuery := q.search()
	db, err := s.database(ctx)
	if err = cmp.Or(badQuery, err); err != nil {
		return page, err
	}
	limit := search.Limit
	search.Limit++
	if page.Items, err = db.Findings(ctx, search); err != nil {
		return page, err
	}
	if page.Total = len(page.Items); len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], page.Items[limit-1].Cursor()
	}
	if page.Next != "" || q.After != "" {
		page.Total, err = db.CountFindings(ctx, search, mostCounted)
		page.AtLeast = page.Total == mostCounted
	}
	return page, err
}

// AllFindings yields every page of a query. The database is free between them.
func (s *Source) AllFindings(ctx context.Context, q FindingQuery) iter.Seq2[[]store.Sighting, error] {
	return func(yield func([]store.Sighting, error) bool) {
		search, badQuery := q.search()
		db, err := s.database(ctx)
		if err = cmp.Or(badQuery, err); err != nil {
			yield(nil, err)
			return
		}
		for search.After, search.Limit = "", 2*MostLimit; ; {
			found, err := db.Findings(ctx, search)
			if !yield(found, err) || len(found) < search.Limit {
				return
			}
			search.After = found[len(found)-1].Cursor()
		}
	}
}

// Place is a finding with what is being done about it: the change that clears it or is to try, or its last run.
type Place struct {
	store.Sighting
	Change      int64       `json:"change,omitempty"`
	ChangeState store.State `json:"change_state,omitempty"`
	Run         string      `json:"run,omitempty"`
}

// Vulnerability answers where one is.
type Vulnerability struct {
	ID       string           `json:"id"`
	Aliases  []string         `json:"aliases"`
	Summary  string           `json:"summary,omitempty"`
	Severity finding.Severity `json:"severity"`
	Score    float64          `json:"score,omitempty"`
	Vector   string           `json:"vector,omitempty"`
	// Closed counts the places that had it.
	Closed int `json:"closed"`
	Page[Place]
}

// Vulnerability takes an ID or an alias.
func (s *Source) Vulnerability(ctx context.Context, id string, p Paging) (v Vulnerability, _ error) {
	open, openErr := s.Findings(ctx, FindingQuery{ID: cmp.Or(strings.TrimSpace(id), "?"), Paging: p})
	closed, closedErr := s.Findings(ctx, FindingQuery{ID: cmp.Or(strings.TrimSpace(id), "?"), State: "closed", Paging: Paging{Limit: 1}})
	db, err := s.database(ctx)
	known := slices.Concat(open.Items, closed.Items)
	if err = cmp.Or(openErr, closedErr, err); err != nil {
		return v, err
	} else if len(known) == 0 {
		return v, Missing("nothing that was scanned has or had %.80s; search the findings for a part of its name", id)
	}
	f, runs := known[0], map[string]string{}
	v = Vulnerability{f.ID, f.Aliases, f.Summary, f.Severity, f.Score, f.Vector, closed.Total, Page[Place]{[]Place{}, open.Total, open.AtLeast, open.Next}}
	for _, d := range s.local.latest() {
		if d.Kind == fix.Kind {
			runs[d.Target] = d.ID
		}
	}
	for _, sighting := range open.Items {
		subject, subjectErr := db.Subject(ctx, sighting.In)
		changes, err := db.ChangesOf(ctx, subject.Repository)
		if err = cmp.Or(subjectErr, err); err != nil && !errors.Is(err, store.ErrNotFound) {
			return v, err
		}
		place := Place{Sighting: sighting, Run: runs[sighting.In.Name]}
		for _, c := range changes {
			isComing := c.Fix == nil && sighting.FixedIn != "" && c.State.In(store.Queued, store.Fixing, store.Unfixed)
			if isComing || c.Fix != nil && slices.Contains(c.Fix.Clears, [2]string{sighting.Package, sighting.ID}) {
				place.Change, place.ChangeState = c.ID, c.State
			}
		}
		v.Items = append(v.Items, place)
	}
	return v, nil
}
