// Package clang builds C and C++ harnesses by the OSS-Fuzz convention, with
// libFuzzer, ASan and UBSan.
package clang

import (
	"context"
	"embed"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/fuzz/libfuzzer"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

//go:embed runtime
var runtime embed.FS

const (
	binDir = fuzz.ToolsDir + "/bin"
	// The checks of function and object types need every library to be built with them.
	flags        = "-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize=function,vptr -fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"
	measureFlags = "-fprofile-instr-generate -fcoverage-mapping"
	// leftOutMark begins a line by which a build names a harness that it had to go without.
	leftOutMark = "caulk: not built: "
)

// Language is C and C++.
type Language struct{ libfuzzer.Engine }

// Name implements fuzz.Language.
func (Language) Name() string { return "c" }

// VersionCommand implements fuzz.Language.
func (Language) VersionCommand() string { return binDir + "/clang --version" }

// Packages implements fuzz.Language.
func (Language) Packages() []string {
	return []string{"clang", "llvm", "libclang-rt-dev", "binutils", "make", "bash", "git"}
}

// Detect implements fuzz.Language.
func (Language) Detect(t fuzz.Target) bool {
	return len(t.Settings.Fuzz.Build) > 0 || scriptOf(t) != "" || slices.ContainsFunc(t.Added, func(a fuzz.Addition) bool { return isSource(a.File) })
}

var (
	scriptName  = text.Pattern(`(?i)(^|/)(build|[^/]*fuzz[^/]*)\.sh$`)
	otherEngine = text.Pattern(`go-fuzz|_go_fuzzer|cargo\s+(\+\S+\s+)?fuzz`)
	usesOut     = text.Pattern(`\$\{?OUT\b`)
)

// scriptOf returns the OSS-Fuzz build script that lies nearest the top, or "".
func scriptOf(t fuzz.Target) string {
	scripts := t.Paths(func(name string) bool {
		if !scriptName().MatchString(name) || isVendored(name) {
			return false
		}
		script := t.Text(name)
		return usesOut().MatchString(script) && (strings.Contains(script, "FUZZING_ENGINE") || strings.Contains(script, "-fsanitize=") || strings.Contains(script, "CFLAGS")) && !otherEngine().MatchString(script)
	})
	if len(scripts) == 0 {
		return ""
	}
	return slices.MinFunc(scripts, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
}

var vendored = text.Pattern(`(?i)(^|/)(vendor|third[_-]?party|node_modules|subprojects)/`)

func isVendored(name string) bool { return vendored().MatchString(name) }

// Open implements fuzz.Language.
func (Language) Open(ctx context.Context, w fuzz.Workshop, t fuzz.Target, _ io.Writer) (*fuzz.Box, error) {
	return w.Open(ctx, t, false)
}

var testGoal = text.Pattern(`(?m)^(check|test)\s*:[^=]`)

// Tests knows only of a Makefile's goal.
func (Language) Tests(t fuzz.Target, _ fuzz.Harness) (dir, line string) {
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if match := testGoal().FindStringSubmatch(t.Text(path.Join(t.Scope, name))); match != nil {
			return t.Scope, "make " + match[1]
		}
	}
	return "", ""
}

// Prepare builds caulk's runtime in a sandbox, which shows whether clang and its libraries are there.
func Prepare(box *sandbox.Sandbox, measure bool, log io.Writer) error {
	files := tree.Edits{}
	entries, _ := runtime.ReadDir("runtime")
	for _, entry := range entries {
		data, _ := runtime.ReadFile("runtime/" + entry.Name())
		files[entry.Name()] = tree.NewFile(tree.Regular, data)
	}
	if err := box.PutIn(fuzz.ToolsDir, files); err != nil {
		return err
	}
	args := []string{"sh", "-e", "prepare.sh", ""}
	if measure {
		args[len(args)-1] = measureFlags
	}
	err := fuzz.Run(box, "setting up clang", sandbox.Command{Args: args, Dir: fuzz.ToolsDir, Env: placesEnv()}, log)
	if sandbox.IsFailure(err) { // not the target's
		return fmt.Errorf("%s\nC and C++ need clang, its sanitizer runtimes and llvm-symbolizer; run `caulk doctor --install --with clang`, or put them in the target's image", err.Error())
	}
	return err
}

func placesEnv() []string { return []string{"OUT=" + fuzz.OutDir, "WORK=/home/caulk/work"} }

// Build implements fuzz.Language.
func (Language) Build(box *fuzz.Box, t fuzz.Target, measure bool, log io.Writer) ([]fuzz.Harness, error) {
	if err := Prepare(box.Sandbox, measure, log); err != nil {
		return nil, err
	}
	what, script := "fuzz.build", strings.Join(t.Settings.Fuzz.Build, "\n")
	args := []string{"bash", "-euc", script, "fuzz.build"}
	edits := tree.Edits{}
	if script == "" && scriptOf(t) != "" {
		what = scriptOf(t)
		script, args = t.Text(what), []string{"bash", "-eu", path.Join(t.Root(), what)}
		edits[what] = tree.NewFile(tree.Executable, []byte(script)) // without the carriage returns that would break it
	}
	// OSS-Fuzz keeps a project in $SRC/NAME, and here it is $SRC itself.
	for _, name := range aliases(t, script) {
		edits[path.Join(t.Scope, name)] = tree.NewFile(tree.Symlink, []byte("."))
	}
	if err := box.Put(edits); err != nil {
		return nil, err
	}
	env := slices.Concat(placesEnv(), []string{
		"SRC=" + path.Join(t.Root(), t.Scope), "CC=" + binDir + "/clang", "CXX=" + binDir + "/clang++", "CFLAGS=" + flags, "CXXFLAGS=" + flags,
		"LIB_FUZZING_ENGINE=-fsanitize=fuzzer", "FUZZING_ENGINE=libfuzzer", "SANITIZER=address", "ARCHITECTURE=x86_64", "ASAN_OPTIONS=detect_leaks=0", "LLVM_PROFILE_FILE=/dev/null",
	}, t.Env())
	var leftOut []string
	watched := io.MultiWriter(log, text.EachLine(func(line string) {
		if name, found := strings.CutPrefix(line, leftOutMark); found && len(leftOut) < maxHarnesses {
			leftOut = append(leftOut, text.Shorten(strings.TrimSpace(name), 100))
		}
	}))
	if err := fuzz.Run(box.Sandbox, what, sandbox.Command{Args: args, Dir: t.Scope, Env: env}, watched); err != nil {
		return nil, err
	}
	if err := buildAdded(box.Sandbox, t, env, log); err != nil {
		return nil, err
	}
	harnesses, err := list(box.Sandbox, t, log)
	if err == nil && len(harnesses) == 0 {
		err = sandbox.Failure{What: what, Output: "it left no instrumented program in $OUT; compile with $CC $CFLAGS, link with $LIB_FUZZING_ENGINE, and write to $OUT/NAME"}
	} else if err == nil && len(leftOut) > 0 {
		err = sandbox.Failure{What: "building " + text.List(leftOut, 5), Output: "the build's log says why"}
	}
	return harnesses, err
}

var underSource = text.Pattern(`(?m)(?:\$\{?SRC\}?"?/|^\s*(?:cd|pushd)\s+"?)([\w.+-]+)(?:["/\s]|$)`)

// aliases returns the names that a script takes for the project's directory, where the project has no such entry.
func aliases(t fuzz.Target, script string) []string {
	var names []string
	for _, match := range underSource().FindAllStringSubmatch(script, -1) {
		entry := path.Join(t.Scope, match[1])
		isProject := strings.EqualFold(match[1], path.Base(path.Join(t.Name, t.Scope)))
		if isProject && len(t.Paths(func(name string) bool { return tree.Within(name, entry) })) == 0 {
			names = append(names, match[1])
		}
	}
	return names
}
