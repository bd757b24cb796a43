package logs

import (
	"context"
	"database/sql"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/caulk-project/caulk/internal/fault"
)

// Index is one that Build has made. Nothing can write to it.
type Index struct{ db *sql.DB }

func open(file, options string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: file, RawQuery: options}).String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

// Open takes the index's whole path.
func Open(ctx context.Context, file string) (Index, error) {
	db, err := open(file, "mode=ro&immutable=1&_pragma=query_only(1)&_pragma=trusted_schema(0)&_pragma=cache_size(-16000)")
	if err != nil {
		return Index{}, err
	}
	var version int
	if err = db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil || version != indexVersion {
		_ = db.Close()
		return Index{}, fault.Input("the run's index of the logs is missing, damaged or from a newer caulk; resume the run, or start a new one")
	}
	return Index{db}, nil
}

// Close frees it.
func (x Index) Close() { _ = x.db.Close() }

// each yields the lines that a query ends in. Without isWhole they lack their text. The index serves nothing else meanwhile.
func (x Index) each(ctx context.Context, isWhole bool, rest string, args ...any) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		text := map[bool]string{true: "text", false: "''"}[isWhole]
		rows, err := x.db.QueryContext(ctx, `SELECT file, line, time, client, user, method, target, route, body, status, bytes, level, `+text+` FROM lines `+rest, args...) //nolint:gosec // our own words
		if err != nil {
			yield(Line{}, err)
			return
		}
		defer rows.Close()
		var l Line
		var at string
		fields := []any{&l.File, &l.Line, &at, &l.Client, &l.User, &l.Method, &l.Target, &l.Route, &l.Body, &l.Status, &l.Bytes, &l.Level, &l.Text}
		for p := (parser{zone: time.UTC}); rows.Next(); {
			err := rows.Scan(fields...)
			timed, _ := p.timeAt(at)
			if l.Time = timed.Time; !yield(l, err) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(Line{}, err)
		}
	}
}

func (x Index) lines(ctx context.Context, rest string, args ...any) (lines []Line, _ error) {
	for l, err := range x.each(ctx, true, rest, args...) {
		if err != nil {
			return nil, err
		}
		lines = append(lines, l)
	}
	return lines, nil
}

// Cited returns the line that FILE:LINE names, or false. The files are those that Build returned.
func (x Index) Cited(ctx context.Context, files []File, ref string) (Line, bool, error) {
	colon := strings.LastIndexByte(ref, ':')
	number, err := strconv.ParseUint(strings.TrimSpace(ref[colon+1:]), 10, 31)
	for i, f := range files {
		if err == nil && colon > 0 && f.Name == strings.TrimSpace(ref[:colon]) {
			lines, err := x.lines(ctx, `WHERE id = ?`, int64(i)<<32|int64(number))
			return append(lines, Line{})[0], len(lines) > 0, err
		}
	}
	return Line{}, false, nil
}

// RequestsOf returns a client's first different requests on a route, and those that were answered first.
func (x Index) RequestsOf(ctx context.Context, client, route string, most int) ([]Line, error) {
	return x.lines(ctx, `WHERE id IN (SELECT MIN(id) FROM lines WHERE client = ? AND route = ? AND status > 0 GROUP BY method, target, body, user) ORDER BY status / 100 <> 2, id LIMIT ?`, client, route, most)
}

// Activity sums up what a client did.
type Activity struct {
	Client string    `json:"client"`
	Users  []string  `json:"users"`
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	// Of its Requests, Answered are those on one route that succeeded, with Bytes in all.
	Requests int   `json:"requests"`
	Answered int   `json:"answered"`
	Bytes    int64 `json:"bytes"`
}

// ActivityOf reads a client's.
func (x Index) ActivityOf(ctx context.Context, client, route string) (Activity, error) {
	const mostUsers = 10
	a, seen := Activity{Client: client, Users: []string{}}, map[string]bool{"": true}
	for l, err := range x.each(ctx, false, `WHERE client = ? AND status > 0`, client) {
		if err != nil {
			return a, err
		}
		if a.Requests++; l.Route == route && l.Succeeded() {
			a.Answered, a.Bytes = a.Answered+1, a.Bytes+l.Bytes
		}
		if !seen[l.User] && len(a.Users) < mostUsers {
			seen[l.User], a.Users = true, append(a.Users, l.User)
		}
		a.First, a.Last = widened(a.First, a.Last, l.Time)
	}
	return a, nil
}

func widened(first, last, t time.Time) (_, _ time.Time) {
	if first.IsZero() || t.Before(first) {
		first = t
	}
	if t.After(last) {
		last = t
	}
	return first, last
}

// Ordinary returns a fixed sample of the successful reads that show no sign of attack and come from none of some clients: up to most
// that one route covers, and as many spread over the others. Clients take turns, so that a loud one crowds out nobody.
func (x Index) Ordinary(ctx context.Context, route string, most int, without map[string]bool) (sample []Line, _ error) {
	const spare, shuffled = 4, "id % 4294967296 * 48271 % 65537, id"
	candidates, err := x.lines(ctx, `WHERE id IN (SELECT id FROM (
		SELECT id, is_covered, ROW_NUMBER() OVER (PARTITION BY IIF(is_covered, '', route) ORDER BY own, `+shuffled+`) AS turn FROM (
			SELECT id, route, route = ?1 OR ?1 LIKE '%*' AND INSTR(route, RTRIM(?1, '*')) = 1 AS is_covered, ROW_NUMBER() OVER (PARTITION BY route, client ORDER BY `+shuffled+`) AS own
			FROM lines WHERE method IN ('GET', 'HEAD') AND status BETWEEN 200 AND 304)
	) WHERE NOT is_covered OR turn <= ?2 ORDER BY NOT is_covered, turn LIMIT 2 * ?2) ORDER BY `+shuffled, route, spare*most)
	taken, seen := map[bool]int{}, map[[2]string]bool{}
	for _, l := range candidates {
		if key, isCovered := [2]string{l.User, l.Target}, Covers(route, l.Route); taken[isCovered] < most && !seen[key] && !without[l.Client] && l.Sign() == "" {
			taken[isCovered]++
			seen[key], sample = true, append(sample, l)
		}
	}
	return sample, err
}
