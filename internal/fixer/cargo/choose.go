package cargo

import (
	"context"
	"fmt"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan/cargo"
)

// usable returns the releases of p from least on that have no vulnerability which least lacks.
func (r *raiser) usable(ctx context.Context, p *cargo.Package, least string) ([]release, error) {
	releases, err := r.registries.releases(ctx, p)
	if err != nil {
		return nil, err
	}
	known, err := r.bench.FindingsAt(p.Name, least)
	if err != nil {
		return nil, err
	}
	var usable []release
	for _, c := range releases {
		if cargo.Compare(c.Version, least) < 0 || c.obstacle != "" || cargo.IsPrerelease(c.Version) && !cargo.IsPrerelease(least) {
			continue
		}
		found, err := r.bench.FindingsAt(p.Name, c.Version)
		if err != nil {
			return nil, err
		}
		if finding.NoneNew(found, known) {
			usable = append(usable, c)
		}
	}
	return usable, nil
}

// lowest returns the first usable version that fits, or "".
func (r *raiser) lowest(ctx context.Context, p *cargo.Package, least string, fits func(release) bool) (string, error) {
	usable, err := r.usable(ctx, p, least)
	if i := slices.IndexFunc(usable, fits); i >= 0 {
		return usable[i].Version, nil
	}
	return "", err
}

// holds returns the requirement by which a release keeps p from going to version, or "".
func (c release) holds(p *cargo.Package, version string) string {
	for _, requirement := range c.requirementsOn(p.Name) {
		if cargo.Accepts(requirement, p.Version) && !cargo.Accepts(requirement, version) {
			return requirement
		}
	}
	return ""
}

// moveParent raises a registry's crate that holds child back, to the lowest version that does not.
func (r *raiser) moveParent(ctx context.Context, parent, child *cargo.Package, to string, depth int) error {
	if parent.Index() == "" || r.workspace.Lock.Find(parent.Name, parent.Version) == nil {
		return nil
	}
	releases, err := r.registries.releases(ctx, parent)
	if err != nil {
		return err
	}
	requirement := releaseOf(releases, parent.Version).holds(child, to)
	if requirement == "" {
		return nil
	}
	good, err := r.usable(ctx, child, to)
	if err != nil {
		return err
	}
	version, err := r.lowest(ctx, parent, parent.Version, func(c release) bool {
		needs := c.requirementsOn(child.Name)
		return c.Version != parent.Version && c.holds(child, to) == "" && (len(needs) == 0 || slices.ContainsFunc(good, func(g release) bool {
			return slices.ContainsFunc(needs, func(need string) bool { return cargo.Accepts(need, g.Version) })
		}))
	})
	if err != nil {
		return err
	}
	if version == "" {
		return r.dropParent(ctx, parent, depth, fixer.Refusal(fmt.Sprintf("%s %s requires %s %s, and no usable release of %[1]s accepts %[5]s", parent.Name, parent.Version, child.Name, requirement, to)))
	}
	if err := r.move(ctx, parent.Name, parent.Version, version, depth+1); err != nil {
		return err
	}
	r.bench.Notef("%s is raised too, since its version %s requires %s %s.", parent.Name, parent.Version, child.Name, requirement)
	return nil
}

// dropParent gets rid of a crate that was abandoned, if all that use it have releases without it.
func (r *raiser) dropParent(ctx context.Context, parent *cargo.Package, depth int, otherwise fixer.Refusal) error {
	for _, user := range r.dependentsOf(r.workspace.Lock.Find(parent.Name, parent.Version)) {
		if user.Index() == "" {
			return otherwise
		}
		version, err := r.lowest(ctx, user, user.Version, func(c release) bool { return len(c.requirementsOn(parent.Name)) == 0 })
		if err != nil {
			return err
		} else if version == "" {
			return otherwise
		}
		if err := r.move(ctx, user.Name, user.Version, version, depth+1); err != nil {
			return err
		}
		r.bench.Notef("%s is raised too, to a version that does without %s.", user.Name, parent.Name)
	}
	return nil
}

// lower takes a crate for which cargo chose the newest version back to the lowest that will do.
func (r *raiser) lower(ctx context.Context, before cargo.Lock, name, least string) error {
	for _, p := range r.workspace.Lock.Packages {
		if p.Name != name || p.Index() == "" || before.Find(name, p.Version) != nil || cargo.Compare(p.Version, least) <= 0 {
			continue
		}
		var dependents []release
		for _, d := range r.dependentsOf(p) {
			if d.Index() != "" {
				releases, err := r.registries.releases(ctx, d)
				if err != nil {
					return err
				}
				dependents = append(dependents, releaseOf(releases, d.Version))
			}
		}
		version, err := r.lowest(ctx, p, least, func(c release) bool {
			return cargo.Accepts(c.Version, p.Version) && !slices.ContainsFunc(dependents, func(d release) bool { return d.holds(p, c.Version) != "" })
		})
		if err == nil && version != "" && version != p.Version {
			_, err = r.update(specOf(p), "--precise", version)
		}
		if err != nil && !sandbox.IsFailure(err) { // the newer one will do too
			return err
		}
	}
	return nil
}
