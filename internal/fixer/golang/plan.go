// Package golang fixes Go modules with the real go command, and says how they are checked.
package golang

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// Fixer plans and makes changes to Go modules.
type Fixer struct {
	Boxes      gobox.Boxes
	Modules    gotool.Modules
	Scanner    scan.Scanner
	Submodules fixer.Submodules
	Cutoff     fixer.Cutoff
	// EditCI allows raising the version of Go and of its linter in CI files.
	EditCI bool
	// Settle looks up the images whose tags a change has raised, and renews their digests.
	Settle func(ctx context.Context, base, changed tree.Tree) (fixer.Resolution, error)
}

// Plan picks a version for each package that has wanted findings.
func (f Fixer) Plan(ctx context.Context, files tree.Tree, wanted []finding.Finding) (fixer.Plan, error) {
	plan := fixer.Plan{}
	if len(wanted) == 0 {
		return plan, nil
	}
	if f.Boxes.Go.Version == "" {
		return plan, gotool.ErrNoGo
	}
	index, err := f.Scanner.Library.Open(ctx, advisory.Go)
	if err != nil {
		return plan, err
	}
	inventory := gomod.Read(files, f.Scanner.Scope)
	for _, group := range fixer.Group(wanted, func(f finding.Finding) [3]string { return [3]string{f.Path, PackageToRaise(f), f.Version} }) {
		first := group[0]
		choice := fixer.Choice{
			Bump:    fixer.Bump{Ecosystem: advisory.Go, Package: PackageToRaise(first), Path: first.Path, Projects: first.Projects, From: first.Version},
			Wanted:  group,
			Ignored: func(brought finding.Finding) bool { return f.Scanner.WouldIgnore(brought, first.Projects) },
		}
		modules := f.modulesOf(inventory, choice.Bump)
		refusal := f.Submodules.Around(f.Scanner.InTree(first.Path))
		switch {
		case refusal != "":
		case choice.Bump.Package == fixer.GoRelease:
			refusal, err = f.offerReleases(index, modules, &choice)
		default:
			refusal, err = f.offerVersions(ctx, index, modules[0], &choice)
		}
		if err == nil && refusal == "" {
			err = plan.Choose(choice)
		} else {
			plan.GiveUp(group, refusal)
		}
		if err != nil {
			return plan, err
		}
	}
	return plan, nil
}

// PackageToRaise is the Package of the bump that would clear a finding.
func PackageToRaise(f finding.Finding) string {
	if gomod.IsGo(f.Package) {
		return fixer.GoRelease
	}
	return f.Package
}

func (f Fixer) modulesOf(inventory gomod.Inventory, bump fixer.Bump) []*gomod.Module {
	var modules []*gomod.Module
	for _, project := range bump.Projects {
		if m := inventory.Module(f.Scanner.InTree(project)); m != nil {
			modules = append(modules, m)
		}
	}
	return modules
}

func (f Fixer) offerVersions(ctx context.Context, index *advisory.Index, m *gomod.Module, choice *fixer.Choice) (refusal string, err error) {
	name := choice.Bump.Package
	private := f.Modules.Env.IsPrivate(name)
	switch {
	case private && !f.Modules.Env.NamesHostOf(name):
		return "only a wildcard makes it private, and caulk opens no host for that; add its host to GOPRIVATE", nil
	case !private && len(f.Modules.Env.Proxies) == 0:
		return "GOPROXY names no proxy; name one, or add the module to GOPRIVATE to fetch it by git", nil
	}
	f.Modules.Private = gobox.Origin{Boxes: f.Boxes}
	history, err := index.History(name)
	if err != nil {
		return "", err
	}
	published, err := f.Modules.Versions(ctx, name)
	if err != nil && !errors.Is(err, gotool.ErrNotServed) {
		return "", err
	} else if err != nil && private {
		return fmt.Sprintf("its repository cannot be read; check that git's login for it may: %v", err), nil
	}
	retractions, err := f.retractions(ctx, name, published)
	if err != nil {
		return "", err
	}
	choice.At, choice.Candidates = history.At, candidates(name, choice.Bump.From, published, history.FixedVersions())
	choice.Obstacle = func(version string) (string, error) {
		if slices.ContainsFunc(retractions, func(r *modfile.Retract) bool {
			return semver.Compare(r.Low, version) <= 0 && semver.Compare(version, r.High) <= 0
		}) {
			return "is retracted", nil
		}
		// A private module is the operator's own, and has no proxy to date it.
		if obstacle, err := f.versionObstacle(ctx, m, module.Version{Path: name, Version: version}); obstacle != "" || err != nil || private {
			return obstacle, err
		}
		return f.Cutoff.Obstacle(func() (time.Time, error) { return f.Modules.Published(ctx, name, version) })
	}
	return "", nil
}

// candidates returns the versions above current, lowest first. From a release,
// all releases come before the prereleases and commits that an advisory names.
func candidates(name, current string, published, fixed []string) []string {
	isRelease := func(version string) bool { return semver.Prerelease(version) == "" }
	versions := slices.DeleteFunc(slices.Clone(published), func(version string) bool { return !isRelease(version) && isRelease(current) })
	for _, version := range fixed {
		version = semver.Canonical("v" + strings.TrimPrefix(version, "v"))
		if module.Check(name, version) != nil {
			version += "+incompatible"
		}
		versions = append(versions, version)
	}
	versions = slices.DeleteFunc(versions, func(version string) bool {
		return semver.Compare(version, current) <= 0 || module.Check(name, version) != nil
	})
	slices.SortFunc(versions, func(a, b string) int {
		switch {
		case !isRelease(current) || isRelease(a) == isRelease(b):
			return semver.Compare(a, b)
		case isRelease(a):
			return -1
		}
		return 1
	})
	return slices.Compact(versions)
}

// retractions come from the go.mod of the latest version, as for the go command.
func (f Fixer) retractions(ctx context.Context, name string, published []string) ([]*modfile.Retract, error) {
	latest := slices.Clone(published)
	for _, lesser := range []func(string) string{semver.Prerelease, semver.Build} {
		if rest := slices.DeleteFunc(slices.Clone(latest), func(v string) bool { return lesser(v) != "" }); len(rest) > 0 {
			latest = rest
		}
	}
	if len(latest) == 0 {
		return nil, nil
	}
	file, err := f.manifest(ctx, module.Version{Path: name, Version: slices.MaxFunc(latest, semver.Compare)})
	if file == nil {
		return nil, err
	}
	return file.Retract, nil
}

// manifest returns nil for a version that the go command could not use either.
func (f Fixer) manifest(ctx context.Context, mod module.Version) (*modfile.File, error) {
	data, err := f.Modules.Manifest(ctx, mod.Path, mod.Version)
	if errors.Is(err, gotool.ErrNotServed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	file, _ := modfile.ParseLax("go.mod", data, nil)
	return file, nil
}

func (f Fixer) versionObstacle(ctx context.Context, m *gomod.Module, mod module.Version) (string, error) {
	if slices.ContainsFunc(m.File.Exclude, func(e *modfile.Exclude) bool { return e.Mod == mod }) {
		return "is excluded in go.mod", nil
	}
	file, err := f.manifest(ctx, mod)
	switch {
	case err != nil:
		return "", err
	case file == nil && f.Modules.Env.IsPrivate(mod.Path):
		return "is not in its repository", nil
	case file == nil:
		return "is not served by the module proxy", nil
	case file.Go != nil:
		return f.releaseObstacle(gomod.Minimum(file.Go.Version)), nil
	}
	return "", nil
}
