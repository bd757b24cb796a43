package npm

import (
	"strings"

	"deps.dev/util/semver"

	"github.com/caulk-project/caulk/internal/scan/npm"
)

func overlap(a, b string) bool {
	first, errA := semver.NPM.ParseConstraint(a)
	second, errB := semver.NPM.ParseConstraint(b)
	if errA != nil || errB != nil {
		return false
	}
	both := first.Set()
	return both.Intersect(second.Set()) == nil && !both.Empty()
}

// raised returns a spec that allows a version: the same if it does, and else one of the same kind.
func raised(spec npm.Spec, to string) string {
	if spec.Allows(to) || !spec.FromRegistry() {
		return spec.Prefix + spec.Range
	}
	old := strings.TrimSpace(spec.Range)
	version := strings.TrimLeft(old, "^~=v ")
	operator := old[:len(old)-len(version)]
	switch numbers := strings.Count(strings.TrimRight(version, ".xX*"), ".") + 1; {
	case strings.Contains(old, "||"):
		operator = old + " || ^"
	case strings.ContainsAny(version, "<> "):
		operator = "^"
	case strings.ContainsAny(operator, "^~") || numbers >= 3:
	case numbers == 2:
		operator = "~"
	default:
		operator = "^"
	}
	return spec.Prefix + operator + to
}
