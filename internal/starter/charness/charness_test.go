package charness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/starter/sourcetest"
)

func TestC(t *testing.T) {
	checkLibrary(t, "testdata/c.txtar", "doc.c", "clang", "-std=c99", "-D_GNU_SOURCE")
}
func TestCXX(t *testing.T) { checkLibrary(t, "testdata/cxx.txtar", "net.cc", "clang++", "-std=c++17") }

var projectInclude = regexp.MustCompile(`#include "\.\./(include/doc\.h|net\.hpp)"`)

// checkLibrary checks each harness's text, and then that none of them crashes or leaks.
func checkLibrary(t *testing.T, file, library string, compiler ...string) {
	archive, err := txtar.ParseFile(file)
	if err != nil {
		t.Fatal(err)
	}
	functions := Functions(cdecl.NewIndex(sourcetest.Project(string(txtar.Format(archive)))), "fuzz")
	// All go in one program, which is much faster to build.
	program, calls := "#include \"../"+library+"\"\n", ""
	for n, line := range strings.Split(strings.TrimSpace(string(archive.Comment)), "\n") {
		name, want, _ := strings.Cut(line, ": ")
		if strings.HasPrefix(line, "#") {
			continue
		}
		i := slices.IndexFunc(functions, func(f source.Function) bool { return f.Name == name })
		if i < 0 {
			t.Fatalf("%s was not found", name)
		}
		harness, err := functions[i].Harness()
		if reason, refused := strings.CutPrefix(want, "! "); refused {
			if err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s: got %v, want a refusal with %q", name, err, reason)
			}
			continue
		}
		if err != nil || !strings.Contains(harness.Code, want) {
			t.Errorf("%s: want %q, got %v\n%s", name, want, err, harness.Code)
		}
		program += strings.ReplaceAll(projectInclude.ReplaceAllString(harness.Code, ""), cdecl.EntryPoint, fmt.Sprint("harness", n))
		calls += fmt.Sprintf("harness%d(data, size);\n", n)
	}
	linkage := map[bool]string{true: `extern "C" `}[source.IsCXX(library)]
	program += linkage + "int " + cdecl.EntryPoint + "(const uint8_t *data, size_t size) {\n" + calls + "return 0; }\n"
	dir, main := t.TempDir(), "fuzz/all"+filepath.Ext(library)
	archive.Files = append(archive.Files, txtar.File{Name: main, Data: []byte(program)})
	if err := txtar.Write(archive, dir); err != nil {
		t.Fatal(err)
	}
	for _, command := range [][]string{append(compiler, "-g", "-Werror", "-fsanitize=address,undefined,fuzzer", "-fno-sanitize-recover=all", main, "-o", "all"), {"./all", "-runs=3000", "-len_control=0"}} {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "ASAN_OPTIONS=detect_leaks=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command[0], err, out)
		}
	}
}
