package pypi

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
)

// The resolver here has a chain in which each package caps the next until some
// version. Like the real ones it stops at pins, and takes the newest of what it moves.
func TestSettleFindsTheLowestParents(t *testing.T) {
	const newest = 9
	var all []string
	for n := range newest + 1 {
		all = append(all, strconv.Itoa(n))
	}
	rapid.Check(t, func(t *rapid.T) {
		// Package i may leave version 1 only if package i+1 has reached needs[i].
		needs := rapid.SliceOfN(rapid.IntRange(1, newest+1), 1, 4).Draw(t, "needs")
		pinned := rapid.SliceOfN(rapid.Bool(), len(needs)+1, len(needs)+1).Draw(t, "pinned")
		name := func(i int) string { return fmt.Sprint("p", i) }
		before := versions{"bystander": {"1"}}
		for i := range pinned {
			before[name(i)] = []string{"1"}
		}
		solve := func(limits []limit) (versions, error) {
			found, least := versions{"bystander": {"1"}}, 1
			for i := range pinned {
				allowed := pep.Constraint(map[bool]string{true: "==1"}[pinned[i] || least == 1])
				if at := indexOf(limits, name(i), "1"); at >= 0 {
					allowed = limits[at].constraint()
				}
				version := newest
				for version >= least && !allowed.Allows(all[version]) {
					version--
				}
				if version < least {
					return nil, conflict(fmt.Sprintf("Because %s==1 caps %s, there is none.", name(i), name(max(i-1, 0))))
				}
				if found[name(i)], least = []string{all[version]}, 1; version > 1 && i < len(needs) {
					least = needs[i]
				}
			}
			return found, nil
		}
		want := []limit{{"p0", "1", "2", "2"}}
		got, err := settler{before, solve, func(string) ([]string, error) { return all, nil }}.settle(want)
		for i := 0; i < len(needs) && needs[i] > 1; i++ {
			if needs[i] > newest {
				if err == nil {
					t.Fatalf("there is no solution, but got %v", got)
				}
				return
			}
			want = append(want, limit{name: name(i + 1), from: "1"}.at(all[needs[i]]))
		}
		if slices.SortFunc(got, func(a, b limit) int { return pep.Compare(a.name[1:], b.name[1:]) }); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestSettleAllowsNoDowngrade(t *testing.T) {
	solve := func(limits []limit) (versions, error) {
		at := indexOf(limits, "parent", "2")
		switch {
		case at < 0: // an ancient version has no cap
			return versions{"child": {"2"}, "parent": {"1"}}, nil
		case limits[at].constraint().Allows("3"):
			return versions{"child": {"2"}, "parent": {"3"}}, nil
		}
		return nil, conflict("parent caps child")
	}
	s := settler{versions{"child": {"1"}, "parent": {"2"}}, solve, func(string) ([]string, error) { return []string{"1", "2", "3"}, nil }}
	if got, err := s.settle([]limit{{"child", "1", "2", "2"}}); err != nil || !slices.Contains(got, limit{"parent", "2", "3", "3"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
