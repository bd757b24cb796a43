package recipe

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

// surveyed is what the code's own #include lines say about building it.
type surveyed struct {
	includeFlags []string
	// sources are shell words for the files that the recipe compiles itself.
	sources   []string
	libraries []string
}

// librariesByHeader is for the system libraries that parsers commonly use.
var librariesByHeader = map[string]string{
	"zlib.h": "z", "bzlib.h": "bz2", "lzma.h": "lzma", "zstd.h": "zstd", "lz4.h": "lz4", "png.h": "png", "jpeglib.h": "jpeg",
	"openssl": "ssl crypto", "expat.h": "expat", "libxml": "xml2", "yaml.h": "yaml", "sqlite3.h": "sqlite3", "pcre2.h": "pcre2-8",
	"curl": "curl", "gmp.h": "gmp", "uuid": "uuid", "readline": "readline", "ncurses.h": "ncurses", "curses.h": "ncurses", "bsd": "bsd",
}

func survey(index *cdecl.Index, harnesses []Harness, compileAll bool) surveyed {
	var product, entries []*cdecl.File
	for _, file := range index.Files {
		if index.Project.Role(file.Path) == source.Product {
			product = append(product, file)
		}
	}
	for _, harness := range harnesses {
		entries = append(entries, index.File(harness.Source))
	}
	sources := companions(index, entries, source.Side)
	if compileAll {
		sources = slices.Concat(product, companions(index, product, source.Vendored), sources)
	}
	var found surveyed
	included := map[string]bool{}
	for _, file := range index.Reach(slices.Concat(product, entries, sources)...) {
		if source.IsHeader(file.Path) && index.Project.Role(file.Path) == source.Product && !index.Project.Has(file.Path) {
			found.includeFlags = append(found.includeFlags, path.Dir(file.Path))
		}
		for _, include := range file.Includes {
			name, dir := index.Resolve(file, include)
			top, _, _ := strings.Cut(include.Path, "/")
			if included[name] = included[name] || !file.Defines(cdecl.EntryPoint); dir != "" {
				found.includeFlags = append(found.includeFlags, dir)
			} else if name == "" {
				found.libraries = append(found.libraries, strings.Fields(librariesByHeader[top])...)
			}
		}
	}
	found.includeFlags = unique(found.includeFlags)
	for i, dir := range found.includeFlags {
		found.includeFlags[i] = includeFlag(index, dir)
	}
	var names []string
	for _, file := range sources {
		if !source.IsHeader(file.Path) && !included[file.Path] && !slices.Contains(entries, file) {
			names = append(names, file.Path)
		}
	}
	found.sources = patterns(index.Project, unique(names))
	return found
}

// includeFlag keeps a project's own string.h or time.h from hiding the system's.
func includeFlag(index *cdecl.Index, dir string) string {
	if slices.ContainsFunc(index.Project.Paths(), func(name string) bool { return path.Dir(name) == dir && cdecl.IsSystemHeader(path.Base(name)) }) {
		return text.ShellWord("-iquote./" + dir)
	}
	if strings.ContainsAny(dir[:1], "-=$") { // each has a meaning after -I
		dir = "./" + dir
	}
	return text.ShellWord("-I" + dir)
}

// companions returns the source files of a role that go with the headers that files include.
func companions(index *cdecl.Index, files []*cdecl.File, role source.Role) []*cdecl.File {
	var found []*cdecl.File
	for before := -1; before != len(found); {
		before = len(found)
		for _, header := range index.Reach(slices.Concat(files, found)...) {
			if !source.IsHeader(header.Path) || index.Project.Role(header.Path) != role {
				continue
			}
			for _, extension := range []string{".c", ".cc", ".cpp", ".cxx"} {
				file := index.File(strings.TrimSuffix(header.Path, path.Ext(header.Path)) + extension)
				if file != nil && !slices.Contains(found, file) && !file.Defines(cdecl.EntryPoint) {
					found = append(found, file)
				}
			}
		}
	}
	return found
}

// patterns names files by a wildcard where all of a directory's are meant, so that new ones count too.
func patterns(project *source.Project, names []string) []string {
	pattern := func(name string) string { return word(path.Dir(name)) + "/*" + path.Ext(name) }
	left := map[string]int{}
	for _, name := range project.Paths() {
		left[pattern(name)]++
	}
	for _, name := range names {
		left[pattern(name)]--
	}
	words := make([]string, len(names))
	for i, name := range names {
		if words[i] = word(name); left[pattern(name)] == 0 && !strings.HasPrefix(path.Base(name), ".") {
			words[i] = pattern(name)
		}
	}
	return unique(words)
}

var linkerLine = text.Pattern(`(?im)^.*(lib|ld|link|cc|cxx|lflags).*$`)
var linkerFlag = text.Pattern(`[\s="']-l([a-z][\w+-]*)`)

// linkedLibraries returns the libraries that build files name, other than those that every harness gets.
func linkedLibraries(described string, project *source.Project) []string {
	var names []string
	for _, match := range linkerFlag().FindAllStringSubmatch(strings.Join(linkerLine().FindAllString(described, -1), "\n"), -1) {
		isOwn := slices.ContainsFunc(project.Paths(), func(name string) bool { return path.Base(name) == match[1]+".h" })
		if !isOwn && !source.Vocabulary("m c pthread rt dl resolv stdc++ c++ gcc gcov asan ubsan tsan t e a l s n ws2_32 socket nsl").Has(match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}
