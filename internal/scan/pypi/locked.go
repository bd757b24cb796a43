package pypi

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/manifest"
)

func (r *reading) readLocked(name string) (manifest.Project, bool) {
	project := manifest.Project{Tool: toolOf(name), Dir: path.Dir(name), File: name, Inputs: []string{name}}
	content, ok := r.text(name)
	if !ok {
		return project, false
	}
	lock, problem := ParseLock(name, content)
	if r.report(problem) {
		return project, false
	}
	own := r.pyproject(path.Join(project.Dir, PyprojectFile))
	project.Name = cmp.Or(own.Name, defaultName(project))
	manifests := []string{path.Join(project.Dir, PyprojectFile)}
	var foreign []string
	for _, p := range lock.Packages {
		if p.Dir != "" {
			manifests = append(manifests, path.Join(project.Dir, p.Dir, PyprojectFile))
		}
		if p.Foreign && !p.Member {
			foreign = append(foreign, p.Name)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(manifests))) {
		if r.files.File(name) != nil {
			project.Inputs = append(project.Inputs, name)
		}
	}
	project.Dependencies, project.Caveat = lock.Dependencies(project, own), foreignCaveat(foreign)
	return project, true
}

// Dependencies lists the packages that come from an index. Where the lockfile
// does not hold the project itself, own says what that needs.
func (l Lock) Dependencies(project manifest.Project, own Pyproject) []manifest.Dependency {
	used, all := l.ways(own)
	var dependencies []manifest.Dependency
	listed := map[string]int{}
	for _, p := range l.Packages {
		if p.Foreign {
			continue
		}
		node := p.Name + " " + p.Version
		_, isUsed := used[node]
		dev := !isUsed && len(all) > 0
		if p.Groups != nil {
			dev = !slices.Contains(p.Groups, "main") && !slices.Contains(p.Groups, "default")
		}
		if at, twice := listed[node]; twice {
			dependencies[at].Dev = dependencies[at].Dev && dev
			continue
		}
		listed[node] = len(dependencies)
		via := namesOn(all.to(node))
		if via != nil && project.Tool != UV {
			via = slices.Insert(via, 0, project.Name)
		}
		dependencies = append(dependencies, manifest.Dependency{Name: p.Name, Version: p.Version, File: project.File, Line: p.Line, Via: via, Dev: dev})
	}
	return dependencies
}

// ways returns those to what the project uses, and those to all, with what its developers use.
// A node is "name version", or a bare name, which leads to all its versions.
func (l Lock) ways(own Pyproject) (used, all ways) {
	g := graph{}
	var members, starts, devStarts []string
	for _, p := range l.Packages {
		node := p.Name + " " + p.Version
		g[p.Name], g[node] = append(g[p.Name], node), append(g[node], nodesOf(p.Needs)...)
		if p.Member {
			members = append(members, node)
		}
	}
	for _, entry := range own.Entries {
		if entry.Group == "" && !entry.OnlyLimits {
			starts = append(starts, entry.Name)
		} else if !entry.OnlyLimits {
			devStarts = append(devStarts, entry.Name)
		}
	}
	if members != nil {
		starts, devStarts = members, members
	}
	used, all = ways{}, ways{}
	used.reach(g, starts)
	for _, p := range l.Packages {
		node := p.Name + " " + p.Version
		g[node] = append(g[node], nodesOf(p.DevNeeds)...)
	}
	all.reach(g, devStarts)
	maps.Copy(all, used)
	return used, all
}

func nodesOf(edges []Edge) []string {
	nodes := make([]string, len(edges))
	for i, edge := range edges {
		nodes[i] = strings.TrimSpace(edge.Name + " " + edge.Version)
	}
	return nodes
}

func namesOn(way []string) (names []string) {
	for _, node := range way {
		if name, _, isPackage := strings.Cut(node, " "); isPackage {
			names = append(names, name)
		}
	}
	return names
}
