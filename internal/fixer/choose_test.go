package fixer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/finding"
)

func TestChooseTakesTheLowestVersionThatClearsMost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const versions = 10
		spans := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(-3, versions), 2, 2), 1, 6).Draw(t, "affected spans")
		unusable := rapid.SliceOf(rapid.IntRange(1, versions)).Draw(t, "unusable")
		at := func(version string) (found []finding.Finding) {
			n, _ := strconv.Atoi(version)
			for i, span := range spans {
				if span[0] <= n && n <= span[1] {
					found = append(found, finding.Finding{ID: fmt.Sprint("V", i)})
				}
			}
			return found
		}
		choice := Choice{Bump: Bump{From: "0"}, Wanted: at("0"), At: at, Ignored: func(finding.Finding) bool { return false }}
		choice.Obstacle = func(version string) (string, error) {
			if n, _ := strconv.Atoi(version); slices.Contains(unusable, n) {
				return "is unusable", nil
			}
			return "", nil
		}
		want, fewest := "", len(choice.Wanted)
		for n := 1; n <= versions; n++ {
			version := strconv.Itoa(n)
			choice.Candidates = append(choice.Candidates, version)
			bringsNew := slices.ContainsFunc(at(version), func(f finding.Finding) bool { return !ids(choice.Wanted)[f.ID] })
			if !bringsNew && !slices.Contains(unusable, n) && len(at(version)) < fewest {
				want, fewest = version, len(at(version))
			}
		}
		var plan Plan
		if err := plan.Choose(choice); err != nil {
			t.Fatal(err)
		}
		got := ""
		if len(plan.Proposals) > 0 {
			got = plan.Proposals[0][0].To
		}
		if got != want || len(plan.Unfixable) != fewest {
			t.Fatalf("chose %q leaving %d, want %q leaving %d", got, len(plan.Unfixable), want, fewest)
		}
	})
}

func TestTheLaterPatchIsTheNewestOfItsLineThatWouldDoAsWell(t *testing.T) {
	flaws := map[string][]finding.Finding{"1.1.0": {{ID: "OLD"}}, "1.1.4": {{ID: "NEW"}}, "1.1.5": {{ID: "OLD"}}}
	for candidates, want := range map[string]string{"1.1.2 1.1.3 1.1.4 1.1.5": "1.1.3", "1.1.2 1.1.6": "1.1.2", "1.1.7-rc1 1.10.0 1.2.0": ""} {
		var plan Plan
		err := plan.Choose(Choice{
			Bump: Bump{From: "1.1.0"}, Wanted: flaws["1.1.0"], Candidates: strings.Fields("1.1.1 " + candidates),
			At: func(version string) []finding.Finding { return flaws[version] }, Ignored: func(finding.Finding) bool { return false },
			Obstacle: func(version string) (string, error) { return map[string]string{"1.1.6": "is yanked"}[version], nil },
		})
		if got := plan.Proposals[0][0]; err != nil || got.To != "1.1.1" || got.Later != want {
			t.Errorf("%s: got %+v, %v", candidates, got, err)
		}
	}
}
