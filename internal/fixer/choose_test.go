package fixer

import (
	"fmt"
	"slices"
	"strconv"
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
