// Package recipe writes the shell lines that build a C or C++ project for fuzzing.
//
// Which libraries a build makes, and where, is only known by running it. So
// every recipe lets the project's own build compile what it can, puts all the
// objects in one archive, and leaves it to the linker to take what a harness needs.
package recipe

import (
	"cmp"
	"path"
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
	lines := []string{
		"# clang puts these after the project's flags, so they win over -Werror, -g0, -O3 and -flto.",
		`export CCC_OVERRIDE_OPTIONS='# +-w +-g +-O1 +-fno-lto'`,
		`export CXXFLAGS="$CXXFLAGS -std=` + cxxStandard(s.described) + `"`,
	}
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

// statedStandard takes an older one from Meson alone, where CXXFLAGS would override the project's.
var statedStandard = text.Pattern(`(?:\+\+|cxx_std_|CXX_STANDARD\s+)(2[0-9abc])\b|cpp_std\W+\w+\+\+(98|03|11|14)`)

// cxxStandard defaults to what GCC does, which most projects are built with.
func cxxStandard(described string) string {
	switch match := statedStandard().FindStringSubmatch(described); {
	case match == nil:
		return "gnu++17"
	case match[2] != "":
		return "gnu++" + match[2]
	case match[1] == "20" || match[1] == "2a":
		return "gnu++20"
	}
	return "gnu++2b"
}

var networkName = text.Pattern(`(?i)(^|[^a-z])(live|online|internet)([^a-z]|$)`)

func onlineTest(project *source.Project) string {
	for _, name := range project.Own(func(name string) bool { return source.IsC(name) || source.IsCXX(name) }) {
		if project.Role(name) == source.Side && strings.Contains(name, "test") && networkName().MatchString(path.Base(name)) {
			return name
		}
	}
	return ""
}
