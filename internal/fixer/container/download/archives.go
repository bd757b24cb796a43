package download

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
)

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
		if score := t.score(f, paths); score > 0 {
			suspects = append(suspects, suspect{f, score})
		}
	}
	return suspects
}

func (t *tracer) score(f *fetch, paths []string) (score int) {
	address := strings.ToLower(f.address)
	if parts := strings.Split(strings.ToLower(t.binary.Program), "/"); len(parts) > 2 && strings.Contains(address, "/"+parts[1]+"/"+parts[2]+"/") {
		score += sameProject
	}
	names := []string{programName(t.binary.ProgramPath), programName(t.binary.Program)}
	for _, name := range paths {
		names = append(names, path.Base(name))
	}
	if slices.ContainsFunc(names, func(name string) bool { return hasWord(strings.ToLower(f.file()), strings.ToLower(name)) }) {
		score += named
	}
	dir, unpacked := t.unpacks(f)
	if !unpacked && !isArchive(f.file()) && score < sameProject+named {
		return 0
	}
	// Everything lies somewhere below the root, so that says nothing.
	if unpacked && slices.ContainsFunc(paths, func(name string) bool {
		rest, inside := below(dir, name)
		return inside && (dir != "/" || !strings.Contains(rest, "/")) || alike(dir, name)
	}) {
		score += unpackedThere
	}
	if unpacked && len(occurrences(address, strings.TrimPrefix(t.binary.ProgramVersion, "v"))) > 0 {
		score += sameVersion
	}
	return score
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
	isLead := origin.Way != Untraced
	if len(archives) == 0 || sure && isLead || (sure || isLead) && archives[0].score < named {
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
