package store

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/caulk-project/caulk/internal/finding"
)

// Inventory is what a subject holds. With it, new advisories need no layer and no clone.
type Inventory struct {
	Ref
	// Ecosystems are those of its packages. Stamp stands for their advisories and the settings that it was last matched with.
	Ecosystems, Stamp string
	// Matched stands for the findings that this gave.
	Matched string
	Contents
}

// Contents are the part of an inventory that only a scan changes.
type Contents struct {
	Packages []finding.Package `json:"packages"`
	// Image and Digests name an image for VEX statements.
	Image   string   `json:"image,omitempty"`
	Digests []string `json:"digests,omitempty"`
	// Expires is the first day on which an ignore entry runs out.
	Expires string `json:"expires,omitempty"`
}

// SaveInventory replaces a subject's.
func (s *Store) SaveInventory(ctx context.Context, i Inventory) error {
	return s.exec(ctx, `INSERT INTO inventories (kind, name, ecosystems, stamp, matched, packages) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (kind, name) DO UPDATE SET ecosystems = excluded.ecosystems, stamp = excluded.stamp, matched = excluded.matched, packages = excluded.packages`,
		string(i.Kind), i.Name, i.Ecosystems, i.Stamp, i.Matched, s2.Encode(nil, []byte(toJSON(i.Contents))))
}

// Restamp records a new match of an inventory, unless a scan has replaced it since it was read.
func (s *Store) Restamp(ctx context.Context, read Inventory, stamp, matched string) (bool, error) {
	return s.affects(ctx, `UPDATE inventories SET stamp = $1, matched = $2 WHERE kind = $3 AND name = $4 AND stamp = $5 AND matched = $6`,
		stamp, matched, string(read.Kind), read.Name, read.Stamp, read.Matched)
}

// Mixes returns the distinct Ecosystems of the inventories.
func (s *Store) Mixes(ctx context.Context) ([]string, error) {
	return list(ctx, s, itself[string], `SELECT DISTINCT ecosystems FROM inventories`)
}

// Outdated names the inventories of a mix that have another stamp.
func (s *Store) Outdated(ctx context.Context, ecosystems, stamp string) ([]Ref, error) {
	return list(ctx, s, func(r *Ref) []any { return []any{&r.Kind, &r.Name} }, `SELECT kind, name FROM inventories WHERE ecosystems = $1 AND (stamp < $2 OR stamp > $2)`, ecosystems, stamp)
}

// Inventory reads a subject's.
func (s *Store) Inventory(ctx context.Context, r Ref) (Inventory, error) {
	var packed []byte
	i, err := one(ctx, s, func(i *Inventory) []any { return []any{&i.Kind, &i.Name, &i.Ecosystems, &i.Stamp, &i.Matched, &packed} },
		`SELECT kind, name, ecosystems, stamp, matched, packages FROM inventories WHERE kind = $1 AND name = $2`, string(r.Kind), r.Name)
	if err == nil {
		packed, err = s2.Decode(nil, packed)
	}
	if err == nil {
		err = json.Unmarshal(packed, &i.Contents)
	}
	return i, err
}

// Sighting is a finding in a subject.
type Sighting struct {
	In Ref `json:"in"`
	finding.Finding
	Opened time.Time `json:"opened"`
	Closed time.Time `json:"closed,omitzero"`
}

// SaveFindings makes these the subject's open findings. One that stays keeps its age, whatever its version.
func (s *Store) SaveFindings(ctx context.Context, r Ref, findings []finding.Finding) error {
	return s.Atomically(ctx, func(tx *Store) error {
		rows, err := list(ctx, tx, func(row *[2]string) []any { return []any{&row[0], &row[1]} },
			`SELECT key, detail FROM findings WHERE kind = $1 AND name = $2 AND closed = 0`, string(r.Kind), r.Name)
		open, seen, now := make(map[string]string, len(rows)), map[string]bool{}, millis(time.Now())
		for _, row := range rows {
			open[row[0]] = row[1]
		}
		for _, f := range findings {
			key := toJSON([]string{f.Path, f.Package, f.ID})
			for seen[key] { // another version of the package
				key += "+"
			}
			if seen[key] = true; err == nil && open[key] != toJSON(f) {
				err = tx.exec(ctx, `INSERT INTO findings (kind, name, key, names, severity, fixable, opened, detail) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
					ON CONFLICT (kind, name, key) DO UPDATE SET names = excluded.names, severity = excluded.severity, fixable = excluded.fixable, detail = excluded.detail,
						opened = CASE WHEN findings.closed = 0 THEN findings.opened ELSE excluded.opened END, closed = 0`,
					string(r.Kind), r.Name, key, " "+strings.ToUpper(plain(strings.Join(f.Names(), " ")))+" ", int(f.Severity), bit(f.FixedIn != ""), now, toJSON(f))
			}
		}
		for key := range open {
			if err == nil && !seen[key] {
				err = tx.exec(ctx, `UPDATE findings SET closed = $1 WHERE kind = $2 AND name = $3 AND key = $4`, now, string(r.Kind), r.Name, key)
			}
		}
		return err
	})
}

const sightingColumns = `SELECT f.kind, f.name, f.opened, f.closed, f.detail FROM subjects s JOIN findings f ON f.kind = s.kind AND f.name = s.name `

func sightingFields(s *Sighting) []any {
	return []any{&s.In.Kind, &s.In.Name, fromMillis{&s.Opened}, fromMillis{&s.Closed}, fromJSON{&s.Finding}}
}

// Fixable returns the open findings with a fix in a repository and its images.
func (s *Store) Fixable(ctx context.Context, repository string) ([]Sighting, error) {
	return list(ctx, s, sightingFields, sightingColumns+`WHERE s.repository = $1 AND f.closed = 0 AND f.fixable = 1`, repository)
}

// Search chooses findings. A zero field takes all.
type Search struct {
	// ID may be an alias. Subject is an image's name, or a repository's, whose images count too.
	ID, Subject string
	Closed      bool
	Limit       int
}

// Findings returns those that fit, the most severe first.
func (s *Store) Findings(ctx context.Context, q Search) ([]Sighting, error) {
	pattern := "% " + strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace(strings.ToUpper(plain(q.ID))) + " %"
	if q.ID == "" {
		pattern = "%"
	}
	return list(ctx, s, sightingFields, sightingColumns+`WHERE f.names LIKE $1 ESCAPE '\' AND ($2 = '' OR s.name = $2 OR s.repository = $2) AND (f.closed = 0 OR $3 = 1)
		ORDER BY f.severity DESC, f.name, f.key LIMIT $4`, pattern, plain(q.Subject), bit(q.Closed), q.Limit)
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

// Totals counts the fleet.
func (s *Store) Totals(ctx context.Context) (t Totals, err error) {
	type count struct {
		name string
		n    int
	}
	for into, query := range map[*map[string]int]string{
		&t.Subjects: `SELECT kind, COUNT(*) FROM subjects GROUP BY kind`,
		&t.Findings: `SELECT CASE severity WHEN 4 THEN 'critical' WHEN 3 THEN 'high' WHEN 2 THEN 'medium' WHEN 1 THEN 'low' ELSE 'unknown' END, COUNT(*) FROM findings WHERE closed = 0 GROUP BY severity`,
		&t.Changes:  `SELECT state, COUNT(*) FROM changes GROUP BY state`,
		&t.Jobs:     `SELECT queue, COUNT(*) FROM river_job WHERE state IN ('available', 'running', 'retryable', 'scheduled') GROUP BY queue`,
	} {
		counts, err := list(ctx, s, func(c *count) []any { return []any{&c.name, &c.n} }, query)
		if err != nil {
			return t, err
		}
		*into = map[string]int{}
		for _, c := range counts {
			(*into)[c.name] = c.n
		}
	}
	return t, nil
}

// plain makes outside text fit for PostgreSQL, which takes neither NUL nor broken UTF-8.
func plain(s string) string { return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", ""), "\uFFFD") }
