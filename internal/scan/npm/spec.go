package npm

import (
	"strings"

	"deps.dev/util/semver"
)

// Spec is what a dependency asks for: Prefix and then Range, as it was written.
type Spec struct {
	// Name is the registry's name for the package.
	Name string
	// Prefix is empty, "npm:", or "npm:NAME@" for an alias.
	Prefix string
	Range  string
}

// ParseSpec splits what is asked for under a name.
func ParseSpec(alias, spec string) Spec {
	rest, prefixed := strings.CutPrefix(spec, "npm:")
	if !prefixed {
		return Spec{alias, "", spec}
	}
	if name, wanted := SplitName(rest); wanted != "" {
		return Spec{name, "npm:" + name + "@", wanted}
	}
	return Spec{alias, "npm:", rest}
}

// SplitName splits "name@rest", where the name may have a scope.
func SplitName(s string) (name, rest string) {
	if at := strings.IndexByte(s[min(1, len(s)):], '@'); at >= 0 {
		return s[:at+1], s[at+2:]
	}
	return s, ""
}

// FromRegistry reports whether it is a range or a tag, and no path, URL or repository.
func (s Spec) FromRegistry() bool {
	return !strings.ContainsAny(s.Range, ":/") && !strings.HasPrefix(s.Range, ".") && !strings.HasSuffix(s.Range, ".tgz")
}

const maxRangeBytes = 1024

// Matcher returns the test of whether a version is in the range. A tag, such as latest, allows any.
func (s Spec) Matcher() func(version string) bool {
	if !s.FromRegistry() || len(s.Range) > maxRangeBytes {
		return func(string) bool { return false }
	}
	constraint, err := semver.NPM.ParseConstraint(s.Range)
	if err != nil {
		return func(string) bool { return true }
	}
	return constraint.Match
}

// Allows reports whether a version is in the range.
func (s Spec) Allows(version string) bool { return s.Matcher()(version) }

// Exact returns the only version that the range allows, or "".
func (s Spec) Exact() string {
	version := strings.TrimLeft(strings.TrimSpace(s.Range), "=v ")
	if strings.HasPrefix(version, "^0.0.") {
		version = version[1:]
	}
	if !IsVersion(version) {
		return ""
	}
	return version
}

// IsVersion reports whether s is one whole version.
func IsVersion(s string) bool {
	if len(s) > maxRangeBytes || strings.Count(s, ".") < 2 || s[0] < '0' || s[0] > '9' || strings.ContainsAny(s, " _(") {
		return false
	}
	version, err := semver.NPM.Parse(s)
	return err == nil && !version.IsWildcard()
}
