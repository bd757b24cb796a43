package recipe

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

var (
	// cmakeOption also takes a project's own macros, such as foo_set(NAME ON CACHE BOOL "").
	cmakeOption     = text.Pattern(`(?im)^\s*(?:\w*option\s*\(\s*(\w+)\s+"(?:[^"\\]|\\.)*"\s*([^\s)]*)|\w*set\s*\(\s*([a-z]\w+)\s+(\S+)\s+CACHE\s+BOOL)`)
	cmakeDefinition = text.Pattern(`(?im)^(?:add_definitions|add_compile_definitions|target_compile_definitions\s*\(\s*\S+\s+(?:PUBLIC|INTERFACE))[\s(]([^()]*)\)`)
	plainDefinition = text.Pattern(`^(?:-D)?([A-Za-z_]\w*(?:=\w+)?)$`)
	cmakeTests      = text.Pattern(`(?i)\b(add_test|gtest_discover_tests|catch_discover_tests)\s*\(`)
	cmakeDownloads  = text.Pattern(`(?i)FetchContent_Declare|CPMAddPackage|ExternalProject_Add\s*\(\s*\w*(test|catch)`)
	undefinedRefuse = text.Pattern(`no-undefined|-z[, ]defs`)
)

func cmake(project *source.Project, build Build) steps {
	described := describe(project, func(name string) bool {
		return strings.EqualFold(path.Base(name), "CMakeLists.txt") || path.Ext(name) == ".cmake"
	})
	options, testOptions := cmakeOptions(described)
	options = slices.Concat([]string{"-DCMAKE_BUILD_TYPE=None", "-DBUILD_SHARED_LIBS=OFF", "-DBUILD_TESTING=OFF"}, options)
	if undefinedRefuse().MatchString(described) {
		// A shared library gets the sanitizers' symbols from the program that loads it.
		options = append(options, "-DCMAKE_{C,CXX}_STANDARD_LIBRARIES=-Wl,-z,undefs")
	}
	prepare := respell(project, "CMakeLists.txt")
	s := steps{objects: buildDir, described: described, flags: cmakeDefinitions(project.Text(build.File), described)}
	s.build = slices.Concat(prepare, wrap("cmake -S "+word(build.dir())+" -B "+buildDir+" ", unique(options), ""),
		[]string{"make -C " + buildDir + " -k " + jobs + keepGoing})
	if cmakeTests().MatchString(described) && !cmakeDownloads().MatchString(described) {
		s.test = slices.Concat(prepare, []string{strings.Join(slices.Concat([]string{"cmake -S", word(build.dir()), "-B _build"}, unique(testOptions)), " "),
			"cmake --build _build " + jobs, "cd _build && ctest --output-on-failure"})
	}
	return s
}

// cmakeOptions chooses a static library and nothing else, and for the tests, the tests.
func cmakeOptions(described string) (options, testOptions []string) {
	var shared, static []string
	for _, match := range cmakeOption().FindAllStringSubmatch(described, -1) {
		name, initial := match[1]+match[3], strings.ToLower(match[2]+match[4])
		isOff := initial == "" || source.Vocabulary("off false no 0").Has(initial)
		switch words := source.Words(name); {
		case negations.In(name):
			if extras.In(name) && isOff {
				options = append(options, "-D"+name+"=ON")
			}
		case extras.In(name) && !source.Vocabulary("lib library static shared").In(name):
			if !isOff {
				options = append(options, "-D"+name+"=OFF")
			} else if isTestOption(name) {
				testOptions = append(testOptions, "-D"+name+"=ON")
			}
		case source.Vocabulary("pic crt runtime link analysis analyzer and override").In(name):
		case slices.Contains(words, "shared") && !isOff:
			shared = append(shared, "-D"+name+"=OFF")
		case slices.Contains(words, "static"):
			static = append(static, "-D"+name+"=ON")
		}
	}
	// With only one of the two, turning it might leave no library, or ask for static programs.
	if len(shared) > 0 && len(static) > 0 {
		options = slices.Concat(options, static, shared)
	}
	return options, testOptions
}

// cmakeDefinitions returns the macros that are set under no condition, which may shape the library's types.
func cmakeDefinitions(top, described string) []string {
	var flags []string
	for _, match := range cmakeDefinition().FindAllStringSubmatch(unconditional(withoutComments(top)), -1) {
		for field := range strings.FieldsSeq(match[1]) {
			if definition := plainDefinition().FindStringSubmatch(field); definition != nil && !source.Vocabulary("PRIVATE PUBLIC INTERFACE").Has(field) {
				flags = append(flags, "-D"+definition[1])
			}
		}
	}
	if strings.Contains(described, "HAVE_CONFIG_H") {
		flags = append(flags, "-DHAVE_CONFIG_H")
	}
	return flags
}
