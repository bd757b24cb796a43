package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

// Sighting is a finding in a subject.
type Sighting struct {
	In Ref `json:"in"`
	finding.Finding
	Opened time.Time `json:"opened"`
	Closed time.Time `json:"closed,omitzero"`

	at cursor
}

func mildnessOf(s finding.Severity) int { return int(finding.Critical - s) }

func flawOf(f finding.Finding) string { return plain(text.Shorten(f.ID+" "+f.Package, 400)) }

// SaveFindings makes these the subject's open findings from a time on. One that stays keeps its age, whatever its version.
// It ends by writing rows that all workers share, so it comes last in its transaction.
func (s *Store) SaveFindings(ctx context.Context, r Ref, findings []finding.Finding, at time.Time) error {
	return s.Atomically(ctx, func(tx *Store) error {
		if err := tx.saveExposure(ctx, r, findings); err != nil {
			return err
		}
		open, err := tx.openFindings(ctx, r)
		if err != nil {
			return err
		}
		seen, flaws, moves := map[string]bool{}, map[string]finding.Finding{}, movements{}
		for _, f := range findings {
			key := toJSON([]string{f.Path, f.Package, f.ID})
			for seen[key] { // another version of the package
				key += "+"
			}
			before, wasOpen := open[key]
			if seen[key] = true; before.detail == toJSON(f) {
				continue
			} else if wasOpen {
				moves[before.mildness].growth--
			}
			moves[mildnessOf(f.Severity)].growth++
			flaws[flawOf(f)] = f
			if err := tx.exec(ctx, `INSERT INTO findings (kind, name, key, flaw, mildness, fixable, opened, detail) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
				ON CONFLICT (kind, name, key) DO UPDATE SET mildness = excluded.mildness, fixable = excluded.fixable, detail = excluded.detail,
					opened = CASE WHEN findings.closed = 0 THEN findings.opened ELSE excluded.opened END, closed = 0`,
				string(r.Kind), r.Name, key, flawOf(f), mildnessOf(f.Severity), bit(f.FixedIn != ""), millis(at), toJSON(f)); err != nil {
				return err
			}
		}
		for key, gone := range open {
			if seen[key] {
				continue
			}
			m := &moves[gone.mildness]
			m.growth, m.closed, m.ages = m.growth-1, m.closed+1, m.ages+max(millis(at)-gone.opened, 0)
			if err := tx.exec(ctx, `UPDATE findings SET closed = $1 WHERE kind = $2 AND name = $3 AND key = $4`, millis(at), string(r.Kind), r.Name, key); err != nil {
				return err
			}
		}
		return cmp.Or(tx.saveFlaws(ctx, flaws), tx.addToHistory(ctx, at, moves))
	})
}

type openFinding struct {
	key, detail string
	mildness    int
	opened      int64
}

func (s *Store) openFindings(ctx context.Context, r Ref) (map[string]openFinding, error) {
	rows, err := list(ctx, s, func(f *openFinding) []any { return []any{&f.key, &f.detail, &f.mildness, &f.opened} },
		`SELECT key, detail, mildness, opened FROM findings WHERE kind = $1 AND name = $2 AND closed < 1`, string(r.Kind), r.Name)
	open := make(map[string]openFinding, len(rows))
	for _, row := range rows {
		open[row.key] = row
	}
	return open, err
}

// saveFlaws only adds, since a flaw has other aliases in other ecosystems. It goes in order, so that two workers cannot wait for each other.
func (s *Store) saveFlaws(ctx context.Context, flaws map[string]finding.Finding) error {
	for _, flaw := range slices.Sorted(maps.Keys(flaws)) {
		f := flaws[flaw]
		names := " " + strings.ToUpper(plain(strings.Join(f.Names(), " "))) + " "
		if err := s.exec(ctx, `INSERT INTO flaws (flaw, names, words) VALUES ($1, $2, $3)
			ON CONFLICT (flaw) DO UPDATE SET names = flaws.names || excluded.names, words = flaws.words || excluded.words
			WHERE REPLACE(flaws.words, excluded.words, '') = flaws.words`,
			flaw, names, names+strings.ToUpper(plain(f.Package+" "+text.Shorten(f.Summary, 200)))); err != nil {
			return err
		}
	}
	return nil
}

// dropFindings removes those of a subject that the fleet has lost. They do not count as fixed.
func (s *Store) dropFindings(ctx context.Context, r Ref) error {
	if err := s.exec(ctx, `DELETE FROM exposures WHERE kind = $1 AND name = $2`, string(r.Kind), r.Name); err != nil {
		return err
	}
	gone, err := list(ctx, s, func(row *[2]int64) []any { return []any{&row[0], &row[1]} }, `DELETE FROM findings WHERE kind = $1 AND name = $2 RETURNING mildness, closed`, string(r.Kind), r.Name)
	var moves movements
	for _, row := range gone {
		moves[row[0]].growth -= bit(row[1] == 0)
	}
	return cmp.Or(err, s.addToHistory(ctx, time.Now(), moves))
}

const sightingColumns = `SELECT f.kind, f.name, f.opened, f.closed, f.detail, f.mildness, f.flaw, f.key `

func sightingFields(s *Sighting) []any {
	return []any{&s.In.Kind, &s.In.Name, fromMillis{&s.Opened}, fromMillis{&s.Closed}, fromJSON{&s.Finding}, &s.at.Mildness, &s.at.Flaw, &s.at.Key}
}

// Fixable returns the open findings with a fix in a repository and its images.
func (s *Store) Fixable(ctx context.Context, repository string) ([]Sighting, error) {
	return list(ctx, s, sightingFields, sightingColumns+`FROM subjects s JOIN findings f ON f.kind = s.kind AND f.name = s.name
		WHERE s.repository = $1 AND f.closed < 1 AND f.fixable = 1`, repository)
}
