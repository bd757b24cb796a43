package language

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Language is an ecosystem's reader, with the manager of the projects that it finds.
type Language struct {
	manifest.Reader
	Manager Manager
}

// Fixer plans and makes the changes to one language's projects.
type Fixer struct {
	Language
	Boxes      toolbox.Boxes
	Scanner    scan.Scanner
	Submodules fixer.Submodules
	Cutoff     fixer.Cutoff
}

// Projects returns those in the scanner's scope.
func (f Fixer) Projects(ctx context.Context, files tree.Tree) ([]manifest.Project, error) {
	projects, _, err := f.Read(ctx, files, f.Scanner.Scope) // a scan lists the problems
	return slices.DeleteFunc(projects, func(project manifest.Project) bool { return !f.Scanner.InScope(project) }), err
}

// installs reports whether the project has the version that a bump raises, from the bump's file.
func (f Fixer) installs(project manifest.Project, bump fixer.Bump) bool {
	return slices.ContainsFunc(project.Dependencies, func(d manifest.Dependency) bool {
		return d.Name == bump.Package && d.Version == bump.From && d.File == f.Scanner.InTree(bump.Path)
	})
}

// Plan implements fixer.Ecosystem.
func (f Fixer) Plan(ctx context.Context, files tree.Tree, wanted []finding.Finding) (plan fixer.Plan, err error) {
	if len(wanted) == 0 {
		return plan, nil
	}
	projects, err := f.Projects(ctx, files)
	if err != nil {
		return plan, err
	}
	offers := f.askRegistries(ctx, files, projects, fixer.Group(wanted, func(f finding.Finding) [3]string { return [3]string{f.Path, f.Package, f.Version} }))
	for _, o := range offers {
		if o.err == nil {
			o.err = f.choose(ctx, &plan, o)
		}
		if _, refused := errors.AsType[fixer.Refusal](o.err); refused || fault.IsInput(o.err) {
			plan.GiveUp(o.wanted, o.err.Error())
		} else if o.err != nil {
			return plan, o.err
		}
	}
	return plan, nil
}

// offer is what the registry has for the findings in one version of a package.
type offer struct {
	wanted   []finding.Finding
	bump     fixer.Bump
	releases []Release
	err      error
}

func (f Fixer) askRegistries(ctx context.Context, files tree.Tree, projects []manifest.Project, groups [][]finding.Finding) []offer {
	const mostAtOnce = 8
	offers, lacks := make([]offer, len(groups)), map[string]error{}
	var asking errgroup.Group
	asking.SetLimit(mostAtOnce)
	for i, group := range groups {
		first, o := group[0], &offers[i]
		o.wanted, o.bump = group, fixer.Bump{Ecosystem: f.Ecosystem(), Package: first.Package, Path: first.Path, Projects: first.Projects, From: first.Version}
		at := slices.IndexFunc(projects, func(project manifest.Project) bool { return f.installs(project, o.bump) })
		if refusal := f.Submodules.Around(f.Scanner.InTree(first.Path)); refusal != "" || at < 0 {
			o.err = fixer.Refusal(cmp.Or(refusal, "no project installs it any more"))
			continue
		}
		project := projects[at]
		if _, asked := lacks[project.File]; !asked {
			_, lacks[project.File] = f.Manager.Needs(ctx, files, project)
		}
		if o.err = lacks[project.File]; o.err == nil {
			asking.Go(func() error {
				o.releases, o.err = f.Manager.Releases(ctx, files, project, first.Package)
				if holder, can := f.Manager.(Holder); can && o.err == nil {
					o.err = holder.Movable(ctx, files, project, first.Package, first.Version)
				}
				return nil
			})
		}
	}
	_ = asking.Wait() // each offer has its own error
	return offers
}

func (f Fixer) choose(ctx context.Context, plan *fixer.Plan, o offer) error {
	index, err := f.Scanner.Library.Open(ctx, f.Ecosystem())
	if err != nil {
		return err
	}
	history, err := index.History(o.bump.Package)
	if err != nil {
		return err
	}
	versions, obstacles := candidates(o.bump.From, o.releases, history.FixedVersions(), advisory.OrderOf(f.Ecosystem()))
	return plan.Choose(fixer.Choice{
		Bump: o.bump, Wanted: o.wanted, Candidates: versions, At: history.At,
		Ignored: func(brought finding.Finding) bool { return f.Scanner.WouldIgnore(brought, o.bump.Projects) },
		Obstacle: func(version string) (string, error) {
			if obstacles[version] != "" {
				return obstacles[version], nil
			}
			return f.Cutoff.Obstacle(func() (time.Time, error) { return f.published(ctx, o, version) })
		},
	})
}

func (f Fixer) published(ctx context.Context, o offer, version string) (time.Time, error) {
	if dater, asks := f.Manager.(Dater); asks {
		return dater.Published(ctx, o.bump.Package, version)
	}
	return o.releases[slices.IndexFunc(o.releases, func(r Release) bool { return r.Version == version })].Published, nil
}

// candidates returns the versions above current, lowest first, and what stands in
// the way of some. A prerelease is usable only from a prerelease. The advisories'
// fixes are among them, so that a finding that stays can say why.
func candidates(current string, releases []Release, fixes []string, order advisory.Order) (versions []string, obstacles map[string]string) {
	obstacles = map[string]string{}
	onPrerelease := slices.ContainsFunc(releases, func(r Release) bool { return r.Prerelease && order(r.Version, current) == 0 })
	for _, r := range releases {
		isFix := func(fix string) bool { return order(fix, r.Version) == 0 }
		switch {
		case order(r.Version, current) <= 0:
		case !r.Prerelease || onPrerelease:
			versions, obstacles[r.Version] = append(versions, r.Version), r.Obstacle
		case slices.ContainsFunc(fixes, isFix):
			versions, obstacles[r.Version] = append(versions, r.Version), "is a prerelease"
		}
	}
	for _, fix := range fixes {
		if order(fix, current) > 0 && !slices.ContainsFunc(versions, func(version string) bool { return order(version, fix) == 0 }) {
			versions, obstacles[fix] = append(versions, fix), "is not served by the registry"
		}
	}
	slices.SortFunc(versions, order)
	return versions, obstacles
}
