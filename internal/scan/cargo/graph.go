package cargo

import (
	"slices"

	"github.com/caulk-project/caulk/internal/scan/manifest"
)

// maxVia keeps a long chain of crates from taking quadratic space.
const maxVia = 100

// dependencies lists the crates that registries supply.
func (w Workspace) dependencies(lockfile string) []manifest.Dependency {
	shipped, all := w.reach(false), w.reach(true)
	var found []manifest.Dependency
	listed := map[[2]string]bool{}
	for _, p := range w.Lock.Packages {
		if p.Index() == "" || p.Replacement != nil || listed[[2]string{p.Name, p.Version}] {
			continue
		}
		listed[[2]string{p.Name, p.Version}] = true
		d := manifest.Dependency{Name: p.Name, Version: p.Version, File: lockfile, Line: p.Line, Via: shipped[p]}
		if _, isShipped := shipped[p]; !isShipped {
			d.Via, d.Dev = all[p]
		}
		if !p.IsPublic() {
			d.Note = "it comes from another registry, and may only share its name with the public crate"
		}
		found = append(found, d)
	}
	return found
}

// reach returns a shortest way from a member to each crate that one needs.
func (w Workspace) reach(withDev bool) map[*Package][]string {
	ways := map[*Package][]string{}
	var queue []*Package
	for _, p := range w.Lock.Packages {
		if w.members[w.ManifestOf(p)] || p.Source == "" && w.ManifestOf(p) == nil {
			ways[p], queue = []string{p.Name}, append(queue, p)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		next := from.Dependencies
		if from.Replacement != nil {
			next = from.Replacement.Dependencies
		}
		for _, p := range next {
			if _, seen := ways[p]; seen || !withDev && w.onlyForTests(from, p) {
				continue
			}
			if ways[p], queue = nil, append(queue, p); ways[from] != nil && len(ways[from]) < maxVia {
				ways[p] = append(slices.Clip(ways[from]), p.Name)
			}
		}
	}
	return ways
}

func (w Workspace) onlyForTests(from, p *Package) bool {
	m, dev := w.ManifestOf(from), false
	if m == nil {
		return false
	}
	for _, r := range m.Requirements {
		if r.Accepts(p) {
			if dev = true; !r.dev {
				return false
			}
		}
	}
	return dev
}
