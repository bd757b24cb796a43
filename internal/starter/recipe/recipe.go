// Package recipe writes the shell lines that build a C or C++ project for fuzzing.
//
// Which libraries a build makes, and where, is only known by running it. So
// every recipe lets the project's own build compile what it can, puts all the
// objects in one archive, and leaves it to the linker to take what a harness needs.
package recipe

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

// Recipe is the settings of one project.
type Recipe struct {
	// Build is fuzz.build up to the lines that name the harnesses.
	Build []string
	Test  []string
	// Online is a file that shows that Test needs the network.
	Online string
	// certain is text that names the source files that are sure to be compiled, or is empty if all are.
	certain string
}

// steps is what differs between build systems.
type steps struct {
	build, test []string
	// objects is the directory that the build leaves them in; empty if it makes none.
	objects string
	// flags are those of the project that a harness needs too.
	flags []string
	// described is the text of the build files.
	described string
	// compiled names what the build is sure to make, where that is less than described does.
	compiled string
}

const (
	buildDir = `"$WORK/build"`
	archive  = `"$WORK/project.a"`
	jobs     = `-j"$(nproc)"`
	// keepGoing follows a build whose programs and manuals a harness can do without.
	keepGoing = ` || echo "Some targets failed; linking with the rest." >&2`
	// LinkFunction opens the shell function that each harness's line calls.
	LinkFunction = "harness() {"
)

// Write returns the recipe for a build system and the harnesses that exist.
func Write(index *cdecl.Index, build Build, harnesses []Harness) Recipe {
	project := index.Project
	var s steps
	switch build.System {
	case CMake:
		s = cmake(project, build)
	case Meson:
		s = meson(project, build)
	case Autotools:
		s = autotools(project, build)
	case Make:
		s = plainMake(project, build)
	case None:
	}
	code := survey(index, harnesses, s.objects == "")
	lines := []string{"# Warnings are off, so that -Werror cannot stop the build.", `export CFLAGS="$CFLAGS -w" CXXFLAGS="$CXXFLAGS -w" CXX="$CXX -std=` + cxxStandard(s.described) + `"`}
	if len(s.build) > 0 {
		lines = slices.Concat(lines, []string{""}, s.build)
	}
	lines = slices.Concat(lines, []string{""}, compileLines(code, s), []string{""}, linkLines(project, code, s))
	recipe := Recipe{Build: lines, Test: s.test}
	if s.objects != "" {
		recipe.certain = " " + cmp.Or(s.compiled, unconditional(s.described))
	}
	if len(s.test) > 0 {
		recipe.Online = onlineTest(project)
	}
	return recipe
}

var laterStandard = regexp.MustCompile(`(?:\+\+|cxx_std_|CXX_STANDARD\s+)(2[0-9abc])\b`)

// cxxStandard defaults to what GCC does, which most projects are built with.
func cxxStandard(described string) string {
	switch match := laterStandard.FindStringSubmatch(described); {
	case match == nil:
		return "gnu++17"
	case match[1] == "20" || match[1] == "2a":
		return "gnu++20"
	}
	return "gnu++2b"
}

func compileLines(code surveyed, s steps) []string {
	lines := wrap("flags=(", unique(slices.Concat(code.includeFlags, s.flags)), ")")
	if s.objects == buildDir {
		lines = append(lines, `while IFS= read -r dir; do flags=("-I$dir" "${flags[@]}"); done < <( # generated headers`,
			`  find `+buildDir+` -name CMakeFiles -prune -o -name '*.h*' -printf '%h\n%h/..\n' | sort -u)`)
	}
	lines = append(lines,
		"compile() { # SOURCE FLAG...",
		`  if [[ $1 == *.c ]]; then $CC $CFLAGS "${flags[@]}" -c "$@"; else $CXX $CXXFLAGS "${flags[@]}" -c "$@"; fi`,
		"}")
	if len(code.sources) > 0 {
		lines = append(lines, wrap("for source in ", code.sources, "; do")...)
		lines = append(lines, `  compile "$source" -o "$(mktemp "$WORK/XXXXXX.o")" || echo "Leaving out $source." >&2`, "done")
	}
	return lines
}

var testDir = regexp.MustCompile(`^(tests?|testsuite|examples?)$`)

func linkLines(project *source.Project, code surveyed, s steps) []string {
	places, pruned := `"$WORK"`, ""
	if s.objects == "." {
		places = `"$SRC" "$WORK"`
	}
	var testDirs []string
	for _, name := range project.Own(func(name string) bool { return source.IsC(name) || source.IsCXX(name) }) {
		testDirs = append(testDirs, slices.DeleteFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return !testDir.MatchString(dir) })...)
	}
	for _, dir := range unique(testDirs) {
		pruned += " -name " + dir + " -prune -o"
	}
	lines := []string{
		"# Gather the libraries and objects. The linker takes what a harness needs.",
		"ar qcT " + archive,
		"for suffix in a o; do",
		fmt.Sprintf(`  find %s -mindepth 1%s -type f -size +0 -name "*.$suffix" ! -samefile %[3]s -exec ar qcT %[3]s {} +`, places, pruned, archive),
		"done",
		"ranlib " + archive,
	}
	libraries := ""
	if names := unique(slices.Concat(code.libraries, linkedLibraries(s.described, project))); len(names) > 0 {
		libraries = ` "${libraries[@]}"`
		lines = append(lines, "libraries=()", "for name in "+strings.Join(names, " ")+"; do # those that are installed",
			`  if [[ -f $($CC -print-file-name="lib$name.so") ]]; then libraries+=("-l$name"); fi`, "done")
	}
	return append(lines, "", "# With muldefs, libFuzzer's main() wins over a program's own.",
		LinkFunction+" # NAME SOURCE FLAG...",
		`  compile "${@:2}" -o "$WORK/$1.o" &&`,
		`    $CXX $CXXFLAGS $LIB_FUZZING_ENGINE "$WORK/$1.o" `+archive+libraries+` -Wl,-z,muldefs -o "$OUT/$1"`,
		"}")
}

var networkName = regexp.MustCompile(`(?i)(^|[^a-z])(live|online|internet)([^a-z]|$)`)

func onlineTest(project *source.Project) string {
	for _, name := range project.Own(func(name string) bool { return source.IsC(name) || source.IsCXX(name) }) {
		if project.Role(name) == source.Side && strings.Contains(name, "test") && networkName.MatchString(path.Base(name)) {
			return name
		}
	}
	return ""
}

// word quotes a path so that neither the shell nor a program reads anything into it.
func word(name string) string {
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "@") {
		name = "./" + name
	}
	return text.ShellWord(name)
}

func unique(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		defer func() { seen[item] = true }()
		return seen[item]
	})
}

const lineWidth = 100

// wrap joins words between a prefix and a suffix, on continued lines.
func wrap(prefix string, words []string, suffix string) []string {
	lines := []string{prefix}
	for i, next := range words {
		switch last := &lines[len(lines)-1]; {
		case i == 0:
			*last += next
		case len(*last)+len(next) < lineWidth:
			*last += " " + next
		default:
			*last += ` \`
			lines = append(lines, "  "+next)
		}
	}
	lines[len(lines)-1] += suffix
	return lines
}
