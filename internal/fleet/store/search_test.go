package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/finding"
)

func numbered(n int, severity finding.Severity) finding.Finding {
	return finding.Finding{ID: fmt.Sprint("GO-", n), Aliases: []string{fmt.Sprint("CVE-", n)}, Package: fmt.Sprint("lib_", n%3), Severity: severity, FixedIn: []string{"", "2"}[n%2]}
}

func someFindings(random *rand.Rand) (findings []finding.Finding) {
	for _, n := range random.Perm(20)[:random.IntN(12)] {
		findings = append(findings, numbered(n, finding.Severity(random.IntN(5))))
	}
	return findings
}

// checkSums has workers write at once, and holds every sum and search against the findings themselves.
func checkSums(t *testing.T, stores []*Store) {
	ctx, s, now := t.Context(), stores[0], time.Now()
	must(t, s.Forget(ctx, Ref{Repository, "app"}))
	var workers errgroup.Group
	for i, own := range stores {
		workers.Go(func() (err error) {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for round := 0; round < 25 && err == nil; round++ {
				r := Ref{[]Kind{Image, Repository}[random.IntN(2)], fmt.Sprint("sum-", random.IntN(4))}
				if err = own.Add(ctx, r, Named); err == nil {
					err = own.SaveFindings(ctx, r, someFindings(random), now.AddDate(0, 0, round/5-4))
				}
			}
			return err
		})
	}
	must(t, workers.Wait())
	must(t, s.Forget(ctx, Ref{Image, "sum-0"}))
	// Which worker wrote last is up to chance, so one subject has something for every search.
	settled, everyKind := Ref{Image, "sum-1"}, []finding.Finding{}
	for n := range 20 {
		everyKind = append(everyKind, numbered(n, finding.Severity(n%5)))
	}
	must(t, s.Add(ctx, settled, Named))
	must(t, s.SaveFindings(ctx, settled, everyKind, now))
	all, err := s.Findings(ctx, Search{Limit: 1000})
	must(t, err)
	var want, listed Exposure
	for _, f := range all {
		*want.at(mildnessOf(f.Severity))++
	}
	subjects, _, err := s.SearchSubjects(ctx, SubjectSearch{Text: "SUM-", Standing: Vulnerable}, Window{Limit: 100})
	must(t, err)
	for _, subject := range subjects {
		for mildness := range len(movements{}) {
			*listed.at(mildness) += *subject.Findings.at(mildness)
		}
	}
	history, err := s.History(ctx, now, 30)
	if must(t, err); len(history.Days) != 5 || history.Days[4].Exposure != want || listed != want || want.Total() < 20 {
		t.Errorf("the findings are %+v, the subjects have %+v, and the history is %+v", want, listed, history.Days)
	}
	widest, err := s.Widest(ctx, 3)
	if must(t, err); len(widest) != 3 || widest[0].Severity != finding.Critical {
		t.Errorf("got %+v", widest)
	}
	for _, c := range []struct {
		search Search
		fits   func(Sighting) bool
	}{
		{Search{}, func(Sighting) bool { return true }},
		{Search{Text: "Lib_1"}, func(f Sighting) bool { return f.Package == "lib_1" }},
		{Search{Text: "cve-1", Kind: Image}, func(f Sighting) bool { return strings.HasPrefix(f.ID, "GO-1") && f.In.Kind == Image }},
		{Search{ID: "cve-1"}, func(f Sighting) bool { return f.ID == "GO-1" }},
		{Search{Severity: new(finding.High), Fixable: new(true)}, func(f Sighting) bool { return f.Severity == finding.High && f.FixedIn != "" }},
		{Search{Subject: "sum-1"}, func(f Sighting) bool { return f.In.Name == "sum-1" }},
	} {
		var got, want []string
		for _, f := range all {
			if c.fits(f) {
				want = append(want, f.Cursor())
			}
		}
		for c.search.Limit = 2; ; c.search.After = got[len(got)-1] {
			found, err := s.Findings(ctx, c.search)
			if must(t, err); len(found) == 0 {
				break
			}
			for _, f := range found {
				got = append(got, f.Cursor())
			}
		}
		if n, err := s.CountFindings(ctx, c.search, 1000); !slices.Equal(got, want) || n != len(want) || n == 0 {
			t.Errorf("%+v: paging gives %d and counting %d, want %d: %v", c.search, len(got), n, len(want), err)
		}
	}
}

func TestTimeToFixIsTheMeanAgeOfWhatWasClosed(t *testing.T) {
	ctx, app, now := t.Context(), Ref{Repository, "app"}, time.Now()
	s, err := Scratch(ctx)
	must(t, err)
	defer s.Close()
	findings := []finding.Finding{{ID: "A", Severity: finding.High}, {ID: "B", Severity: finding.High}, {ID: "C", Severity: finding.Low}, {ID: "D"}}
	for i, daysAgo := range []int{50, 40, 8, 4} {
		must(t, s.SaveFindings(ctx, app, findings[:len(findings)-i], now.Add(-time.Duration(daysAgo)*24*time.Hour)))
	}
	must(t, s.Forget(ctx, app))
	const day = 24 * 3600 * 1000
	h, err := s.History(ctx, now, 30)
	if must(t, err); len(h.TimeToFix) != 3 || h.TimeToFix["all"] != (Pace{2, 44 * day}) || h.TimeToFix["high"] != (Pace{1, 46 * day}) {
		t.Errorf("got %+v", h.TimeToFix)
	}
	if len(h.Days) != 30 || h.Days[0].Total() != 3 || h.Days[28].Total() != 1 || h.Days[29].Total() != 0 {
		t.Errorf("got %+v", h.Days)
	}
}
