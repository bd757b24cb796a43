package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// Size is a number of bytes, written like 512MiB. It is also a flag value.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(value string) error {
	n, err := humanize.ParseBytes(value)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size; write it like 512MiB or 4GiB", value)
	}
	*s = Size(n)
	return nil
}

// Type implements pflag.Value.
func (*Size) Type() string { return "size" }

func (s Size) String() string {
	if s <= 0 {
		return "0"
	}
	return humanize.IBytes(uint64(s))
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Size) UnmarshalYAML(node *yaml.Node) error { return atLine(node, s.Set(node.Value)) }

// Duration is written like 90s, 10m or 30d. It is also a flag value.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(value string) error {
	word := strings.ToLower(strings.TrimSpace(value))
	if days, err := strconv.ParseUint(strings.TrimSuffix(word, "d"), 10, 16); err == nil && strings.HasSuffix(word, "d") {
		word = fmt.Sprintf("%dh", days*24)
	}
	parsed, err := time.ParseDuration(word)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration; write it like 90s, 10m or 30d", value)
	}
	*d = Duration(parsed)
	return nil
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

func (d Duration) String() string {
	const day = 24 * time.Hour
	switch duration := time.Duration(d); {
	case duration == 0:
		return "0"
	case duration%day == 0:
		return fmt.Sprintf("%dd", duration/day)
	default:
		return duration.String()
	}
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error { return atLine(node, d.Set(node.Value)) }

// Date is a calendar day in the form 2027-01-31, which sorts as text.
type Date string

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Date) UnmarshalYAML(node *yaml.Node) error {
	day, _, _ := strings.Cut(strings.Replace(strings.TrimSpace(node.Value), " ", "T", 1), "T")
	parsed, err := time.Parse("2006-1-2", strings.ReplaceAll(day, "/", "-"))
	if err != nil {
		return atLine(node, fmt.Errorf("%q is not a date; write it year first, like 2027-01-31", node.Value))
	}
	*d = Date(parsed.Format(time.DateOnly))
	return nil
}

// Passed reports whether the day is over, in UTC.
func (d Date) Passed(now time.Time) bool {
	return d != "" && string(d) < now.UTC().Format(time.DateOnly)
}

func atLine(node *yaml.Node, err error) error {
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}
