package store

import (
	"context"
	"time"

	"github.com/caulk-project/caulk/internal/finding"
)

// Exposure counts open findings by severity.
type Exposure struct {
	Critical int `json:"critical"`
	High     int `json:"high"`
	Medium   int `json:"medium"`
	Low      int `json:"low"`
	Unknown  int `json:"unknown"`
}

// Total adds them up.
func (e Exposure) Total() int { return e.Critical + e.High + e.Medium + e.Low + e.Unknown }

// Of returns the count of one severity.
func (e Exposure) Of(s finding.Severity) int { return *e.at(mildnessOf(s)) }

func (e *Exposure) at(mildness int) *int {
	return [...]*int{&e.Critical, &e.High, &e.Medium, &e.Low, &e.Unknown}[mildness]
}

func exposureFields(e *Exposure) []any {
	return []any{&e.Critical, &e.High, &e.Medium, &e.Low, &e.Unknown}
}

// saveExposure also has two writers of one subject's findings take turns.
func (s *Store) saveExposure(ctx context.Context, r Ref, findings []finding.Finding) error {
	var e Exposure
	for _, f := range findings {
		*e.at(mildnessOf(f.Severity))++
	}
	return s.exec(ctx, `INSERT INTO exposures (kind, name, critical, high, medium, low, unknown) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (kind, name) DO UPDATE SET critical = excluded.critical, high = excluded.high, medium = excluded.medium, low = excluded.low, unknown = excluded.unknown`,
		string(r.Kind), r.Name, e.Critical, e.High, e.Medium, e.Low, e.Unknown)
}

// movements are what one write adds to a day's history, by mildness.
type movements [finding.Critical + 1]movement

type movement struct{ growth, closed, ages int64 }

func (s *Store) addToHistory(ctx context.Context, at time.Time, moves movements) error {
	for mildness, m := range moves {
		if m == (movement{}) {
			continue
		}
		if err := s.exec(ctx, `INSERT INTO history (day, mildness, growth, closed, ages) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (day, mildness)
			DO UPDATE SET growth = history.growth + excluded.growth, closed = history.closed + excluded.closed, ages = history.ages + excluded.ages`,
			dayOf(at), mildness, m.growth, m.closed, m.ages); err != nil {
			return err
		}
	}
	return nil
}

// Day is the findings that were open at the end of a day, by UTC, and what models cost on it.
type Day struct {
	Day string `json:"day"`
	Exposure
	Cost float64 `json:"cost"`
	// Reserved is the most that jobs have spent which are at work, or were killed at it.
	Reserved float64 `json:"reserved"`
}

// Pace is how many findings were closed, and how long they had been open on average.
type Pace struct {
	Closed int64 `json:"closed"`
	Mean   int64 `json:"mean_ms"`
}

// History is how the fleet has fared.
type History struct {
	// Days end today, and begin no earlier than the first finding.
	Days []Day `json:"days"`
	// TimeToFix is over the same days, by severity and for "all".
	TimeToFix map[string]Pace `json:"time_to_fix"`
}

// History reads that of the last days.
func (s *Store) History(ctx context.Context, now time.Time, days int) (History, error) {
	type row struct {
		day      string
		mildness int
		movement
	}
	rows, err := list(ctx, s, func(r *row) []any { return []any{&r.day, &r.mildness, &r.growth, &r.closed, &r.ages} }, `SELECT day, mildness, growth, closed, ages FROM history ORDER BY day`)
	if err != nil {
		return History{}, err
	}
	first := now.UTC().AddDate(0, 0, 1-days)
	costs, err := s.costsSince(ctx, first)
	h, open, ages := History{Days: []Day{}, TimeToFix: map[string]Pace{}}, Exposure{}, map[string]int64{}
	for day := range days {
		name := dayOf(first.AddDate(0, 0, day))
		begun := len(h.Days) > 0 || costs[name].Cost+costs[name].Reserved > 0 || day == days-1
		for ; len(rows) > 0 && (rows[0].day <= name || day == days-1); rows = rows[1:] { // another machine's clock may be ahead
			r := rows[0]
			*open.at(r.mildness) += int(r.growth)
			if begun = true; r.closed == 0 || r.day < dayOf(first) {
				continue
			}
			for _, key := range []string{"all", (finding.Critical - finding.Severity(r.mildness)).String()} {
				closed := h.TimeToFix[key].Closed + r.closed
				ages[key] += r.ages
				h.TimeToFix[key] = Pace{closed, ages[key] / closed}
			}
		}
		if begun {
			h.Days = append(h.Days, Day{name, open, costs[name].Cost, costs[name].Reserved})
		}
	}
	return h, err
}

// Totals count the fleet.
type Totals struct {
	Subjects map[string]int `json:"subjects"`
	// Findings are the open ones by severity, and Changes by state.
	Findings map[string]int `json:"findings"`
	Changes  map[string]int `json:"changes"`
	// Jobs are those that wait or run, by queue.
	Jobs map[string]int `json:"jobs"`
}

type count struct {
	name string
	n    int
}

func countFields(c *count) []any { return []any{&c.name, &c.n} }

func (s *Store) counts(ctx context.Context, query string) (map[string]int, error) {
	rows, err := list(ctx, s, countFields, query)
	counts := map[string]int{}
	for _, c := range rows {
		counts[c.name] = c.n
	}
	return counts, err
}

// CountSubjects counts them by kind.
func (s *Store) CountSubjects(ctx context.Context) (map[string]int, error) {
	return s.counts(ctx, `SELECT kind, COUNT(*) FROM subjects GROUP BY kind`)
}

// Totals counts the fleet.
func (s *Store) Totals(ctx context.Context) (t Totals, err error) {
	for into, query := range map[*map[string]int]string{
		&t.Findings: `SELECT CASE mildness WHEN 0 THEN 'critical' WHEN 1 THEN 'high' WHEN 2 THEN 'medium' WHEN 3 THEN 'low' ELSE 'unknown' END, CAST(SUM(growth) AS BIGINT)
			FROM history GROUP BY mildness HAVING SUM(growth) > 0`,
		&t.Changes: `SELECT state, COUNT(*) FROM changes GROUP BY state`,
		&t.Jobs:    `SELECT queue, COUNT(*) FROM river_job WHERE state IN ('available', 'running', 'retryable', 'scheduled') GROUP BY queue`,
	} {
		if *into, err = s.counts(ctx, query); err != nil {
			return t, err
		}
	}
	for severity := range finding.Critical + 1 {
		t.Findings[severity.String()] += 0 // so that none is missing
	}
	t.Subjects, err = s.CountSubjects(ctx)
	return t, err
}
