package contents

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
)

// A layer touches a path in one of three ways, told apart by what follows the path.
const (
	// replaced hides the path and all below it: a file, a link or a whiteout is there.
	replaced = ""
	// madeDirectory hides a file at the path.
	madeDirectory = "/"
	// emptied hides all below the path.
	emptied = "/."
)

// placed is a file of the finished image.
type placed struct {
	file
	layer int
	// since is, for each package, the layer that brought it.
	since []int
}

type fileSystem map[string]placed

func (v inventory) hides(name string) bool {
	if v.Touched.has(name+replaced) || v.Touched.has(name+madeDirectory) {
		return true
	}
	for name != "" {
		name = name[:max(strings.LastIndexByte(name, '/'), 0)]
		if v.Touched.has(name+replaced) || v.Touched.has(name+emptied) {
			return true
		}
	}
	return false
}

// stack lays the layers over one another.
func stack(layers []inventory) fileSystem {
	files := fileSystem{}
	for number, layer := range layers {
		added := fileSystem{}
		for name, f := range layer.Files {
			added[name] = files[name].replaceWith(f, number)
		}
		maps.DeleteFunc(files, func(name string, _ placed) bool { return layer.hides(name) })
		maps.Copy(files, added)
	}
	return files
}

// replaceWith keeps the layers of the packages that did not change, as when a database is written again.
func (old placed) replaceWith(f file, layer int) placed {
	before := map[entry]int{}
	if old.Program == nil || f.Program != nil && *old.Program == *f.Program {
		for i, e := range old.Packages {
			before[e] = old.since[i]
		}
	}
	since := make([]int, len(f.Packages))
	for i, e := range f.Packages {
		if first, stays := before[e]; stays {
			since[i] = first
		} else {
			since[i] = layer
		}
	}
	return placed{f, layer, since}
}

func (files fileSystem) contents() Contents {
	found, owners := Contents{OS: files.distribution()}, files.owners()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f := files[name]
		if f.Problem != "" {
			found.Problems = append(found.Problems, Problem{name, f.Problem, f.Kind})
		}
		for i, e := range f.Packages {
			p := finding.Package{
				Ecosystem: e.Ecosystem, Name: e.Name, Version: e.Version, Source: e.Source, SourceVersion: e.SourceVersion,
				Path: name, Image: &finding.InImage{Kind: f.Kind, File: name, LayerIndex: f.since[i]},
			}
			if f.Program != nil {
				p.Image.Program, p.Image.ProgramVersion, p.Image.ProgramPath = f.Program.Module, f.Program.Version, f.Program.Path
			}
			if !f.Kind.IsOS() {
				// What a later layer put in the place of a distribution's file is not the distribution's.
				listedIn, isListed := owners[hashOf(unmerged(name))]
				p.Distributed = isListed && f.since[i] <= listedIn
			} else if installs(found.OS, f.Kind) {
				p.Ecosystem = found.OS
			}
			found.Packages = append(found.Packages, Package{p, e.Guessed})
		}
	}
	return found
}

// owners gives, for the files that hold a language's packages, the layer in which a distribution last listed them.
func (files fileSystem) owners() map[uint64]int {
	wanted, owners := map[uint64]bool{}, map[uint64]int{}
	for name, f := range files {
		if !f.Kind.IsOS() && len(f.Packages) > 0 {
			wanted[hashOf(unmerged(name))] = true
		}
	}
	for _, f := range files {
		for _, hash := range f.Owns {
			if wanted[hash] {
				owners[hash] = max(owners[hash], f.layer)
			}
		}
	}
	return owners
}

func (files fileSystem) distribution() string {
	const maxLinks = 8
	for _, name := range []string{"etc/os-release", "usr/lib/os-release"} {
		for links := 0; files[name].Link != "" && links < maxLinks; links++ {
			if target := files[name].Link; path.IsAbs(target) {
				name = fromRoot(target)
			} else {
				name = fromRoot(path.Dir(name) + "/" + target)
			}
		}
		for _, name := range []string{name, "usr/" + name} {
			if system := files[name].System; system != nil {
				return system.ecosystem()
			}
		}
	}
	return ""
}
