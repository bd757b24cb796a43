package download

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
)

const maxPaths = 64

// alike reports whether two paths, either of which may be a pattern, can name one file.
func alike(a, b string) bool {
	a, b = strings.ReplaceAll(a, dockerfile.Unknown, "*"), strings.ReplaceAll(b, dockerfile.Unknown, "*")
	forwards, _ := path.Match(a, b)
	backwards, _ := path.Match(b, a)
	return a == b || forwards || backwards
}

func matchesAny(paths []string, name string) bool {
	return slices.ContainsFunc(paths, func(p string) bool { return alike(p, name) })
}

// below returns the part of name that lies in dir, which may be a pattern.
func below(dir, name string) (string, bool) {
	for parent := path.Dir(name); ; parent = path.Dir(parent) {
		if alike(dir, parent) {
			return strings.TrimPrefix(name[len(parent):], "/"), true
		}
		if len(parent) <= 1 {
			return "", false
		}
	}
}

// sourcesOf returns where a file was before a copy: if a source names it, and if a source is a directory.
func sourcesOf(paths, sources []string, destination string) (files, inDirectories []string) {
	for _, name := range paths {
		rest, inside := below(destination, name)
		for _, source := range sources[:min(len(sources), maxPaths)] {
			switch first, _, _ := strings.Cut(rest, "/"); {
			case alike(destination, name):
				files = append(files, source)
			case inside && alike(path.Base(source), first) && !strings.Contains(source, "*") && first == rest:
				files = append(files, path.Join(path.Dir(source), rest))
			case inside && alike(path.Base(source), first):
				inDirectories = append(inDirectories, path.Join(path.Dir(source), rest), path.Join(source, rest))
			case inside:
				inDirectories = append(inDirectories, path.Join(source, rest))
			}
		}
	}
	return files[:min(len(files), maxPaths)], inDirectories[:min(len(inDirectories), maxPaths)]
}

// movedFrom adds where the file was before a mv, cp, install or ln.
func movedFrom(c *dockerfile.Command, paths []string) []string {
	options, operands := c.Options("-m -o -g -t --mode --owner --group --target-directory")
	var names []string
	for _, i := range operands {
		names = append(names, dockerfile.Within(c.Dir, c.Args[i].String()))
	}
	if dir, given := dockerfile.Find(options, "-t", "--target-directory"); given {
		names = append(names, dockerfile.Within(c.Dir, dir.String()))
	}
	if len(names) < 2 || len(paths) > maxPaths {
		return paths
	}
	files, inDirectories := sourcesOf(paths, names[:len(names)-1], names[len(names)-1])
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(paths, files, inDirectories))))
}
