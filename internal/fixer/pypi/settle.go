package pypi

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/text"
)

// limit lets the version from of a package move to one between low and high. An empty high is no bound.
type limit struct{ name, from, low, high string }

func (l limit) isExact() bool { return l.low == l.high }

func (l limit) constraint() pep.Constraint {
	switch l.high {
	case l.low:
		return pep.Constraint("==" + l.low)
	case "":
		return pep.Constraint(">=" + l.low)
	}
	return pep.Constraint(">=" + l.low + ",<=" + l.high)
}

func (l limit) at(version string) limit { return limit{l.name, l.from, version, version} }

func indexOf(limits []limit, name, from string) int {
	return slices.IndexFunc(limits, func(l limit) bool { return l.name == name && pep.Compare(l.from, from) == 0 })
}

func with(limits []limit, l limit) []limit {
	limits = slices.Clone(limits)
	if at := indexOf(limits, l.name, l.from); at >= 0 {
		return slices.Replace(limits, at, at+1, l)
	}
	return append(limits, l)
}

// versions holds those of each package.
type versions map[string][]string

func (v versions) has(name, version string) bool {
	return slices.ContainsFunc(v[name], func(other string) bool { return pep.Compare(version, other) == 0 })
}

// conflict is all that a resolver said when it found no solution.
type conflict string

func (c conflict) summary() string {
	said := string(c)
	for _, start := range []string{"The conflict is caused by:", "Because "} {
		if at := strings.Index(said, start); at >= 0 {
			said, _, _ = strings.Cut(said[at:], "To fix this")
			break
		}
	}
	words := strings.Fields(said)
	const mostWords = 80
	if len(words) > mostWords { // the conclusion comes last
		words = append([]string{"…"}, words[len(words)-mostWords:]...)
	}
	return text.Shorten(strings.Join(words, " "), 1000)
}

func (c conflict) Error() string { return "the resolver found no solution: " + c.summary() }

func (c conflict) names() map[string]bool {
	names := map[string]bool{}
	for word := range strings.FieldsFuncSeq(string(c), func(r rune) bool { return r <= ' ' || strings.ContainsRune("=<>!~,;:()[]{}'\"`", r) }) {
		names[pep.Normalize(word)] = true
	}
	return names
}

// settler finds the least that must move. A resolver keeps what it can of the
// old versions, but takes the newest of whatever it moves, and stops at a pin.
type settler struct {
	before versions
	// solve resolves with the manifests giving way to the limits. It fails with a conflict.
	solve func([]limit) (versions, error)
	// usable lists the versions that a package may take, lowest first.
	usable func(name string) ([]string, error)
}

// settle returns an exact limit for each version that moves. The last call of solve was with that outcome.
func (s settler) settle(wanted []limit) ([]limit, error) {
	limits, found, err := s.loosen(wanted)
	for solved := true; err == nil; {
		open, ok := s.nextOpen(limits, found)
		switch {
		case ok:
			limits, found, err = s.lower(limits, found, open)
			solved = false
		case solved:
			return slices.DeleteFunc(limits, func(l limit) bool { return l.low == l.from }), nil
		default:
			limits, found, err = s.try(limits)
			solved = true
		}
	}
	return nil, err
}

// loosen frees the packages that the resolver blames, and at last lets the wanted ones go higher.
func (s settler) loosen(limits []limit) ([]limit, versions, error) {
	for {
		tried, found, err := s.try(limits)
		c, conflicts := errors.AsType[conflict](err)
		if !conflicts {
			return tried, found, err
		}
		blamed, next := c.names(), slices.Clone(tried)
		for _, l := range s.unlimited(tried) {
			if blamed[l.name] {
				next = append(next, l)
			}
		}
		if len(next) == len(tried) {
			for i := range next {
				if blamed[next[i].name] {
					next[i].high = ""
				}
			}
		}
		if slices.Equal(next, tried) {
			return nil, nil, err
		}
		limits = next
	}
}

// unlimited returns, for each old version without a limit, one that lets it rise.
func (s settler) unlimited(limits []limit) (others []limit) {
	for _, name := range slices.Sorted(maps.Keys(s.before)) {
		for _, from := range s.before[name] {
			if indexOf(limits, name, from) < 0 {
				others = append(others, limit{name, from, from, ""})
			}
		}
	}
	return others
}

// try solves, and forbids each downgrade that the resolver resorts to.
func (s settler) try(limits []limit) ([]limit, versions, error) {
	for {
		found, err := s.solve(limits)
		floors := slices.DeleteFunc(s.unlimited(limits), func(l limit) bool {
			to := s.successor(l, found)
			return to == "" || pep.Compare(to, l.from) >= 0
		})
		if err != nil || len(floors) == 0 {
			return limits, found, err
		}
		limits = slices.Concat(limits, floors)
	}
}

// successor returns the version that took the place of an old one, or "".
func (s settler) successor(l limit, found versions) (to string) {
	if found.has(l.name, l.from) {
		return l.from
	}
	for _, version := range slices.SortedFunc(slices.Values(found[l.name]), pep.Compare) {
		if !s.before.has(l.name, version) && (to == "" || pep.Compare(to, l.low) < 0) {
			to = version
		}
	}
	return to
}

func (s settler) nextOpen(limits []limit, found versions) (limit, bool) {
	if at := slices.IndexFunc(limits, func(l limit) bool { return !l.isExact() }); at >= 0 {
		return limits[at], true
	}
	for _, l := range s.unlimited(limits) {
		if to := s.successor(l, found); to != "" && to != l.from {
			return l, true
		}
	}
	return limit{}, false
}

// lower fixes a package at the lowest version that leaves a solution. Whether one
// exists below a bound can only change once as the bound rises, so halving finds it.
func (s settler) lower(limits []limit, found versions, l limit) ([]limit, versions, error) {
	best := s.successor(l, found)
	if best == "" || pep.Compare(best, l.low) <= 0 {
		return with(limits, l.at(l.low)), found, nil
	}
	bounds, err := s.usable(l.name)
	if err != nil {
		return nil, nil, err
	}
	bounds = slices.Insert(slices.DeleteFunc(slices.Clone(bounds), func(version string) bool { return pep.Compare(version, l.low) <= 0 }), 0, l.low)
	for at := 0; len(bounds) > 0; at = len(bounds) / 2 { // most need not move at all, so that is tried first
		l.high = bounds[at]
		tried, result, err := s.try(with(limits, l))
		if _, conflicts := errors.AsType[conflict](err); conflicts {
			bounds = bounds[at+1:]
		} else if err != nil {
			return nil, nil, err
		} else {
			limits, found, best, bounds = tried, result, cmp.Or(s.successor(l, result), l.low), bounds[:at]
		}
		bounds = slices.DeleteFunc(bounds, func(version string) bool { return pep.Compare(version, best) >= 0 })
	}
	return with(limits, l.at(best)), found, nil
}
