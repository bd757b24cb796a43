package npm

import (
	"maps"
	"slices"
	"strings"
)

// addressStyle learns where a lockfile says its archives are, so that new entries can say the same.
type addressStyle struct {
	registry *registry
	// votes counts the registries in use by package, by scope, and under "" for all. An entry without an address votes for "".
	votes map[string]map[string]int
}

// splitAddress splits an archive's URL into its registry and the rest. Both are empty if it has no usual form.
func splitAddress(name, address string) (base, rest string) {
	for _, marker := range []string{"/-/", "/download/"} {
		if at := strings.Index(address, "/"+name+marker); at >= 0 {
			return address[:at], address[at:]
		}
	}
	return "", ""
}

func (s *addressStyle) learn(name, address string) {
	base, _ := splitAddress(name, address)
	if base == "" && address != "" {
		return
	}
	if s.votes == nil {
		s.votes = map[string]map[string]int{}
	}
	for _, key := range []string{name, scopeOf(name) + "/", ""} {
		if s.votes[key] == nil {
			s.votes[key] = map[string]int{}
		}
		s.votes[key][base]++
	}
}

// restyle returns the address as the lockfile would have it, which may be none.
func (s *addressStyle) restyle(name, address string) string {
	_, rest := splitAddress(name, address)
	votes := s.votes[name]
	if votes == nil && s.registry.scoped(name) != nil {
		votes = s.votes[scopeOf(name)+"/"]
	} else if votes == nil {
		if votes = s.votes[scopeOf(name)+"/"]; votes == nil {
			votes = s.votes[""]
		}
	}
	if rest == "" || votes == nil {
		return address
	}
	base := slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b string) int { return votes[a] - votes[b] })
	if base == "" {
		return ""
	}
	return base + rest
}
