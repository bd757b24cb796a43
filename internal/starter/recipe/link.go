package recipe

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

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

var testDir = text.Pattern(`^(tests?|testsuite|examples?)$`)

func linkLines(project *source.Project, code surveyed, s steps) []string {
	places, pruned := `"$WORK"`, ""
	if s.objects == "." {
		places = `"$SRC" "$WORK"`
	}
	var testDirs []string
	for _, name := range project.Own(func(name string) bool { return source.IsC(name) || source.IsCXX(name) }) {
		testDirs = append(testDirs, slices.DeleteFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return !testDir().MatchString(dir) })...)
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
