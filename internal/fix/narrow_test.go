package fix

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/proof"
)

// searchWith runs narrow over packages with the given versions, best first.
func searchWith(t rapid.TB, ladders [][]string, verdict func(tried []string) proof.Verdict) (held []string, attempts int) {
	var proposals []fixer.Proposal
	for _, ladder := range ladders {
		var proposal fixer.Proposal
		for _, name := range ladder {
			proposal = append(proposal, fixer.Bump{To: name})
		}
		proposals = append(proposals, proposal)
	}
	names := func(bumps []fixer.Bump) (names []string) {
		for _, bump := range bumps {
			names = append(names, bump.To)
		}
		return names
	}
	outcome, err := narrow(proposals, func(number int, bumps []fixer.Bump) (attempt, error) {
		attempts = number
		return attempt{Bumps: bumps, proof: proof.Proof{Verdict: verdict(names(bumps))}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names(outcome.proven.Bumps), attempts
}

func failsIf(bad bool) proof.Verdict {
	if bad {
		return proof.Refuted
	}
	return proof.Proven
}

func TestNarrowingKeepsTheHighestVersionOfEachThatHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ladders [][]string
		var broken, want []string
		for i := range rapid.IntRange(1, 6).Draw(t, "packages") {
			ladder := []string{fmt.Sprint(i, "c"), fmt.Sprint(i, "b"), fmt.Sprint(i, "a")}
			bad := rapid.IntRange(0, 3).Draw(t, "broken versions")
			ladders, broken, want = append(ladders, ladder), append(broken, ladder[:bad]...), append(want, ladder[bad:min(bad+1, 3)]...)
		}
		held, _ := searchWith(t, ladders, func(tried []string) proof.Verdict {
			return failsIf(slices.ContainsFunc(tried, func(name string) bool { return slices.Contains(broken, name) }))
		})
		if !slices.Equal(held, want) {
			t.Fatalf("held %v, want %v", held, want)
		}
	})
}

func TestNarrowing(t *testing.T) {
	var ten [][]string
	for i := range 10 {
		ten = append(ten, []string{fmt.Sprint(i)})
	}
	for name, test := range map[string]struct {
		verdict            func([]string) proof.Verdict
		held, mostAttempts int
	}{
		"all hold":   {func([]string) proof.Verdict { return proof.Proven }, 10, 1},
		"one in ten": {func(tried []string) proof.Verdict { return failsIf(slices.Contains(tried, "3")) }, 9, 8},
		"two need each other, and a third is broken": {func(tried []string) proof.Verdict {
			return failsIf(slices.Contains(tried, "5") || slices.Contains(tried, "0") != slices.Contains(tried, "9"))
		}, 9, 20},
		"no check can show anything": {func([]string) proof.Verdict { return proof.Incomplete }, 0, 1},
	} {
		if held, attempts := searchWith(t, ten, test.verdict); len(held) != test.held || attempts > test.mostAttempts {
			t.Errorf("%s: held %v after %d attempts", name, held, attempts)
		}
	}
}

func TestALaterPatchReleaseComesBeforeALowerVersion(t *testing.T) {
	for _, good := range [][]string{{"1.2.0", "1.2.5", "1.1.0"}, {"1.2.5", "1.1.0"}, {"1.1.0"}} {
		outcome, err := narrow([]fixer.Proposal{{{To: "1.2.0", Later: "1.2.5"}, {To: "1.1.0"}}}, func(_ int, bumps []fixer.Bump) (attempt, error) {
			return attempt{Bumps: bumps, proof: proof.Proof{Verdict: failsIf(!slices.Contains(good, bumps[0].To))}}, nil
		})
		if err != nil || outcome.proven.Bumps[0].To != good[0] {
			t.Errorf("of %v, got %+v, %v", good, outcome.proven.Bumps, err)
		}
	}
}

func TestAFailedUpgradeIsMadeInTheOtherWayThatItsFixerOffers(t *testing.T) {
	planned := fixer.Bump{Path: "package-lock.json", To: "2"}
	other := planned
	other.Kind = "override"
	for _, holds := range []bool{true, false} {
		outcome, err := narrow([]fixer.Proposal{{planned}}, func(_ int, bumps []fixer.Bump) (attempt, error) {
			return attempt{Bumps: bumps, Alternatives: []fixer.Bump{other}, proof: proof.Proof{Verdict: failsIf(!holds || bumps[0].Kind == "")}}, nil
		})
		if held := slices.ContainsFunc(outcome.proven.Bumps, func(b fixer.Bump) bool { return b.Kind != "" }); err != nil || held != holds {
			t.Errorf("when it holds is %v, got %+v, %v", holds, outcome.proven.Bumps, err)
		}
	}
}
