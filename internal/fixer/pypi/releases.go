package pypi

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/tree"
)

// Releases implements language.Manager.
func (m Manager) Releases(ctx context.Context, files tree.Tree, project manifest.Project, name string) ([]language.Release, error) {
	c, err := m.openCatalog(ctx, files, project)
	if err != nil {
		return nil, err
	}
	return c.judge(ctx, name)
}

func (c *catalog) judge(ctx context.Context, name string) ([]language.Release, error) {
	releases, err := c.releases(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case releases == nil || c.isNamesake(name, releases):
		return nil, fixer.Refusal(fmt.Sprintf("no configured index has the project's %s; add the one that does to pip's extra-index-url", name))
	}
	floor, why := c.floor()
	for _, d := range c.project.Dependencies {
		if d.Name != name {
			continue
		}
		if _, build, local := strings.Cut(d.Version, "+"); local {
			return nil, fixer.Refusal(fmt.Sprintf("%s is a special build (+%s), which an ordinary release cannot replace; choose its successor by hand", d.Version, build))
		}
		// What is installed today shows where markers have narrowed the range.
		if today := find(releases, d.Version).floor(); pep.Compare(today, floor) > 0 {
			floor = today
		}
	}
	judged := make([]language.Release, len(releases))
	wheelAhead := false
	for i, r := range slices.Backward(releases) {
		judged[i] = language.Release{Version: r.version, Prerelease: pep.IsPrerelease(r.version), Obstacle: c.obstacle(name, r, floor, why)}
		for _, f := range r.files { // a wheel that was added later is as new as a release
			if at, _ := time.Parse(time.RFC3339, f.Uploaded); at.After(judged[i].Published) {
				judged[i].Published = at
			}
		}
		fits := slices.ContainsFunc(r.files, func(f file) bool { return f.fits(c.minor()) })
		switch {
		case judged[i].Obstacle != "":
		case fits:
			wheelAhead = wheelAhead || !judged[i].Prerelease
		case wheelAhead && slices.ContainsFunc(r.files, file.isWheel): // its compiled code is older than that Python
			judged[i].Obstacle = "has no wheel for Python " + c.minor()
		}
	}
	return judged, nil
}

// minor is the Python that the project runs on.
func (c *catalog) minor() string { return cmp.Or(c.target.stated, c.python.minor) }

// floor returns the oldest Python that every version must support, and what says so.
// A lockfile is for the whole supported range, and requirements for one Python.
func (c *catalog) floor() (version, why string) {
	switch t := c.target; {
	case t.supported.Floor() != "" && (c.project.Tool != pypi.Pip || t.stated == ""):
		version = t.supported.Floor()
		if why = fmt.Sprintf("%s supports %s", t.supportedIn, version); c.project.Tool == pypi.Pip {
			version = pep.Minor(version) + ".99"
		}
		return version, why
	case t.stated != "":
		return t.stated + ".99", fmt.Sprintf("%s names %s", t.statedIn, t.stated)
	}
	return c.python.minor + ".99", fmt.Sprintf("python3 is %s; name another in .python-version", c.python.minor)
}

func (r release) floor() string {
	floors := []string{}
	for _, f := range r.files {
		floors = append(floors, cmp.Or(f.Python.Floor(), "0"))
	}
	if len(floors) == 0 {
		return "0"
	}
	return slices.MinFunc(slices.Compact(floors), pep.Compare)
}

func (c *catalog) obstacle(name string, r release, floor, why string) string {
	excluder := slices.IndexFunc(c.entries, func(e pypi.Entry) bool { return e.Name == name && e.Constraint.Excludes(r.version) })
	switch {
	case !slices.ContainsFunc(r.files, func(f file) bool { return !bool(f.Yanked) }):
		return "is yanked"
	case strings.Contains(r.version, "+"):
		return "is a special build"
	case pep.Compare(r.floor(), floor) > 0:
		return fmt.Sprintf("needs Python %s, and %s", r.floor(), why)
	case !slices.ContainsFunc(r.files, func(f file) bool { return f.Python.Allows(c.minor() + ".99") }) && pep.Compare(r.floor(), c.minor()) <= 0:
		return "does not run on Python " + c.minor()
	case excluder >= 0:
		return "is excluded by " + c.entries[excluder].File
	}
	return ""
}

// usable returns the versions that a package may be moved to, lowest first.
func (c *catalog) usable(ctx context.Context, name string) (usable []string, err error) {
	judged, err := c.judge(ctx, name)
	for _, r := range judged {
		if r.Obstacle == "" && !r.Prerelease {
			usable = append(usable, r.Version)
		}
	}
	return usable, err
}

// fits reports whether the file is a wheel for a CPython on this kind of machine.
func (f file) fits(minor string) bool {
	tags := strings.Split(strings.TrimSuffix(f.Filename, ".whl"), "-")
	if !f.isWheel() || len(tags) < 5 {
		return false
	}
	pythons, abi, platform := tags[len(tags)-3], tags[len(tags)-2], tags[len(tags)-1]
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	if platform != "any" && (!strings.Contains(platform, "linux") || !strings.Contains(platform, machine)) {
		return false
	}
	return slices.ContainsFunc(strings.Split(pythons, "."), func(tag string) bool {
		if len(tag) < 3 || tag[2] != minor[0] {
			return false
		}
		order := pep.Compare(tag[2:3]+"."+cmp.Or(tag[3:], "0"), minor)
		return strings.HasPrefix(tag, "py") && order <= 0 || strings.HasPrefix(tag, "cp") && (order == 0 || abi == "abi3" && order < 0)
	})
}
