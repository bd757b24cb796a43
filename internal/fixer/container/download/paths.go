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

// suspect is an archive that may hold the file.
type suspect struct {
	*fetch
	score int
}

// What speaks for an archive. Being unpacked in the right place is not enough by itself to beat another lead.
const (
	unpackedThere = 1
	named         = 2
	sameVersion   = 2
	sameProject   = 4
)

func (t *tracer) archivesOf(in *dockerfile.Instruction, paths []string) []suspect {
	var suspects []suspect
	for _, f := range t.fetches {
		if f.in != in || f.isInstall() || isCompanion(f.file()) || path.Ext(f.file()) == ".sh" {
			continue
		}
		address, score := strings.ToLower(f.address), 0
		if _, project, _ := strings.Cut(strings.ToLower(t.binary.Program), "/"); strings.Contains(project, "/") && strings.Contains(address, strings.Join(strings.Split(project, "/")[:2], "/")+"/") {
			score += sameProject
		}
		names := []string{programName(t.binary.ProgramPath), programName(t.binary.Program)}
		for _, name := range paths {
			names = append(names, path.Base(name))
		}
		if slices.ContainsFunc(names, func(name string) bool { return hasWord(strings.ToLower(f.file()), strings.ToLower(name)) }) {
			score += named
		}
		if dir, unpacked := t.unpacks(f); unpacked && slices.ContainsFunc(paths, func(name string) bool { _, inside := below(dir, name); return inside || alike(dir, name) }) {
			if score += unpackedThere; len(occurrences(address, strings.TrimPrefix(t.binary.ProgramVersion, "v"))) > 0 {
				score += sameVersion
			}
		} else if !unpacked && !isArchive(f.file()) && score < sameProject+named {
			continue
		}
		if score > 0 {
			suspects = append(suspects, suspect{f, score})
		}
	}
	return suspects
}

// unpacks returns the directory or file into which the stage unpacks a fetch.
func (v *view) unpacks(f *fetch) (string, bool) {
	if unpack, _ := f.in.Flag("unpack"); unpack.String() == "true" {
		return dockerfile.Within(f.in.Dir, f.in.Args[len(f.in.Args)-1].String()), true
	}
	for _, in := range f.in.Stage.Instructions {
		for _, c := range v.commands[in] {
			if in.Line < f.in.Line || !slices.Contains([]string{"tar", "bsdtar", "unzip", "gunzip", "zcat", "gzip", "xz"}, c.Name()) {
				continue
			}
			piped := f.command != nil && c.Input != nil && (c.Input == f.command || c.Input.Input == f.command)
			if !piped && (f.output == "" || !slices.ContainsFunc(c.Words(), func(word string) bool { return alike(path.Base(word), path.Base(f.output)) })) {
				continue
			}
			options, _ := c.Options("-C -d -f --directory")
			dir, _ := dockerfile.Find(options, "-C", "--directory", "-d")
			if c.Output != "" && c.Output != "/dev/null" {
				return c.Output, true
			}
			return dockerfile.Within(c.Dir, dir.String()), true
		}
	}
	return "", false
}

// likeliest weighs the archives that came after an origin against it.
func likeliest(archives []suspect, origin Origin, sure bool) Origin {
	slices.SortStableFunc(archives, func(a, b suspect) int { return b.score - a.score })
	if len(archives) == 0 || sure && (origin.Way != Untraced || archives[0].score < named) || origin.Stage != archives[0].in.Stage && origin.Way != Untraced && archives[0].score < named {
		return origin
	}
	best := originOf(archives[0].fetch)
	for _, other := range archives[1:] {
		best.suspects = append(best.suspects, other.fetch)
	}
	return best
}

// hasWord reports whether s holds word with no letter on either side.
func hasWord(s, word string) bool {
	isLetter := func(i int) bool { return i >= 0 && i < len(s) && 'a' <= s[i] && s[i] <= 'z' }
	at := strings.Index(s, word)
	return len(word) > 1 && at >= 0 && !isLetter(at-1) && !isLetter(at+len(word))
}
