package cargo

import (
	"strings"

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

func numbersOf(version string) []string {
	if end := strings.IndexAny(version, "-+"); end >= 0 {
		version = version[:end]
	}
	return strings.Split(version, ".")
}

// Accepts reports whether a requirement, such as ">=1.2, <2", admits a version.
func Accepts(requirement, version string) bool {
	if !IsVersion(version) {
		return false
	}
	eligible := !IsPrerelease(version)
	for comparator := range strings.SplitSeq(requirement, ",") {
		operator, bound := SplitComparator(comparator)
		if !admits(operator, bound, version) {
			return false
		}
		eligible = eligible || IsPrerelease(bound) && startsAlike(bound, version, 3)
	}
	return eligible
}

// SplitComparator parts ">= 1.2" into its operator and its version.
func SplitComparator(comparator string) (operator, bound string) {
	comparator = strings.TrimSpace(comparator)
	bound = strings.TrimLeft(comparator, "<>=^~")
	return comparator[:len(comparator)-len(bound)], strings.TrimSpace(bound)
}

func startsAlike(bound, version string, count int) bool {
	have := numbersOf(version)
	for i, number := range numbersOf(bound) {
		if i < count && number != have[i] {
			return false
		}
	}
	return true
}

func admits(operator, bound, version string) bool {
	if fixed := strings.TrimRight(bound, ".*xX"); fixed != bound && !strings.ContainsAny(bound, "-+") {
		if bound = fixed; bound == "" {
			return true
		} else if operator == "" {
			operator = "="
		}
	}
	numbers, order := numbersOf(bound), Compare(version, bound)
	if len(numbers) < 3 && startsAlike(bound, version, 2) {
		order = 0
	}
	switch operator {
	case "=":
		return order == 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case "~":
		return order >= 0 && startsAlike(bound, version, 2)
	}
	kept := 1
	for kept < min(len(numbers), 3) && numbers[kept-1] == "0" {
		kept++
	}
	return order >= 0 && startsAlike(bound, version, kept)
}
