package pypi

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Set is what one `pip install` reads: a file that no other includes, with all that it does.
type Set struct {
	File      string
	Entries   []Entry
	Elsewhere []string
	Header    string
	// Complete says that it lists every package that it installs.
	Complete bool
	Dev      bool
}

func (r *reading) requirements(name string) Requirements {
	parsed, known := r.lists[name]
	if known {
		return parsed
	}
	if path.Base(name) == PyprojectFile {
		parsed.Entries = slices.DeleteFunc(slices.Clone(r.pyproject(name).Entries), func(e Entry) bool { return e.IsURL })
	} else if content, ok := r.text(name); ok {
		parsed = ParseRequirements(name, content)
	}
	if parsed.Problem != nil && !strings.EqualFold(path.Base(name), "requirements.txt") && !r.mentionsPin(name) {
		parsed = Requirements{} // prose, such as system-requirements.txt
	}
	r.report(parsed.Problem)
	var found []Include
	for _, include := range parsed.Includes {
		if target, inside := r.files.Resolve(include.File); inside && r.files.File(target) != nil {
			include.File = target
			found = append(found, include)
		} else {
			r.report(&manifest.Problem{File: name, Line: include.Line, Reason: fmt.Sprintf("it includes %s, which is no file of the repository; add that, or mend the path", include.File)})
		}
	}
	parsed.Includes = found
	r.lists[name] = parsed
	return parsed
}

func (r *reading) mentionsPin(name string) bool {
	content, _ := Text(r.files, name)
	return slices.ContainsFunc(strings.Split(content, "\n"), func(line string) bool { return strings.Contains(strings.Trim(line, "= "), "=") })
}

func isPinned(e Entry) bool { return e.Constraint.Pin() != "" }

// closure returns the files and all that they include, each once.
func (r *reading) closure(starts []Include) []Include {
	seen := map[Include]bool{}
	var all []Include
	for queue := slices.Clone(starts); len(queue) > 0; queue = queue[1:] {
		file := Include{File: queue[0].File, OnlyLimits: queue[0].OnlyLimits}
		if !seen[file] {
			seen[file], all = true, append(all, file)
			queue = append(queue, r.requirements(file.File).Includes...)
		}
	}
	return all
}

// inOrder follows links, and puts what ships before what developers use, and the usual name first.
func (r *reading) inOrder(dir string, names []string) (files []Include) {
	rank := func(name string) int {
		return slices.Index([]bool{strings.EqualFold(name, "requirements.txt"), !isDevName(name) && name != PyprojectFile, name == PyprojectFile, IsTestName(name), true}, true)
	}
	for _, name := range names {
		if target, inside := r.files.Resolve(name); inside && r.files.File(target) != nil {
			name = target
		}
		files = append(files, Include{File: name, OnlyLimits: hasWord(tree.Relative(dir, name), "constraints")})
	}
	slices.SortStableFunc(files, func(a, b Include) int { return rank(tree.Relative(dir, a.File)) - rank(tree.Relative(dir, b.File)) })
	return files
}

// Sets returns those of a pip project, the main one first.
func Sets(files tree.Tree, project manifest.Project) (sets []Set) {
	r := newReading(files)
	own := r.inOrder(project.Dir, slices.DeleteFunc(slices.Clone(project.Inputs), func(name string) bool {
		return name != project.File && path.Base(name) != PyprojectFile && (!isRequirements(name) || ownerOf(name) != project.Dir)
	}))
	included, covered := map[Include]bool{}, map[Include]bool{}
	for _, file := range r.closure(own) {
		for _, include := range r.requirements(file.File).Includes {
			included[Include{File: include.File, OnlyLimits: include.OnlyLimits}] = true
		}
	}
	for _, wanted := range []bool{false, true} { // the second round finds files that include each other
		for _, root := range own {
			if included[root] == wanted && !covered[root] {
				sets = append(sets, r.setOf(root, project.Dir, covered))
			}
		}
	}
	return slices.DeleteFunc(sets, func(set Set) bool { return len(set.Entries)+len(set.Elsewhere) == 0 })
}

func (r *reading) setOf(root Include, dir string, covered map[Include]bool) Set {
	set := Set{File: root.File, Header: r.requirements(root.File).Header, Dev: isDevName(tree.Relative(dir, root.File))}
	for _, file := range r.closure([]Include{root}) {
		parsed := r.requirements(file.File)
		covered[file] = true
		set.Elsewhere, set.Complete = append(set.Elsewhere, parsed.Elsewhere...), set.Complete || parsed.IsComplete()
		for _, entry := range parsed.Entries {
			entry.OnlyLimits = entry.OnlyLimits || file.OnlyLimits
			set.Entries = append(set.Entries, entry)
		}
	}
	return set
}

func (r *reading) readPip(dir string, names []string) (manifest.Project, bool) {
	files := r.closure(r.inOrder(dir, names))
	first := slices.IndexFunc(files, func(file Include) bool { return len(r.requirements(file.File).Entries) > 0 })
	if first < 0 {
		return manifest.Project{}, false
	}
	project := manifest.Project{Tool: Pip, Dir: dir, File: files[first].File}
	if ownerOf(project.File) != dir { // another project's file cannot name this one
		project.File = files[0].File
	}
	project.Name = cmp.Or(r.pyproject(path.Join(dir, PyprojectFile)).Name, defaultName(project))
	var sources []Include
	for _, file := range files {
		if source := strings.TrimSuffix(file.File, path.Ext(file.File)) + ".in"; r.files.File(source) != nil {
			sources = append(sources, Include{File: source})
		}
	}
	for _, file := range newReading(r.files).closure(sources) { // their faults hide no version
		project.Inputs = append(project.Inputs, file.File)
	}
	for _, file := range files {
		project.Inputs = append(project.Inputs, file.File)
	}
	project.Inputs = slices.Compact(slices.Sorted(slices.Values(project.Inputs)))
	project.Dependencies, project.Caveat = r.pins(project, files), r.caveat(files)
	return project, true
}

func (r *reading) pins(project manifest.Project, files []Include) (dependencies []manifest.Dependency) {
	listed := map[[2]string]int{}
	for _, file := range files {
		parsed := r.requirements(file.File)
		ways := waysIn(parsed.Entries)
		for _, entry := range parsed.Entries {
			key := [2]string{entry.Name, entry.Constraint.Pin()}
			dev := entry.IsDev() || isDevName(tree.Relative(project.Dir, file.File)) || hasWord(path.Base(project.Dir), "doc", "docs")
			if at, twice := listed[key]; twice {
				dependencies[at].Dev = dependencies[at].Dev && dev
			} else if key[1] != "" {
				listed[key] = len(dependencies)
				d := manifest.Dependency{Name: key[0], Version: key[1], File: entry.File, Line: entry.Line, Dev: dev}
				if way := ways.to(entry.Name); way != nil {
					d.Via = slices.Insert(way, 0, project.Name)
				}
				dependencies = append(dependencies, d)
			}
		}
	}
	return dependencies
}

// waysIn is empty without a compiler's notes, since `pip freeze` lists all packages alike.
func waysIn(entries []Entry) ways {
	g, found, listed := graph{}, ways{}, map[string]bool{}
	for _, entry := range entries {
		listed[entry.Name] = true
	}
	var unexplained []string
	for _, entry := range entries {
		for _, parent := range entry.Via {
			if !listed[parent] { // the project, by its name
				parent = ""
			}
			g[parent] = append(g[parent], entry.Name)
		}
		if entry.Via == nil {
			unexplained = append(unexplained, entry.Name)
		}
	}
	if len(g) > 0 {
		found.reach(g, append(unexplained, g[""]...))
	}
	return found
}

func (r *reading) caveat(files []Include) string {
	open, pinned := map[string]bool{}, map[string]bool{}
	var elsewhere, caveats []string
	complete := false
	for _, file := range files {
		parsed := r.requirements(file.File)
		complete, elsewhere = complete || parsed.IsComplete(), append(elsewhere, parsed.Elsewhere...)
		for _, entry := range parsed.Entries {
			pinned[entry.Name] = pinned[entry.Name] || isPinned(entry)
			open[entry.Name] = open[entry.Name] || !file.OnlyLimits && !entry.OnlyLimits
		}
	}
	maps.DeleteFunc(open, func(name string, required bool) bool { return !required || pinned[name] })
	if len(open) > 0 {
		caveats = append(caveats, "not pinned with ==, and so not checked: "+text.List(slices.Sorted(maps.Keys(open)), 3))
	}
	if !complete {
		caveats = append(caveats, "what the listed packages bring in is checked only if it is listed too")
	}
	// They are only counted, since a URL may hold a login.
	if n := len(slices.DeleteFunc(elsewhere, IsProjectItself)); n > 0 {
		caveats = append(caveats, "not from an index, and so not checked: "+text.Count(n, "requirement"))
	}
	return strings.Join(caveats, "; ")
}

// IsProjectItself recognises "." and ".[extra]".
func IsProjectItself(location string) bool {
	place, _, _ := strings.Cut(location, "[")
	return path.Clean(strings.TrimPrefix(place, "file:")) == "."
}
