package logs

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/text"
)

// Anomaly is what is unusual about one client on one route, or with no Client about an hour. It is a lead, and no finding.
type Anomaly struct {
	Score    float64   `json:"score"`
	Client   string    `json:"client,omitempty"`
	User     string    `json:"user,omitempty"`
	Route    string    `json:"route,omitempty"`
	First    time.Time `json:"first"`
	Last     time.Time `json:"last"`
	Requests int       `json:"requests"`
	Reasons  []string  `json:"reasons"`
	// Lines show it, with what the application complained of at those moments.
	Lines []Line `json:"lines"`
}

const (
	mostAnomalies = 100
	mostShown     = 4
)

// observation is a kind of oddness. What got an unusual answer weighs most: an attack that fails looks like any other request.
type observation struct {
	weight float64
	words  string
}

var (
	attackPaid     = observation{8, "with SIGN got a success of a size that hardly anybody gets"}
	attackBroke    = observation{3, "with SIGN made the server fail"}
	attackAnswered = observation{2, "with SIGN got a success of a usual size"}
	attackRefused  = observation{0.5, "with SIGN came to nothing"}
	othersThings   = observation{7, "fetched what another user fetches too, where each thing is usually one user's"}
	manyThings     = observation{4, "fetched far more different things than others do"}
	gotThrough     = observation{6, "got through after many were turned away"}
	privileged     = observation{2, "got what most clients are refused"}
	oddSize        = observation{1, "got an answer of a size that hardly anybody gets"}
	oddParameter   = observation{1, "had a parameter that hardly anybody sends"}
	oddFailure     = observation{1, "failed where hardly any do"}
	scanning       = observation{1, "asked for what is not there, as a scanner does"}
)

// tally is one client's oddness on one route.
type tally struct {
	Anomaly
	counts map[observation]int
	// signs has the first that came with each observation.
	signs map[observation]string
	// weights are those of Lines.
	weights             []float64
	refusals, successes int
	last                Line
}

func (t *tally) observe(o observation, l Line) {
	if t.counts == nil {
		t.counts, t.signs = map[observation]int{}, map[observation]string{}
	}
	if t.counts[o]++; t.counts[o] == 1 {
		t.signs[o] = l.Sign()
	}
	t.Client, t.Route, t.User = l.Client, l.Route, cmp.Or(t.User, l.User)
	t.First, t.Last = widened(t.First, t.Last, l.Time)
	switch {
	case len(t.Lines) < mostShown:
		t.Lines, t.weights = append(t.Lines, l), append(t.weights, o.weight)
	case slices.Min(t.weights) < o.weight:
		i := slices.Index(t.weights, slices.Min(t.weights))
		t.Lines[i], t.weights[i] = l, o.weight
	}
}

func (t *tally) add(l Line, p profile) {
	const manyRefusals = 8
	if t.Requests++; l.Succeeded() || t.successes == 0 {
		t.last = l
	}
	switch sign := l.Sign(); {
	case sign != "" && l.Succeeded() && p.hasRareSize(l):
		t.observe(attackPaid, l)
	case sign != "" && l.Succeeded():
		t.observe(attackAnswered, l)
	case sign != "" && l.Status >= 500:
		t.observe(attackBroke, l)
	case sign != "":
		t.observe(attackRefused, l)
	case l.Status == 401 || l.Status == 403:
		t.refusals++
	case l.Status < 400 && t.refusals >= manyRefusals && t.successes == 0:
		t.observe(gotThrough, l)
	case l.Succeeded() && p.clients[trait{route: l.Route, kind: turnedAway}] > 2*p.clients[trait{route: l.Route, kind: served}]:
		t.observe(privileged, l)
	case l.Succeeded() && p.hasRareSize(l):
		t.observe(oddSize, l)
	default:
		traitsOf(l, func(own trait) {
			if o, counts := map[traitKind]observation{parameter: oddParameter, breaks: oddFailure}[own.kind]; counts && p.isRare(own) {
				t.observe(o, l)
			}
		})
	}
	if l.Status < 400 {
		t.successes++
	}
}

// observeAll is for what shows only in all of a client's requests.
func (t *tally) observeAll(o observation, count int, span Anomaly) {
	t.observe(o, t.last)
	t.counts[o], t.First, t.Last = count, span.First, span.Last
}

func (t *tally) anomaly() Anomaly {
	for _, o := range slices.SortedFunc(maps.Keys(t.counts), func(a, b observation) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.words, b.words))
	}) {
		// Repeating a thing adds little, or the loudest would win.
		t.Score += o.weight * (1 + min(math.Log10(float64(t.counts[o])), 1)/4)
		t.Reasons = append(t.Reasons, text.Count(t.counts[o], "request")+" "+strings.Replace(o.words, "SIGN", t.signs[o], 1))
	}
	t.Score = math.Round(t.Score*10) / 10
	return t.Anomaly
}

// visit is all of one client's requests.
type visit struct {
	tallies           map[string]*tally
	spans             map[string]*Anomaly
	reached           reach
	requests, missing int
}

func (v *visit) add(l Line, p profile) {
	if v.tallies[l.Route] == nil {
		v.tallies[l.Route], v.spans[l.Route] = &tally{}, &Anomaly{}
	}
	v.tallies[l.Route].add(l, p)
	v.reached.add(l)
	span := v.spans[l.Route]
	span.First, span.Last = widened(span.First, span.Last, l.Time)
	if v.requests++; l.Status == 404 || l.Status == 400 {
		v.missing++
	}
}

func (v *visit) anomalies(p profile) (found []Anomaly) {
	const fewThings, manyMissing = 16, 20
	for key, count := range v.reached.counts {
		class := breadthClass(count)
		if count >= fewThings && p.isRare(trait{key[0], breadth, class - 1, ""}, trait{key[0], breadth, class, ""}, trait{key[0], breadth, class + 1, ""}) {
			v.tallies[key[0]].observeAll(manyThings, count, *v.spans[key[0]])
		}
	}
	isScanner := v.missing >= manyMissing && 2*v.missing > v.requests
	for route, t := range v.tallies {
		// Each of its victims shares a thing or two with it.
		if shared := p.shared[[2]string{t.last.Client, route}]; shared >= 4 && 2*shared > v.reached.counts[[2]string{route, t.last.User}] {
			t.observeAll(othersThings, shared, *v.spans[route])
		}
		if isScanner && route == Unknown {
			t.observeAll(scanning, v.missing, *v.spans[route])
		}
		if a := t.anomaly(); a.Score > attackRefused.weight*2 || a.Score > 0 && !isScanner {
			found = append(found, a)
		}
	}
	return found
}

func ranked(anomalies []Anomaly) []Anomaly {
	slices.SortFunc(anomalies, func(a, b Anomaly) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), a.First.Compare(b.First), cmp.Compare(a.Client, b.Client), cmp.Compare(a.Route, b.Route))
	})
	return anomalies[:min(len(anomalies), mostAnomalies)]
}

// Rank returns the anomalies, the most telling first. The files are those that Build returned.
func (x Index) Rank(ctx context.Context, files []File) ([]Anomaly, error) {
	hours := hourly{}
	p, err := x.profile(ctx, hours)
	if err != nil {
		return nil, err
	}
	anomalies, v := append([]Anomaly{}, hours.anomalies()...), visit{}
	err = x.byClient(ctx, func(l Line) {
		if v.tallies == nil {
			v.tallies, v.spans = map[string]*tally{}, map[string]*Anomaly{}
		}
		v.add(l, p)
	}, func() {
		if anomalies, v = append(anomalies, v.anomalies(p)...), (visit{}); len(anomalies) > 10*mostAnomalies {
			anomalies = ranked(anomalies)
		}
	})
	anomalies = ranked(anomalies)
	for i := 0; i < len(anomalies) && err == nil; i++ {
		anomalies[i].Lines, err = x.inContext(ctx, files, anomalies[i].Lines)
	}
	return anomalies, err
}

// inContext gives lines their text, and adds the application's first complaint within a second of each.
func (x Index) inContext(ctx context.Context, files []File, lines []Line) ([]Line, error) {
	shown, seen := []Line{}, map[string]bool{}
	for _, l := range lines {
		whole, _, citedErr := x.Cited(ctx, files, l.Ref())
		complaints, err := x.lines(ctx, `WHERE level IN ('warning', 'error') AND time BETWEEN ? AND ? ORDER BY time, id LIMIT 1`, stamp(l.Time.Add(-time.Second)), stamp(l.Time.Add(time.Second)))
		if err = cmp.Or(citedErr, err); err != nil {
			return nil, err
		}
		for _, one := range append([]Line{whole}, complaints...) {
			if !seen[one.Ref()] {
				seen[one.Ref()], shown = true, append(shown, one.Shortened())
			}
		}
	}
	slices.SortStableFunc(shown, func(a, b Line) int { return a.Time.Truncate(time.Second).Compare(b.Time.Truncate(time.Second)) })
	return shown, nil
}

// Shortened is a line as a report holds it.
func (l Line) Shortened() Line {
	const most = 1000
	l.Text, l.Target, l.Body, l.User = text.Shorten(l.Text, most), text.Shorten(l.Target, most), text.Shorten(l.Body, most), text.Shorten(l.User, 100)
	return l
}
