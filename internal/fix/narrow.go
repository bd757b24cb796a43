package fix

import (
	"fmt"
	"maps"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
)

const (
	// maxAttempts bounds a run in which most upgrades fail.
	maxAttempts = 64
	// maxEntangled is the most rejected upgrades among which one culprit is looked for.
	maxEntangled = 6
)

// narrowed is the largest set of bumps that was found to hold.
type narrowed struct {
	// proven has no bumps if none held; candidate is then the best of the rest.
	proven, candidate attempt
	// setbacks holds, by proposal, the bumps that did not hold, highest first.
	setbacks map[int][]setback
	// repairs are what agents made of those.
	repairs []report.Repair
}

type setback struct {
	bump    fixer.Bump
	attempt attempt
}

// search depends only on the attempts' results, so a resumed run repeats it
// exactly and finds each attempt under its number.
type search struct {
	narrowed
	proposals []fixer.Proposal
	try       func(number int, bumps []fixer.Bump) (attempt, error)
	// held maps a proposal to the position of its bump that is proven.
	held  map[int]int
	tried map[string]attempt
}

func narrow(proposals []fixer.Proposal, try func(number int, bumps []fixer.Bump) (attempt, error)) (narrowed, error) {
	s := search{narrowed: narrowed{setbacks: map[int][]setback{}}, proposals: slices.Clone(proposals), try: try, held: map[int]int{}, tried: map[string]attempt{}}
	for _, phase := range []func() error{func() error { return s.bisect(s.rejected(false)) }, s.retryTogether, s.tryAlternatives, s.settleForLess} {
		if err := phase(); err != nil {
			return narrowed{}, err
		}
	}
	return s.narrowed, nil
}

// rejected returns the proposals with no proven bump, or only those that
// failed, rather than could not be proven.
func (s *search) rejected(onlyFailed bool) []int {
	var rejected []int
	for i := range s.proposals {
		if _, held := s.held[i]; !held && (!onlyFailed || s.setbacks[i][0].attempt.proof.Verdict != proof.Incomplete) {
			rejected = append(rejected, i)
		}
	}
	return rejected
}

// add tries one bump of each proposal on top of all that is held, and holds them if that is proven.
func (s *search) add(proposals []int, position int) (attempt, bool, error) {
	chosen := maps.Clone(s.held)
	for _, i := range proposals {
		chosen[i] = position
	}
	key := fmt.Sprint(chosen)
	a, seen := s.tried[key]
	if !seen && len(s.tried) == maxAttempts {
		return attempt{Refusal: fmt.Sprintf("the run reached its limit of %d attempts; try it alone with --only", maxAttempts)}, false, nil
	}
	if !seen {
		var bumps []fixer.Bump
		for _, i := range slices.Sorted(maps.Keys(chosen)) {
			bumps = append(bumps, s.proposals[i][chosen[i]])
		}
		var err error
		if a, err = s.try(len(s.tried)+1, bumps); err != nil {
			return a, false, err
		}
		s.tried[key] = a
	}
	if a.proof.Verdict == proof.Proven {
		s.held, s.proven = chosen, a
		return a, true, nil
	}
	if a.Refusal == "" && (s.candidate.Bumps == nil || s.candidate.proof.Verdict == proof.Refuted && a.proof.Verdict == proof.Incomplete) {
		s.candidate = a
	}
	return a, false, nil
}

func (s *search) bisect(proposals []int) error {
	if len(proposals) == 0 {
		return nil
	}
	a, held, err := s.add(proposals, 0)
	if err != nil || held {
		return err
	}
	split := len(proposals) / 2
	if a.proof.Verdict == proof.Incomplete {
		// The fault lies with a project's checks, so only other projects can do better.
		split = max(slices.IndexFunc(proposals, func(i int) bool {
			bump, first := s.proposals[i][0], s.proposals[proposals[0]][0]
			return bump.Ecosystem != first.Ecosystem || !slices.Equal(bump.Projects, first.Projects) || bump.Ecosystem != advisory.Go && bump.Path != first.Path
		}), 0)
	}
	if split == 0 {
		for _, i := range proposals {
			s.setbacks[i] = []setback{{s.proposals[i][0], a}}
		}
		return nil
	}
	if err := s.bisect(proposals[:split]); err != nil {
		return err
	}
	return s.bisect(proposals[split:])
}

// retryTogether rescues upgrades that fail alone because they need another:
// one that was held later, or one that was rejected too.
func (s *search) retryTogether() error {
	rejected := s.rejected(true)
	if len(rejected) == 0 {
		return nil
	}
	sets := [][]int{slices.Clone(rejected)}
	if len(rejected) <= maxEntangled {
		for skip := range rejected {
			sets = append(sets, slices.Delete(slices.Clone(rejected), skip, skip+1))
		}
		for _, i := range rejected {
			sets = append(sets, []int{i})
		}
	}
	for _, set := range sets {
		if set = slices.DeleteFunc(set, func(i int) bool { _, held := s.held[i]; return held }); len(set) > 0 {
			if _, _, err := s.add(set, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// alternatives are the same upgrade in the other way that its fixer offered, and then its later patch release.
func (s setback) alternatives() (others []fixer.Bump) {
	if at := slices.IndexFunc(s.attempt.Alternatives, func(b fixer.Bump) bool { return b.Path == s.bump.Path && b.String() == s.bump.String() }); at >= 0 {
		others = append(others, s.attempt.Alternatives[at])
	}
	if later := s.bump; later.Later != "" {
		later.InsteadOf, later.To, later.Later = later.To, later.Later, ""
		others = append(others, later)
	}
	return others
}

func (s *search) tryAlternatives() error {
	for _, i := range s.rejected(true) {
		planned := s.proposals[i]
		for _, other := range s.setbacks[i][0].alternatives() {
			s.proposals[i] = append(slices.Clip(s.proposals[i]), other)
			if _, held, err := s.add([]int{i}, len(s.proposals[i])-1); err != nil {
				return err
			} else if held {
				break
			}
		}
		if _, held := s.held[i]; !held {
			s.proposals[i] = planned
		}
	}
	return nil
}

// settleForLess looks for the highest of a failed upgrade's lower versions that holds.
func (s *search) settleForLess() error {
	for _, i := range s.rejected(true) {
		for high, low := 1, len(s.proposals[i])-1; high <= low; {
			middle := (high + low + 1) / 2
			a, held, err := s.add([]int{i}, middle)
			if err != nil {
				return err
			}
			if held {
				low = middle - 1
			} else {
				high, s.setbacks[i] = middle+1, append(s.setbacks[i], setback{s.proposals[i][middle], a})
			}
		}
	}
	return nil
}
