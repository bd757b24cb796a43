package download

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	// maxTrials bounds the releases that are downloaded for one program.
	maxTrials = 20
	// maxStepsBack is how many of a line's newest releases may prove unusable.
	maxStepsBack = 3
)

// trial is what one release would do.
type trial struct {
	version  string
	cleared  []finding.Finding
	obstacle string
}

type search struct {
	*view
	tool    *tool
	present []finding.Finding
	trials  map[string]trial
}

func has(findings []finding.Finding, f finding.Finding) bool {
	return slices.ContainsFunc(findings, func(other finding.Finding) bool { return other.Is(f.ID) || f.Is(other.ID) })
}

func (v *view) propose(ctx context.Context, plan *fixer.Plan, t *tool) error {
	if !slices.ContainsFunc(t.findings, func(f finding.Finding) bool { return f.FixedIn != "" }) {
		plan.GiveUp(t.findings, "no fixed version is known")
		return nil
	}
	versions, err := v.laterVersions(ctx, t)
	remark := ""
	if t.kind == KindInstall && len(versions) > 0 {
		versions, remark, err = v.installable(ctx, t, versions)
	}
	if err != nil {
		return err
	}
	s := &search{view: v, tool: t, trials: map[string]trial{}}
	best, err := s.run(ctx, versions)
	if err != nil {
		return err
	}
	proposal, refusal := s.bumps(ctx, best)
	if refusal != nil && !fixer.IsRefusal(refusal) {
		return refusal
	}
	if len(proposal) > 0 {
		plan.Proposals = append(plan.Proposals, proposal)
	}
	for _, f := range t.findings {
		if len(proposal) == 0 || !proposal[0].IsFor(f) {
			reason := s.whyNot(f, versions, remark)
			if refusal != nil && has(best[0].cleared, f) {
				reason = refusal.Error()
			}
			plan.GiveUp([]finding.Finding{f}, reason)
		}
	}
	return nil
}

// bumps returns those of the trials that can be carried out, and why the first that cannot be cannot.
func (s *search) bumps(ctx context.Context, trials []trial) (proposal fixer.Proposal, refusal error) {
	for _, tried := range trials {
		bump := fixer.Bump{
			Ecosystem: fixer.Containers, Kind: s.tool.kind, Package: s.tool.name, Path: s.Path, Projects: tried.cleared[0].Projects,
			From: s.tool.version, To: tried.version, Clears: finding.IDs(tried.cleared),
		}
		for _, f := range tried.cleared {
			bump.Covers = append(bump.Covers, f.Key())
		}
		if len(proposal) == 0 {
			if _, _, err := s.move(ctx, bump); fixer.IsRefusal(err) {
				refusal = cmp.Or(refusal, err)
				continue
			} else if err != nil {
				return nil, err
			}
		}
		proposal = append(proposal, bump)
	}
	return proposal, refusal
}

// run returns the lowest release that clears most, and then those of nearer lines that clear fewer.
// It looks at the tool's minor version, then its major version, then the rest, since each may get fixes of its own.
func (s *search) run(ctx context.Context, versions []string) ([]trial, error) {
	packages, _, err := s.packagesAt(ctx, s.tool, s.tool.version)
	if err != nil {
		return nil, err
	}
	if s.present, err = s.Judge(ctx, packages); err != nil {
		return nil, err
	}
	var best []trial
	most, fixable := 0, len(finding.Select(s.tool.findings, func(f finding.Finding) bool { return f.FixedIn != "" }))
	for nearness := 2; nearness >= 0 && most < fixable; nearness-- {
		line := slices.DeleteFunc(slices.Clone(versions), func(version string) bool { return shared(version, s.tool.version) != nearness })
		found, err := s.lowest(ctx, line, most)
		if err != nil {
			return nil, err
		}
		if len(found.cleared) > most {
			best, most = slices.Insert(best, 0, found), len(found.cleared)
		}
	}
	return best, nil
}

// lowest bisects for the first version that does as well as the newest usable one, if that clears more than most.
func (s *search) lowest(ctx context.Context, versions []string, most int) (best trial, err error) {
	high := len(versions)
	for steps := 0; best.version == "" || best.obstacle != ""; steps++ {
		if high--; high < 0 || steps == maxStepsBack || len(s.trials) >= maxTrials {
			return trial{}, nil
		}
		if best, err = s.try(ctx, versions[high]); err != nil {
			return trial{}, err
		}
	}
	for low := 0; low < high && len(best.cleared) > most && len(s.trials) < maxTrials; {
		middle := (low + high) / 2
		tried, err := s.try(ctx, versions[middle])
		switch {
		case err != nil:
			return trial{}, err
		case tried.obstacle != "" && (tried.cleared == nil || len(tried.cleared) >= len(best.cleared)): // it says nothing of its neighbours
			versions, high = slices.Delete(versions, middle, middle+1), high-1
		case tried.obstacle == "" && len(tried.cleared) >= len(best.cleared):
			best, high = tried, middle
		default:
			low = middle + 1
		}
	}
	return best, nil
}

func (s *search) try(ctx context.Context, version string) (trial, error) {
	packages, obstacle, err := s.packagesAt(ctx, s.tool, version)
	tried := trial{version: version, obstacle: obstacle}
	if err == nil && obstacle == "" {
		var found []finding.Finding
		found, err = s.Judge(ctx, packages)
		tried.cleared = finding.Select(s.tool.findings, func(f finding.Finding) bool { return has(s.present, f) && !has(found, f) })
		if brought := finding.Select(found, func(f finding.Finding) bool { return !has(s.present, f) && !finding.Tolerable(f, tried.cleared) }); len(brought) > 0 {
			tried.obstacle = "brings in " + finding.Objection(brought[0])
		}
	}
	s.trials[version] = tried
	return tried, err
}

func (s *search) whyNot(f finding.Finding, versions []string, remark string) string {
	name := s.tool.name
	switch {
	case f.FixedIn == "":
		return "no fixed version is known"
	case !has(s.present, f):
		return fmt.Sprintf("the go.mod or build information of %s does not show %s, so its releases cannot be judged", name, f.Package)
	}
	var obstacles []string
	for _, version := range slices.Backward(versions) {
		if tried := s.trials[version]; tried.obstacle != "" && (tried.cleared == nil || has(tried.cleared, f)) {
			obstacles = append(obstacles, version+" "+tried.obstacle)
		}
	}
	if remark != "" {
		obstacles = append(obstacles, remark)
	}
	switch {
	case len(obstacles) > 0:
		return fmt.Sprintf("no release of %s without it can be used: %s", name, text.List(obstacles, 2))
	case len(versions) == 0:
		return fmt.Sprintf("%s is the latest release of %s", s.tool.version, name)
	}
	return fmt.Sprintf("no release of %s up to %s clears it along with the rest; it needs %s %s", name, versions[len(versions)-1], f.Package, f.FixedIn)
}
