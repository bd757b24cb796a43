package recipe

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/sourcetest"
)

const entry = `
-- fuzz/entry.c --
#include <stddef.h>
int overflow(const char *data, size_t size);
int LLVMFuzzerTestOneInput(const char *data, size_t size) { return overflow(data, size) > 1000; }
`

// TestRecipes builds each project in testdata, whose first line names its
// build system. Its overflow is caught only if its own code is instrumented.
func TestRecipes(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			archive := string(data) + entry
			project := sourcetest.Project(archive)
			index, build := cdecl.NewIndex(project), Detect(project)[0]
			if want, _, _ := strings.Cut(archive, ":"); string(build.System) != want {
				t.Fatalf("the build system is %s, want %s", build.System, want)
			}
			harnesses, _ := FindHarnesses(index)
			script := strings.Join(append(Write(index, build, harnesses).Build, Lines(harnesses, true)...), "\n")
			out := runScript(t, archive, script+"\nprintf four > input\n\"$OUT/entry\" input")
			if !strings.Contains(out, "heap-buffer-overflow") {
				t.Errorf("%s\n%s", script, out)
			}
		})
	}
}

func runScript(t *testing.T, archive, script string) string {
	t.Helper()
	const flags = "-O1 -fsanitize=address -fsanitize=fuzzer-no-link"
	cmd := exec.CommandContext(t.Context(), "bash", "-euc", script)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "SRC="+cmd.Dir, "OUT="+t.TempDir(), "WORK="+t.TempDir(), "CC=clang", "CXX=clang++",
		"CFLAGS="+flags, "CXXFLAGS="+flags, "LIB_FUZZING_ENGINE=-fsanitize=fuzzer", "ASAN_OPTIONS=detect_leaks=0:symbolize=0")
	if err := txtar.Write(txtar.Parse([]byte(archive)), cmd.Dir); err != nil {
		t.Fatal(err)
	}
	out, _ := cmd.CombinedOutput() // the crash that is wanted fails it
	return string(out)
}

func TestOnlyAProjectsOwnHarnessesCount(t *testing.T) {
	const defined = "int LLVMFuzzerTestOneInput(const char *d, long n) { return 0; }\n"
	found, notes := FindHarnesses(cdecl.NewIndex(sourcetest.Project(
		"-- a/fuzz.c --\n" + defined + "-- b/fuzz.cc --\n#ifdef FUZZ\n" + defined + "#endif\n-- third_party/x/fuzz.c --\n" + defined +
			"-- driver.c --\nint LLVMFuzzerTestOneInput(const char *, long);\n-- proto.cc --\n#include \"a.pb.h\"\n" + defined)))
	if got, want := strings.Join(Lines(found, true), "; "), "harness fuzz a/fuzz.c; harness fuzz_2 b/fuzz.cc -DFUZZ"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if len(notes) != 1 || !strings.Contains(notes[0], "proto.cc") {
		t.Errorf("the notes are %q", notes)
	}
}
