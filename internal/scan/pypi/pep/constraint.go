package pep

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// Constraint is a set of versions, as PEP 440 or Poetry spells it. The empty one allows all.
type Constraint string

type clause struct {
	operator, version string
	// at is where the version starts in the constraint.
	at int
}

var clausePattern = text.Pattern(`\|+|(\^|~=|~|===|==|!=|<=|>=|<|>|=)?\s*([vV]?[0-9*](?:[0-9A-Za-z.*+_-]|![0-9])*)`)

// alternatives returns the clauses on each side of Poetry's ||.
func (c Constraint) alternatives() [][]clause {
	all := [][]clause{nil}
	for _, m := range clausePattern().FindAllStringSubmatchIndex(string(c), -1) {
		if m[4] < 0 {
			all = append(all, nil)
			continue
		}
		found := clause{version: string(c[m[4]:m[5]]), at: m[4]}
		if m[2] >= 0 {
			found.operator = string(c[m[2]:m[3]])
		}
		all[len(all)-1] = append(all[len(all)-1], found)
	}
	return all
}

func (c clause) isEquality() bool { return strings.Trim(c.operator, "=") == "" }
func (c clause) isWildcard() bool { return strings.HasSuffix(c.version, "*") }

// fixedNumbers counts the leading numbers that a ^, ~ or ~= holds in place.
func (c clause) fixedNumbers() int {
	numbers := releaseOf(c.version).numbers
	switch first := slices.IndexFunc(numbers, func(n int) bool { return n != 0 }); {
	case c.operator == "~=":
		return len(numbers) - 1
	case c.operator == "~":
		return min(len(numbers), 2)
	case first >= 0:
		return first + 1
	}
	return len(numbers)
}

func (c clause) matches(version string) bool {
	if c.isWildcard() {
		return c.version == "*" || sharePrefix(c.version, version, len(releaseOf(c.version).numbers))
	}
	if !strings.Contains(c.version, "+") {
		version, _, _ = strings.Cut(version, "+")
	}
	return Compare(version, c.version) == 0
}

func (c clause) allows(version string) bool {
	if c.isEquality() || c.operator == "!=" {
		return c.matches(version) == c.isEquality()
	}
	public, _, _ := strings.Cut(version, "+")
	switch order := Compare(public, strings.TrimSuffix(c.version, ".*")); c.operator {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	default:
		return order >= 0 && sharePrefix(c.version, version, c.fixedNumbers())
	}
}

func allAllow(clauses []clause, version string) bool {
	return !slices.ContainsFunc(clauses, func(c clause) bool { return !c.allows(version) })
}

// Allows reports whether the version is in the set.
func (c Constraint) Allows(version string) bool {
	return slices.ContainsFunc(c.alternatives(), func(clauses []clause) bool { return allAllow(clauses, version) })
}

// Excludes reports whether a != clause names the version.
func (c Constraint) Excludes(version string) bool {
	return slices.ContainsFunc(slices.Concat(c.alternatives()...), func(c clause) bool { return c.operator == "!=" && !c.allows(version) })
}

// Pin returns the only version that is allowed, or "".
func (c Constraint) Pin() string {
	if all := c.alternatives(); len(all) == 1 {
		for _, clause := range all[0] {
			if clause.isEquality() && IsVersion(clause.version) {
				return clause.version
			}
		}
	}
	return ""
}

// Floor returns the lower bound, or "" if there is none.
func (c Constraint) Floor() string {
	var floors []string
	for _, clauses := range c.alternatives() {
		floor := ""
		for _, clause := range clauses {
			version := strings.TrimSuffix(clause.version, ".*")
			if !strings.ContainsAny(clause.operator, "<!") && IsVersion(version) && (floor == "" || Compare(version, floor) > 0) {
				floor = version
			}
		}
		if floor == "" {
			return ""
		}
		floors = append(floors, floor)
	}
	return slices.MinFunc(floors, Compare)
}

// Raised returns the constraint with just those bounds moved that let from in
// and keep to out. Operators and spacing stay, and so does a != clause.
func (c Constraint) Raised(from, to string) Constraint {
	all := c.alternatives()
	at := slices.IndexFunc(all, func(clauses []clause) bool { return allAllow(clauses, from) })
	if at < 0 || c.Allows(to) {
		return c
	}
	var raised strings.Builder
	done := 0
	for _, clause := range all[at] {
		if clause.operator != "!=" && !clause.allows(to) {
			raised.WriteString(string(c[done:clause.at]) + clause.boundFor(to))
			done = clause.at + len(clause.version)
		}
	}
	return Constraint(raised.String()) + c[done:]
}

func (c clause) boundFor(version string) string {
	old, target := releaseOf(c.version).numbers, releaseOf(version)
	switch {
	case c.operator == "<":
		significant := len(old)
		for significant > 1 && old[significant-1] == 0 {
			significant--
		}
		return target.next(significant).cut(len(old)).String()
	case c.isWildcard():
		return target.cut(len(old)).String() + ".*"
	case c.operator == "~=" && !IsPrerelease(version): // its length says how much may change
		return target.cut(len(old)).String()
	}
	return version
}
