package cargo

import (
	"strings"

	ranges "deps.dev/util/semver"
	"golang.org/x/mod/semver"
)

// IsVersion reports whether s is a whole semantic version.
func IsVersion(s string) bool {
	release, _, _ := strings.Cut(s, "+")
	return semver.IsValid("v"+s) && semver.Canonical("v"+s) == "v"+release
}

// Compare orders versions, of crates or of Rust.
func Compare(a, b string) int { return semver.Compare("v"+a, "v"+b) }

// IsPrerelease reports whether a version is one such as 1.0.0-rc.1.
func IsPrerelease(version string) bool { return semver.Prerelease("v"+version) != "" }

// Accepts reports whether a requirement, such as ">=1.2, <2", admits a version.
func Accepts(requirement, version string) bool {
	constraint, err := ranges.Cargo.ParseConstraint(requirement)
	return err == nil && IsVersion(version) && constraint.Match(version)
}

// SplitComparator parts ">= 1.2" into its operator and its version.
func SplitComparator(comparator string) (operator, bound string) {
	comparator = strings.TrimSpace(comparator)
	bound = strings.TrimLeft(comparator, "<>=^~")
	return comparator[:len(comparator)-len(bound)], strings.TrimSpace(bound)
}
