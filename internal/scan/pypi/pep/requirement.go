package pep

import (
	"regexp"
	"strings"
	"sync"
)

// Requirement is a dependency as PEP 508 spells it.
type Requirement struct {
	// Name is normalized. Extras has its brackets.
	Name, Extras string
	Constraint   Constraint
	// At is where the constraint starts, or would.
	At     int
	Marker string
	// IsURL says that it comes from no index.
	IsURL bool
}

var requirementPattern = sync.OnceValue(func() *regexp.Regexp {
	const clause = `(?:~=|===|==|!=|<=|>=|<|>)\s*[vV]?[0-9][0-9A-Za-z.*+!_-]*`
	return regexp.MustCompile(`^\s*([A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)\s*?(\[[\w\s.,-]*\])?` +
		`(?:\s*(@).*|(?:\s*\(?\s*(` + clause + `(?:\s*,\s*` + clause + `)*)\s*,?\s*\)?)?\s*(?:;(.*))?)$`)
})

// ParseRequirement reads one line without its options and comment.
func ParseRequirement(line string) (Requirement, bool) {
	m := requirementPattern().FindStringSubmatchIndex(line)
	if m == nil {
		return Requirement{}, false
	}
	group := func(n int) string { return line[max(m[2*n], 0):max(m[2*n+1], 0)] }
	return Requirement{
		Name: Normalize(group(1)), Extras: group(2), IsURL: group(3) != "",
		Constraint: Constraint(group(4)), At: max(m[3], m[5], m[8]), Marker: strings.TrimSpace(group(5)),
	}, true
}

func (r Requirement) String() string {
	line := r.Name + r.Extras + string(r.Constraint)
	if r.Marker != "" {
		line += " ; " + r.Marker
	}
	return line
}
