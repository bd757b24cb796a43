package fixer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

// Choice is the question of which version one package should go to.
type Choice struct {
	// Bump is filled in but for To and Clears.
	Bump Bump
	// Wanted are the findings to clear.
	Wanted []finding.Finding
	// Candidates are the versions to consider, the most preferred first.
	Candidates []string
	// At returns the findings of a version.
	At func(version string) []finding.Finding
	// Ignored reports whether a finding would be set aside anyway.
	Ignored func(finding.Finding) bool
	// Obstacle says why a version cannot be used, or "". It may be slow.
	Obstacle func(version string) (string, error)
}

// Choose adds to the plan the first candidate that clears the most findings
// and brings no new one, with the earlier ones that clear fewer.
func (p *Plan) Choose(c Choice) error {
	present := ids(c.At(c.Bump.From))
	obstacles := map[string][]string{}
	var proposal Proposal
	best := 0
	for _, version := range c.Candidates {
		cleared, brought := c.effectOf(version, present)
		if len(cleared) <= best {
			continue
		}
		obstacle, err := c.obstacle(version, cleared, brought)
		if err != nil {
			return err
		}
		if obstacle != "" {
			for _, f := range cleared {
				obstacles[f.ID] = append(obstacles[f.ID], version+" "+obstacle)
			}
			continue
		}
		bump := c.Bump
		bump.To, bump.Clears, best = version, finding.IDs(cleared), len(cleared)
		proposal = slices.Insert(proposal, 0, bump)
	}
	if proposal != nil {
		proposal[0].Later = c.laterPatch(proposal[0], present)
		p.Proposals = append(p.Proposals, proposal)
	}
	for _, f := range c.Wanted {
		if proposal == nil || !slices.Contains(proposal[0].Clears, f.ID) {
			p.GiveUp([]finding.Finding{f}, whyNot(f, obstacles[f.ID]))
		}
	}
	return nil
}

func (c Choice) effectOf(version string, present map[string]bool) (cleared, brought []finding.Finding) {
	found := c.At(version)
	remaining := ids(found)
	return finding.Select(c.Wanted, func(f finding.Finding) bool { return !remaining[f.ID] }), finding.Select(found, func(f finding.Finding) bool { return !present[f.ID] })
}

// laterPatch is for the security release that came with a regression, which the next one mended.
func (c Choice) laterPatch(bump Bump, present map[string]bool) string {
	const mostAsked = 3
	parts := strings.SplitAfterN(bump.To, ".", 3)
	if len(parts) < 3 || bump.Package == GoRelease { // Go's own patch releases cost a download, and break nothing
		return ""
	}
	later := slices.DeleteFunc(slices.Clone(c.Candidates[slices.Index(c.Candidates, bump.To)+1:]), func(version string) bool {
		patch, isOfLine := strings.CutPrefix(version, parts[0]+parts[1])
		return !isOfLine || strings.Contains(patch, "-")
	})
	for _, version := range slices.Backward(later[max(len(later)-mostAsked, 0):]) {
		if cleared, brought := c.effectOf(version, present); slices.Equal(finding.IDs(cleared), bump.Clears) {
			if obstacle, err := c.obstacle(version, cleared, brought); obstacle == "" && err == nil { // the plan stands without it
				return version
			}
		}
	}
	return ""
}

func (c Choice) obstacle(version string, cleared, brought []finding.Finding) (string, error) {
	brought = finding.Select(brought, func(f finding.Finding) bool { return !finding.Tolerable(f, cleared) && !c.Ignored(f) })
	if len(brought) > 0 {
		return "brings in " + finding.Objection(brought[0]), nil
	}
	return c.Obstacle(version)
}

func ids(findings []finding.Finding) map[string]bool {
	set := make(map[string]bool, len(findings))
	for _, f := range findings {
		set[f.ID] = true
	}
	return set
}

func whyNot(f finding.Finding, obstacles []string) string {
	switch {
	case len(obstacles) == 1:
		return "the only version without it cannot be used: " + obstacles[0]
	case len(obstacles) > 1:
		return fmt.Sprintf("no version without it can be used: %s; nor can %s", obstacles[0], text.Count(len(obstacles)-1, "later one"))
	case f.FixedIn == "":
		return "no fixed version is known"
	}
	return fmt.Sprintf("no version of this package clears it together with its other findings; it is fixed in %s", f.FixedIn)
}
