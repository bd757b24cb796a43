package language

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/scan/manifest"
)

func TestCandidatesAreServedReleasesAboveTheCurrent(t *testing.T) {
	order, version := advisory.OrderOf(advisory.NPM), rapid.StringMatching(`[0-2]\.[0-2]\.[0-2](-rc\.1)?`)
	rapid.Check(t, func(t *rapid.T) {
		served := rapid.SliceOfNDistinct(version, 1, 20, rapid.ID).Draw(t, "served")
		current, fixes := rapid.SampledFrom(served).Draw(t, "current"), rapid.SliceOfN(version, 0, 3).Draw(t, "fixes")
		var releases []Release
		var want []string
		for _, v := range served {
			releases = append(releases, Release{Version: v, Prerelease: strings.Contains(v, "-")})
			if order(v, current) > 0 && (!strings.Contains(v, "-") || strings.Contains(current, "-")) {
				want = append(want, v)
			}
		}
		slices.SortFunc(want, order)
		versions, obstacles := candidates(current, releases, fixes, order)
		if usable := slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return obstacles[v] != "" }); !slices.Equal(usable, want) {
			t.Fatalf("%v are usable, want %v", usable, want)
		}
		for _, fix := range fixes {
			if order(fix, current) > 0 && !slices.Contains(versions, fix) {
				t.Fatalf("the fix %s is neither usable nor explained", fix)
			}
		}
	})
}

func TestMovesPairEachVersionWithItsSuccessor(t *testing.T) {
	installed := func(list string) (dependencies []manifest.Dependency) {
		for entry := range strings.FieldsSeq(list) {
			name, version, _ := strings.Cut(entry, "@")
			dependencies = append(dependencies, manifest.Dependency{Name: name, Version: version})
		}
		return dependencies
	}
	var got []string
	for _, move := range movesBetween(installed("a@5.0.0 a@6.0.0 a@7.0.0 b@0.1.0 c@1.0.0 c@1.2.0 d@1.0.0"), installed("a@7.5.0 a@6.0.0 a@5.7.2 b@0.2.0 c@1.2.0 e@1.0.0"), advisory.OrderOf(advisory.NPM)) {
		got = append(got, fmt.Sprintf("%s %s>%s %t", move.Package, move.From, move.To, move.Major))
	}
	want := []string{"a 5.0.0>5.7.2 false", "a 7.0.0>7.5.0 false", "b 0.1.0>0.2.0 true", "c 1.0.0>1.2.0 false", "d 1.0.0> false", "e >1.0.0 false"}
	if !slices.Equal(got, want) {
		t.Errorf("the moves are %q", got)
	}
}
