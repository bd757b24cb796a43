package recipe

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

var (
	makeFile      = text.Pattern(`(?i)(^|/)(GNU)?makefile(\.in|\.inc)?$|\.mk$`)
	runsProgram   = text.Pattern(`(?m)(^|&&|;)[@\s-]*((\$[({]\w+[)}]|\w+=\S*|valgrind|time)\s+)*(\./|\$[<@^])`)
	namedCompiler = text.Pattern(`(?m)(^\t[@\s-]*|(&&|;)\s*)(gcc|cc|clang|g\+\+|c\+\+|clang\+\+)\s|CC=\$|override\s+(CC|CXX)\b`)
	compilerName  = text.Pattern(`(?m)^\s*(\w+)\s*[:?]*=\s*(gcc|cc|clang|g\+\+|c\+\+|clang\+\+)(-\d+)?(\s.*)?$`)
	removal       = text.Pattern(`(\brm|RM[)}]) .*(\.o|OBJ|\$\^)`)
	versioned     = text.Pattern(`/|\w-\d`)
	compilerFlag  = text.Pattern(`^-[DI][\w./=-]+$`)
)

const (
	removeObjects = `find . -type f \( -name '*.[oa]' -o -name '*.l[oa]' \) -delete # made without the sanitizers`
	// chores are goals that are not for building.
	chores source.Vocabulary = "help usage clean install uninstall run format lint dist docs doc"
)

// wrappers put the flags last, and catch a compiler that a recipe calls by name.
var wrappers = []string{
	"# The makefile chooses its own compiler or flags, so wrappers take the compilers' names.",
	`mkdir "$WORK/bin"`,
	`wrap() { printf '#!/bin/bash\nPATH=%q exec %s "$@" %s\n' "$PATH" "$2" "$3" > "$WORK/bin/$1"; chmod +x "$WORK/bin/$1"; }`,
	`for name in cc gcc clang; do wrap $name "$CC" "$CFLAGS"; done`,
	`for name in c++ g++ clang++; do wrap $name "$CXX $CXXFLAGS" "${CXXFLAGS% -std=*}"; done`,
}

func makeIn(dir string) string {
	if dir == "." {
		return "make"
	}
	return "make -C " + word(dir)
}

func plainMake(project *source.Project, build Build) steps {
	dir, command := build.dir(), makeIn(build.dir())
	s := steps{described: describe(project, makeFile().MatchString)}
	var prepare []string
	if configure := project.Find(dir, "configure"); configure != "" {
		prepare = append(resave(project, func(name string) bool { return name == configure }), inDir(dir, script(project, configure)))
		build.File = cmp.Or(project.Find(dir, "Makefile.in"), build.File)
	} else if !slices.Contains(makefiles, path.Base(build.File)) {
		command += " -f " + word(path.Base(build.File))
	}
	m := readMakefile(project, build.File)
	s.flags = m.flags(dir)
	if i := slices.IndexFunc([]string{"check", "test", "tests"}, m.has); i >= 0 {
		s.test = slices.Concat(prepare, []string{command + " " + []string{"check", "test", "tests"}[i]})
	}
	goals := m.goals()
	if len(goals) == 0 {
		// Nothing builds the code without also running it, so it is compiled directly.
		s.build = prepare
		if generated := m.generatedHeaders(project, dir); len(generated) > 0 {
			s.build = append(s.build, command+" "+text.ShellCommand(generated))
		}
		return s
	}
	// A build that tidies up after itself may leave nothing to link.
	if reached := m.reach(goals...); slices.ContainsFunc(reached, func(target string) bool { return removal().MatchString(m.recipes[target]) }) {
		s.compiled = "nothing"
	} else {
		s.compiled = strings.Join(reached, " ")
	}
	s.objects, s.build = ".", slices.Concat(prepare, []string{removeObjects}, compilingMake(command, goals, m, s.described))
	return s
}

func compilingMake(command string, goals []string, m *makefile, described string) []string {
	keepObjects := ""
	lines := []string{"# The flags go with the compiler, since the makefile may set CFLAGS."}
	if !slices.ContainsFunc(m.reach(goals...), func(target string) bool {
		return strings.Contains(target, ".o") || strings.Contains(m.recipes[target], "MAKE") || strings.Contains(m.recipes[target], " -c ")
	}) {
		keepObjects, command = " -save-temps=obj", command+" -B"
		lines = append(lines, "# It compiles and links in one step, and -save-temps keeps the objects.")
	}
	useWrappers := namedCompiler().MatchString(described) || slices.ContainsFunc(compilerName().FindAllStringSubmatch(described, -1), func(match []string) bool {
		return match[1] != "CC" && match[1] != "CXX" && match[1] != "LD" || strings.TrimSpace(match[4]) != ""
	})
	compilers := ` CC="$CC $CFLAGS` + keepObjects + `" CXX="$CXX $CXXFLAGS` + keepObjects + `"`
	if useWrappers {
		lines = slices.Concat(wrappers, lines[1:])
		for i := range lines {
			lines[i] = strings.Replace(lines[i], `"$@"`, `"$@"`+keepObjects, 1)
		}
		command, compilers = `PATH="$WORK/bin:$PATH" CC=cc CXX=c++ `+command, ""
		if versioned().MatchString(m.variables["CC"] + m.variables["CXX"]) {
			compilers = " CC=cc CXX=c++"
		}
	}
	return append(lines, command+" -k"+compilers+" "+text.ShellCommand(goals)+keepGoing)
}

// goals returns targets that build the code, and run none of it.
func (m *makefile) goals() []string {
	onlyBuilds := func(goal string) bool {
		return m.has(goal) && !strings.ContainsAny(goal, "$()=") && !strings.HasPrefix(goal, "-") && !chores.In(goal) && !testWords.In(goal) && goal != "check" &&
			!slices.ContainsFunc(m.reach(goal), func(target string) bool {
				return (testWords.In(target) || source.Vocabulary("check run").In(target)) && runsProgram().MatchString(m.recipes[target])
			})
	}
	candidates := slices.Concat([]string{m.variables[".DEFAULT_GOAL"]}, m.targets[:min(len(m.targets), 1)], []string{"all", "static", "lib", "libs", "library", "shared", "build"})
	var goals []string
	if i := slices.IndexFunc(candidates, onlyBuilds); i >= 0 {
		goals = []string{candidates[i]}
	}
	reached := m.reach(goals...)
	for _, target := range m.targets {
		if (path.Ext(target) == ".a" || path.Ext(target) == ".so" && len(goals) == 0) && !slices.Contains(reached, target) && onlyBuilds(target) {
			goals = append(goals, target)
		}
	}
	return goals
}

// flags returns the macros and include directories that are written out in full.
func (m *makefile) flags(dir string) []string {
	var flags []string
	for flag := range strings.FieldsSeq(m.expand("$(CPPFLAGS) $(CFLAGS) $(CXXFLAGS) $(INCLUDES) $(DEFINES)")) {
		if included, isDir := strings.CutPrefix(flag, "-I"); isDir && !path.IsAbs(included) {
			flag = "-I" + path.Join(dir, included)
		}
		if compilerFlag().MatchString(flag) {
			flags = append(flags, flag)
		}
	}
	return flags
}

func (m *makefile) generatedHeaders(project *source.Project, dir string) []string {
	return slices.DeleteFunc(slices.Clone(m.targets), func(target string) bool {
		return !source.IsHeader(target) || strings.ContainsAny(target, "$=") || strings.HasPrefix(target, "-") || m.recipes[target] == "" || project.Has(path.Join(dir, target))
	})
}
