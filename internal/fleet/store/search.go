package store

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
)

// Search chooses findings. A zero field takes all.
type Search struct {
	// ID may be an alias. Text is part of an ID, an alias, the package or the summary.
	ID, Text string
	// Subject is an image's name, or a repository's, whose images count too.
	Subject  string
	Kind     Kind
	Severity *finding.Severity
	Fixable  *bool
	// Only open findings are taken, unless Closed is set; and then only closed ones, unless Open is too.
	Open, Closed bool
	// After is the cursor of the finding before the first.
	After string
	Limit int
}

// cursor is a finding's place in every list.
type cursor struct {
	Mildness  int
	Flaw, Key string
	In        Ref
}

// Cursor continues a search after the finding.
func (s Sighting) Cursor() string {
	s.at.In = s.In
	return base64.RawURLEncoding.EncodeToString([]byte(toJSON(s.at)))
}

// conditions are a WHERE clause in the making. Outside text gets into it only as a parameter.
type conditions struct {
	clauses []string
	args    []any
}

// and takes a clause with a %s for each value.
func (c *conditions) and(clause string, values ...any) {
	numbers := make([]any, len(values))
	for i, value := range values {
		numbers[i] = c.parameter(value)
	}
	c.clauses = append(c.clauses, fmt.Sprintf(clause, numbers...))
}

func (c *conditions) parameter(value any) string {
	if words, isText := value.(string); isText {
		value = plain(words)
	}
	c.args = append(c.args, value)
	return fmt.Sprint("$", len(c.args))
}

func (c *conditions) String() string {
	if len(c.clauses) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.clauses, " AND ")
}

// holding is the pattern of LIKE for what holds part.
func holding(part string) string {
	return "%" + strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace(part) + "%"
}

// from names the rows of a search with a mildness from least to most, and with one mildness, those after a cursor.
func (q Search) from(least, most int, after *cursor) (string, *conditions) {
	tables, c, levels := `FROM findings f`, &conditions{}, []string{"-1"}
	for mildness := least; mildness <= most; mildness++ {
		if q.Severity == nil || mildness == mildnessOf(*q.Severity) {
			levels = append(levels, fmt.Sprint(mildness))
		}
	}
	// As a list, it lets the index go on to the flaw.
	c.and(`f.mildness IN (` + strings.Join(levels[min(len(levels)-1, 1):], ", ") + `)`)
	if q.Subject != "" { // CROSS JOIN has SQLite begin with the subjects
		tables = `FROM subjects s CROSS JOIN findings f`
		c.and(`f.kind = s.kind AND f.name = s.name AND (s.kind = 'image' AND s.name = %[1]s OR s.repository = %[1]s)`, q.Subject)
	}
	switch {
	case q.Open && q.Closed:
	case q.Subject != "": // not in the words of the indexes, which SQLite would prefer
		c.and(map[bool]string{false: `f.closed < 1`, true: `f.closed >= 1`}[q.Closed])
	default:
		c.and(map[bool]string{false: `f.closed = 0`, true: `f.closed > 0`}[q.Closed])
	}
	first := ""
	if after != nil {
		first = after.Flaw
		c.and(`(f.flaw, f.name, f.key, f.kind) > (%s, %s, %s, %s)`, after.Flaw, after.In.Name, after.Key, string(after.In.Kind))
	}
	if q.ID != "" {
		c.and(`f.flaw IN (SELECT flaw FROM flaws WHERE names LIKE %s ESCAPE '\')`, holding(" "+strings.ToUpper(q.ID)+" "))
	}
	if q.Text != "" {
		c.and(`f.flaw IN (SELECT flaw FROM flaws WHERE flaw >= %s AND words LIKE %s ESCAPE '\')`, first, holding(strings.ToUpper(q.Text)))
	}
	if q.Kind != "" {
		c.and(`f.kind || '' = %s`, string(q.Kind)) // the primary key would not help
	}
	if q.Fixable != nil {
		c.and(`f.fixable = %s`, bit(*q.Fixable))
	}
	return tables + c.String(), c
}

// Findings returns those that fit, the most severe first, and then by ID.
func (s *Store) Findings(ctx context.Context, q Search) ([]Sighting, error) {
	read := func(least, most int, after *cursor, limit int) ([]Sighting, error) {
		from, c := q.from(least, most, after)
		return list(ctx, s, sightingFields, sightingColumns+from+` ORDER BY f.mildness, f.flaw, f.name, f.key, f.kind LIMIT `+c.parameter(limit), c.args...)
	}
	mildest := mildnessOf(finding.Unknown)
	if q.After == "" {
		return read(0, mildest, nil, q.Limit)
	}
	var after cursor
	if encoded, err := base64.RawURLEncoding.DecodeString(q.After); err != nil || json.Unmarshal(encoded, &after) != nil || after.Mildness < 0 || after.Mildness > mildest {
		return nil, fault.Input("that is no place in a list of findings; begin again at the first page")
	}
	found, err := read(after.Mildness, after.Mildness, &after, q.Limit)
	if err != nil || len(found) == q.Limit {
		return found, err
	}
	milder, err := read(after.Mildness+1, mildest, nil, q.Limit-len(found))
	return append(found, milder...), err
}

// CountFindings counts those that fit, up to most.
func (s *Store) CountFindings(ctx context.Context, q Search, most int) (int, error) {
	from, c := q.from(0, mildnessOf(finding.Unknown), nil)
	return one(ctx, s, itself[int], `SELECT COUNT(*) FROM (SELECT 1 `+from+` LIMIT `+c.parameter(most)+`) AS fitting`, c.args...)
}

// Spread is an open finding, with the number of all of its ID and package.
type Spread struct {
	ID       string           `json:"id"`
	Package  string           `json:"package"`
	Severity finding.Severity `json:"severity"`
	Summary  string           `json:"summary,omitempty"`
	Findings int              `json:"findings"`
}

// Widest returns the most severe flaws, and of those the ones with the most findings.
func (s *Store) Widest(ctx context.Context, limit int) ([]Spread, error) {
	widest := []Spread{}
	for mildness := 0; mildness <= mildnessOf(finding.Unknown) && len(widest) < limit; mildness++ {
		counts, err := list(ctx, s, countFields,
			`SELECT flaw, COUNT(*) FROM findings WHERE closed = 0 AND mildness = $1 GROUP BY flaw ORDER BY COUNT(*) DESC, flaw LIMIT $2`, mildness, limit-len(widest))
		if err != nil {
			return nil, err
		}
		for _, c := range counts {
			examples, err := list(ctx, s, sightingFields, sightingColumns+`FROM findings f WHERE closed = 0 AND mildness = $1 AND flaw = $2 LIMIT 1`, mildness, c.name)
			if err != nil {
				return nil, err
			}
			for _, f := range examples {
				widest = append(widest, Spread{f.ID, f.Package, f.Severity, f.Summary, c.n})
			}
		}
	}
	return widest, nil
}
