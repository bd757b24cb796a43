package maven

import (
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
)

// Compare orders versions as Maven does.
func Compare(a, b string) int { return advisory.OrderOf(advisory.Maven)(a, b) }

// IsRange reports whether a version is a requirement such as [1.0,2.0).
func IsRange(version string) bool {
	return strings.HasPrefix(version, "[") || strings.HasPrefix(version, "(")
}

// inRange reports whether any of the intervals in ranges holds version.
func inRange(ranges, version string) bool {
	for {
		ranges = strings.TrimLeft(ranges, ", ")
		end := strings.IndexAny(ranges, "])")
		if end < 1 {
			return false
		}
		low, high, isInterval := strings.Cut(ranges[1:end], ",")
		if !isInterval {
			high = low
		}
		low, high = strings.TrimSpace(low), strings.TrimSpace(high)
		if (low == "" || precedes(low, version, ranges[0] == '[')) && (high == "" || precedes(version, high, ranges[end] == ']')) {
			return true
		}
		ranges = ranges[end+1:]
	}
}

func precedes(a, b string, orEquals bool) bool {
	order := Compare(a, b)
	return order < 0 || order == 0 && orEquals
}
