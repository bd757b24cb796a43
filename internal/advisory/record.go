// Package advisory keeps OSV records in a local index, and says which of them
// affect a version of a package.
package advisory

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/text"
)

// Record is the part of an OSV record that caulk uses.
type Record struct {
	ID        string     `json:"id"`
	Modified  string     `json:"modified,omitempty"`
	Withdrawn string     `json:"withdrawn,omitempty"`
	Aliases   []string   `json:"aliases,omitempty"`
	Upstream  []string   `json:"upstream,omitempty"`
	Related   []string   `json:"related,omitempty"`
	Summary   string     `json:"summary,omitempty"`
	Details   string     `json:"details,omitempty"`
	Severity  []Score    `json:"severity,omitempty"`
	Affected  []Affected `json:"affected,omitempty"`
	Database  Specific   `json:"database_specific,omitzero"`

	// bulletin is the ID of the record that this one was split from.
	bulletin string
}

// Score is a severity in some scoring system, usually a CVSS vector.
type Score struct {
	Type  string `json:"type"`
	Score string `json:"score"`
}

// Affected says which versions of one package a record affects.
type Affected struct {
	Package   Package  `json:"package"`
	Ranges    []Range  `json:"ranges,omitempty"`
	Versions  []string `json:"versions,omitempty"`
	Severity  []Score  `json:"severity,omitempty"`
	Ecosystem Specific `json:"ecosystem_specific,omitzero"`
	Database  Specific `json:"database_specific,omitzero"`
}

// Package names a package in an ecosystem.
type Package struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
}

// Range is a timeline of versions, of type SEMVER, ECOSYSTEM or GIT.
type Range struct {
	Type   string  `json:"type"`
	Events []Event `json:"events"`
}

// Event is a point on a Range. Exactly one field is set.
type Event struct {
	Introduced   string `json:"introduced,omitempty"`
	Fixed        string `json:"fixed,omitempty"`
	LastAffected string `json:"last_affected,omitempty"`
	Limit        string `json:"limit,omitempty"`
}

// Specific holds the well-known fields of OSV's free-form objects.
type Specific struct {
	Severity string `json:"severity,omitempty"`
	// Informational is RustSec's word for a record that is not about a vulnerability.
	Informational string `json:"informational,omitempty"`
	// Urgency is Debian's word for a severity.
	Urgency string   `json:"urgency,omitempty"`
	Imports []Import `json:"imports,omitempty"`
}

// UnmarshalJSON passes over fields that a database gave another shape.
func (s *Specific) UnmarshalJSON(data []byte) error {
	type fields Specific
	err := json.Unmarshal(data, (*fields)(s))
	if _, wrongShape := errors.AsType[*json.UnmarshalTypeError](err); wrongShape {
		return nil
	}
	return err
}

// Import names the vulnerable symbols of one Go package.
type Import struct {
	Path    string   `json:"path"`
	Symbols []string `json:"symbols,omitempty"`
	GOOS    []string `json:"goos,omitempty"`
	GOARCH  []string `json:"goarch,omitempty"`
}

const (
	maxSummaryWidth = 200
	maxIDBytes      = 256
)

func parseRecord(data []byte) (Record, error) {
	var r Record
	if err := json.Unmarshal(text.Decode(data), &r); err != nil {
		return Record{}, fmt.Errorf("not an OSV record: %w", err)
	}
	r.settleNames()
	if r.ID == "" || slices.ContainsFunc(append(r.names(), r.Upstream...), func(name string) bool { return len(name) > maxIDBytes }) {
		return Record{}, errors.New("not an OSV record: it has no valid id")
	}
	if r.Summary == "" {
		r.Summary = r.Details
	}
	r.Summary, r.Details = text.Shorten(strings.Join(strings.Fields(r.Summary), " "), maxSummaryWidth), ""
	r.Aliases = slices.DeleteFunc(r.Aliases, func(alias string) bool { return alias == "" })
	return r, nil
}

func (r Record) names() []string { return append([]string{r.ID}, r.Aliases...) }

func (r Record) modifiedAt() time.Time {
	at, _ := time.Parse(time.RFC3339, r.Modified)
	return at
}
