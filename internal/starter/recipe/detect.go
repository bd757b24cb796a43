package recipe

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

// System is a way of building C and C++.
type System string

// The build systems.
const (
	CMake     System = "cmake"
	Meson     System = "meson"
	Autotools System = "autotools"
	Make      System = "make"
	// None compiles every source file as it is.
	None System = "none"
)

// Build is a build system and the file that starts it.
type Build struct {
	System System
	File   string
}

func (b Build) dir() string { return path.Dir(b.File) }

var (
	makefiles = []string{"GNUmakefile", "makefile", "Makefile"}
	// entries come in order of preference: the first need no generated files, and build outside the source.
	entries = []struct {
		system System
		names  []string
		marker func() *regexp.Regexp
	}{
		{CMake, []string{"CMakeLists.txt"}, text.Pattern(`(?im)^\s*(project|add_library|add_executable|add_subdirectory)\s*\(`)},
		{Meson, []string{"meson.build"}, text.Pattern(`(?m)^\s*project\s*\(`)},
		{Autotools, []string{"configure.ac", "configure.in", "configure"}, text.Pattern(`AC_INIT|GNU Autoconf`)},
		{Make, append(slices.Clone(makefiles), "Makefile.in"), text.Pattern(`:|include`)},
	}
	// otherBuild is the name of a directory with a build for the whole project.
	otherBuild = text.Pattern(`(?i)^((build|contrib)/)?(cmake|meson|build)$`)
)

// Detect returns the builds that a project offers, the best first. The last is None.
func Detect(project *source.Project) []Build {
	var builds []Build
	for _, dir := range buildDirs(project) {
		for _, entry := range entries {
			file := project.Find(dir, entry.names...)
			isTemplate := path.Base(file) == "Makefile.in" && project.Find(dir, "configure") == ""
			if !isTemplate && entry.marker().MatchString(project.Text(file)) && !slices.ContainsFunc(builds, func(b Build) bool { return b.System == entry.system }) {
				builds = append(builds, Build{entry.system, file})
			}
		}
	}
	return append(builds, Build{System: None})
}

// buildDirs returns the root, a directory that holds all the code, and those that hold only a build.
func buildDirs(project *source.Project) []string {
	dirs := []string{"."}
	var tops []string
	for _, name := range project.Paths() {
		if top, _, _ := strings.Cut(name, "/"); project.Role(name) == source.Product && (source.IsC(name) || source.IsCXX(name)) {
			tops = append(tops, top)
		}
		if otherBuild().MatchString(path.Dir(name)) {
			dirs = append(dirs, path.Dir(name))
		}
	}
	if tops = unique(tops); len(tops) == 1 {
		dirs = slices.Insert(dirs, 1, tops[0])
	}
	return unique(dirs)
}

// describe returns the text of the build files that match, without their comments.
func describe(project *source.Project, match func(name string) bool) string {
	var all strings.Builder
	for _, name := range project.Own(match) {
		all.WriteString(withoutComments(project.Text(name)) + "\n")
	}
	return all.String()
}

var comment = text.Pattern(`(?m)(^|[ \t])#.*$`)

func withoutComments(script string) string { return comment().ReplaceAllString(script, "") }

var blockEdge = text.Pattern(`(?i)^(end)?(if|function|macro)\b`)

// unconditional returns the lines of a CMake, Meson or Automake file that are outside every `if`.
func unconditional(script string) string {
	var kept strings.Builder
	depth := 0
	for line := range strings.Lines(script) {
		line = strings.TrimLeft(line, " \t")
		switch edge := blockEdge().FindStringSubmatch(line); {
		case edge == nil && depth == 0:
			kept.WriteString(line)
		case edge != nil && edge[1] == "":
			depth++
		case edge != nil:
			depth = max(depth-1, 0)
		}
	}
	return kept.String()
}

// respell gives build files the one spelling that their tool looks for on Linux.
func respell(project *source.Project, base string) []string {
	var lines []string
	for _, name := range project.Own(func(name string) bool { return strings.EqualFold(path.Base(name), base) }) {
		if proper := path.Join(path.Dir(name), base); !project.Has(proper) {
			lines = append(lines, "cp "+word(name)+" "+word(proper))
		}
	}
	return lines
}

// resave strips carriage returns and byte-order marks, for tools that trip over them.
func resave(project *source.Project, match func(name string) bool) []string {
	var names []string
	for _, name := range project.Own(match) {
		if data, err := project.Bytes(name); err == nil && (strings.HasPrefix(string(data), text.BOM) || strings.Contains(string(data), "\r\n")) {
			names = append(names, word(name))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{`sed -i 's/\r$//; 1s/^\xef\xbb\xbf//' ` + strings.Join(names, " ")}
}

// inDir runs a command in a directory of the project.
func inDir(dir, command string) string {
	if dir == "." {
		return command
	}
	return "(cd " + word(dir) + " && " + command + ")"
}

const (
	testWords source.Vocabulary = "test tests testing unittests"
	// extras are the parts of a build that a harness does not need, and that often need more tools.
	extras source.Vocabulary = "test tests testing unittests example examples sample samples doc docs documentation manpages benchmark benchmarks bench fuzz fuzzer fuzzers fuzzing werror"
	// negations turn the sense of an option around.
	negations source.Vocabulary = "without no disable skip"
	// frills mark an option that does something to the tests other than turn them on.
	frills source.Vocabulary = "valgrind coverage memcheck fuzz fuzzing live online network container install long slow perf cuda"
)

func isTestOption(name string) bool {
	return testWords.In(name) && !frills.In(name) && !negations.In(name)
}
