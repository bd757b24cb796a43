package starter

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/starter/recipe"
	"github.com/caulk-project/caulk/internal/starter/sourcetest"
)

func TestChoosingAFunction(t *testing.T) {
	found, err := examine(sourcetest.Project(`
-- go.mod --
module example.com/m
-- a/a.go --
package a
func Get(b []byte) {}
func (T) Get(b []byte) {}
func Parse(s string) {}
-- b/b.go --
package b
func Parse(s string) {}
`), Request{})
	if err != nil {
		t.Fatal(err)
	}
	for wanted, want := range map[string]string{
		"Get": "a/get_fuzz_test.go", "T.Get": "a/t_get_fuzz_test.go", "b.Parse": "b/parse_fuzz_test.go", "a/a.go:Parse": "a/parse_fuzz_test.go",
		"Parse": "choose from a/a.go:a.Parse, b/b.go:b.Parse", "parse": "did you mean a.Parse, b.Parse?", "zzz": "such as a.Parse",
	} {
		harness, err := chooseHarness(found.functions, wanted)
		if harness.Path != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %q", wanted, harness.Path, err, want)
		}
	}
}

// FuzzProject checks that whatever a project holds, its settings load and say what was meant.
func FuzzProject(f *testing.F) {
	seeds, err := filepath.Glob("*/testdata/*.txtar")
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range seeds {
		data, err := os.ReadFile(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	f.Add("-- Cargo.toml --\n[package]\nname = \"a\"\n-- src/lib.rs --\npub mod m { impl T { pub fn f<'a>(s: &'a str, n: u8) {} } }\n")
	f.Add("-- go.mod --\n-- a.go --\npackage a\ntype T struct{}\nfunc (*T) F(b []byte, t *T) error\n")
	f.Add("-- a: #b/Makefile --\ncheck:\n-- a: #b/a.c --\n")
	f.Fuzz(func(t *testing.T, archive string) {
		// txtar itself panics on a marker without a name.
		found, err := examine(sourcetest.Project(strings.ReplaceAll(archive, "-- --", "-- x --")), Request{})
		if err != nil {
			return
		}
		for _, function := range found.functions {
			if harness, err := function.Harness(); err == nil && harness.Code == "" {
				t.Errorf("%s has neither a harness nor a refusal", function.Name)
			}
		}
		for _, build := range found.builds {
			plan := recipe.Write(found.index, build, found.harnesses)
			written := render(build, plan)
			settings, err := load(settingsFile, []byte(written))
			if err != nil || settings.Fuzz.Build[0] != joinLines(plan.Build) || !isNative(build) && plan.Online == "" && joinLines(settings.Test) != joinLines(plan.Test) {
				t.Errorf("%v\n%s", err, written)
			}
		}
	})
}
