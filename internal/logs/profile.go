package logs

import (
	"context"
	"math"
	"math/bits"
	"strings"
)

// These bound a profile's memory, whatever the logs hold.
const (
	mostTraits         = 200_000
	mostTraitsOfClient = 5000
)

type traitKind uint8

const (
	// Each client that uses a route has the first, and the next two if it was ever served or turned away there.
	uses traitKind = iota
	served
	turnedAway
	breaks
	// The value of these is a size's class, a parameter's name, and how many different things one user was served, as a power of two.
	size
	parameter
	breadth
)

// trait is something that can be said of a client on a route.
type trait struct {
	route string
	kind  traitKind
	class int
	name  string
}

// profile is what is usual. It counts clients and not requests, so that no one of them can make its own habits so.
type profile struct {
	clients map[trait]int
	// shared counts, by client and route, the things that it was served and another user was too, where each is usually one user's.
	shared map[[2]string]int
}

// sizeClass grows by one for each quarter more.
func sizeClass(bytes int64) int { return int(math.Log(float64(max(bytes, 1))) / math.Log(1.25)) }

func traitsOf(l Line, each func(trait)) {
	each(trait{route: l.Route})
	switch {
	case l.Succeeded():
		each(trait{route: l.Route, kind: served})
		each(trait{route: l.Route, kind: size, class: sizeClass(l.Bytes)})
		if open := besides(l.Route); open != "" {
			each(trait{route: open})
			each(trait{route: open, kind: size, class: sizeClass(l.Bytes)})
		}
		_, query, _ := strings.Cut(l.Target, "?")
		for pair := range strings.FieldsFuncSeq(query, func(c rune) bool { return c == '&' }) {
			name, _, _ := strings.Cut(pair, "=")
			each(trait{route: l.Route, kind: parameter, name: name[:min(len(name), 40)]})
		}
	case l.Status == 401 || l.Status == 403:
		each(trait{route: l.Route, kind: turnedAway})
	case l.Status >= 500:
		each(trait{route: l.Route, kind: breaks})
	}
}

// reach counts the different things that each of one client's users was served on each route.
type reach struct {
	seen   map[[3]string]bool
	counts map[[2]string]int
}

func (r *reach) add(l Line) {
	if r.seen == nil {
		r.seen, r.counts = map[[3]string]bool{}, map[[2]string]int{}
	}
	if key := [3]string{l.Route, l.User, l.Target[:min(len(l.Target), 200)]}; l.Succeeded() && !r.seen[key] && len(r.seen) < 10*mostTraitsOfClient {
		key[2] = strings.Clone(key[2])
		r.seen[key] = true
		r.counts[[2]string{l.Route, l.User}]++
	}
}

func breadthClass(count int) int { return bits.Len(uint(count)) }

// byClient passes on all requests, and calls done after each client's last. Sorting is quicker than the index, which reads a page for each row.
func (x Index) byClient(ctx context.Context, each func(Line), done func()) error {
	client := ""
	for l, err := range x.each(ctx, false, `NOT INDEXED WHERE status > 0 ORDER BY client, id`) {
		if err != nil {
			return err
		} else if l.Client != client {
			done()
		}
		client = l.Client
		each(l)
	}
	done()
	return nil
}

func (x Index) profile(ctx context.Context, hours hourly) (profile, error) {
	p, own, reached := profile{clients: map[trait]int{}}, map[trait]bool{}, reach{}
	note := func(t trait) {
		if _, isKnown := p.clients[t]; !own[t] && len(own) < mostTraitsOfClient && (isKnown || len(p.clients) < mostTraits) {
			t.name = strings.Clone(t.name) // or it keeps its whole target alive
			own[t] = true
			p.clients[t]++
		}
	}
	err := x.byClient(ctx, func(l Line) {
		traitsOf(l, note)
		reached.add(l)
		hours.add(l)
	}, func() {
		for key, count := range reached.counts {
			note(trait{route: key[0], kind: breadth, class: breadthClass(count)})
		}
		own, reached = map[trait]bool{}, reach{}
	})
	if err == nil {
		p.shared, err = x.shared(ctx)
	}
	return p, err
}

func (x Index) shared(ctx context.Context) (map[[2]string]int, error) {
	rows, err := x.db.QueryContext(ctx, `WITH
		seen AS (SELECT DISTINCT route, target, user, client FROM lines WHERE user <> '' AND status BETWEEN 200 AND 299 AND target GLOB '*[0-9]*'),
		things AS (SELECT route, target, MIN(user) <> MAX(user) AS is_shared FROM seen GROUP BY route, target),
		private AS (SELECT route FROM things GROUP BY route HAVING COUNT(*) >= 50 AND AVG(is_shared) < 0.15)
		SELECT client, route, COUNT(DISTINCT target) AS n FROM seen WHERE (route, target) IN (SELECT route, target FROM things WHERE is_shared AND route IN private)
		GROUP BY client, route ORDER BY n DESC LIMIT 1000`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	shared := map[[2]string]int{}
	for rows.Next() {
		var key [2]string
		var count int
		if err := rows.Scan(&key[0], &key[1], &count); err != nil {
			return nil, err
		}
		shared[key] = count
	}
	return shared, rows.Err()
}

// isRare reports whether hardly any of a well-used route's clients have any of the traits.
func (p profile) isRare(traits ...trait) bool {
	const wellUsed = 10
	all, having := p.clients[trait{route: traits[0].route}], 0
	for _, t := range traits {
		having = max(having, p.clients[t])
	}
	return all >= wellUsed && having <= max(3, all/100)
}

// hasRareSize allows for an answer that is a usual one with the request echoed in it, perhaps escaped.
func (p profile) hasRareSize(l Line) bool {
	var near []trait
	for class := sizeClass(max(l.Bytes-2*int64(len(l.Target)), l.Bytes/4)) - 1; class <= sizeClass(l.Bytes)+1; class++ {
		near = append(near, trait{l.Route, size, class, ""})
	}
	return p.isRare(near...)
}
