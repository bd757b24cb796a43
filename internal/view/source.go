// Package view reads runs and the fleet for the surfaces that show them. Pages, the API, a
// report and the MCP server get the same values. A run's files are named from its directory.
package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/run"
)

// Source is this machine's runs, or a fleet beside them.
type Source struct {
	Store run.Store
	// Without a Fleet, findings and their history are those of the runs.
	Fleet *fleet.Fleet
	// Work has the fleet's runs that this machine is at, and Cache those that were fetched to be shown.
	Work, Cache string

	local localIndex
}

// Close frees what the source has gathered.
func (s *Source) Close() { s.local.close() }

func (s *Source) database(ctx context.Context) (*store.Store, error) {
	if s.Fleet != nil {
		return s.Fleet.Store, nil
	}
	return s.local.of(ctx, s.Store.List())
}

type notFound struct{ error }

func (n notFound) Unwrap() error { return n.error }

// Missing reports that what was asked for is not there.
func Missing(format string, args ...any) error { return notFound{fault.Input(format, args...)} }

// IsMissing reports whether err came from Missing.
func IsMissing(err error) bool {
	_, is := errors.AsType[notFound](err)
	return is
}

// NeedFleet fails for a source that has none.
func (s *Source) NeedFleet() error {
	if s.Fleet == nil {
		return Missing("these are this machine's own runs; `caulk serve` has a fleet, and --fleet shows it here")
	}
	return nil
}

// The sizes of a page.
const (
	usualLimit = 50
	MostLimit  = 1000
)

// Paging asks for a part of a list.
type Paging struct {
	After string `json:"after,omitempty" jsonschema:"the next of the page before"`
	Limit int    `json:"limit,omitempty" jsonschema:"the most items, up to 1000"`
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Total counts the whole list. With AtLeast, counting stopped there.
	Total   int  `json:"total"`
	AtLeast bool `json:"at_least,omitempty"`
	// Next continues the list, if it goes on.
	Next string `json:"next,omitempty"`
}

func (p Paging) limit() (int, error) {
	if p.Limit < 0 || p.Limit > MostLimit {
		return 0, fault.Input("limit takes a number from 1 to %d; follow next for more", MostLimit)
	}
	return cmp.Or(p.Limit, usualLimit), nil
}

// paged is for a list whose cursor is a position.
func paged[T any](p Paging, read func(store.Window) ([]T, int, error)) (page Page[T], _ error) {
	limit, err := p.limit()
	if err != nil {
		return page, err
	}
	offset, err := strconv.ParseUint(cmp.Or(p.After, "0"), 10, 31)
	if err != nil {
		return page, fault.Input("that is no place in this list; begin again at the first page")
	}
	if page.Items, page.Total, err = read(store.Window{Offset: int(offset), Limit: limit}); int(offset)+limit < page.Total {
		page.Next = fmt.Sprint(int(offset) + limit)
	}
	return page, err
}

func pageOf[T any](p Paging, all []T) (Page[T], error) {
	return paged(p, func(w store.Window) ([]T, int, error) {
		return append([]T{}, all[min(w.Offset, len(all)):min(w.Offset+w.Limit, len(all))]...), len(all), nil
	})
}
