package finding

import (
	"fmt"
	"strings"
)

// Severity is a CVSS rating.
type Severity int

// Severities, in rising order after Unknown.
const (
	Unknown Severity = iota
	Low
	Medium
	High
	Critical
)

var severityNames = [...]string{"unknown", "low", "medium", "high", "critical"}

func (s Severity) String() string { return severityNames[s] }

// Meets reports whether s reaches threshold. Unknown meets every threshold,
// so that missing data never hides a finding.
func (s Severity) Meets(threshold Severity) bool { return s == Unknown || s >= threshold }

// SeverityOfScore rates a CVSS base score.
func SeverityOfScore(score float64) Severity {
	switch {
	case score >= 9:
		return Critical
	case score >= 7:
		return High
	case score >= 4:
		return Medium
	}
	return Low
}

// ParseSeverity also takes the words that GitHub and distributions use.
func ParseSeverity(word string) (Severity, error) {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "unknown":
		return Unknown, nil
	case "low", "negligible", "unimportant":
		return Low, nil
	case "medium", "moderate":
		return Medium, nil
	case "high", "important":
		return High, nil
	case "critical":
		return Critical, nil
	}
	return Unknown, fmt.Errorf("%q is not a severity; use low, medium, high or critical", word)
}

// MarshalText implements encoding.TextMarshaler.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Severity) UnmarshalText(word []byte) (err error) {
	*s, err = ParseSeverity(string(word))
	return err
}
