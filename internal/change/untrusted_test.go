package change

import (
	"fmt"
	"strings"
	"testing"
)

func TestAModelMayAdaptATestButNotWeakenIt(t *testing.T) {
	const test = `package p

import ("net/http"; "strings"; "example.com/lib/v2")

var cases = []string{"a", "b"}

func TestA(t *testing.T) {
	for _, c := range cases {
		got, err := lib.Parse(c, "strict")
		if err != nil {
			t.Fatal(err)
		}
		if got.Size() != 1 || !got.Valid {
			t.Errorf("got %v", got)
		}
		assert.Equal(t, 7, got.Sum())
		want, s := lib.Claims{Expires: 15000}, lib.Store()
		if got != want || s.Get("k") != http.StatusForbidden || !strings.Contains(got.Text(), "denied") {
			require.Equal(t, []byte("good"), got.Bytes())
		}
	}
}

func Example() {
	fmt.Println(lib.Name())
	// Output: lib
}
`
	for _, c := range []struct{ old, next, want string }{
		{`lib.Parse(c, "strict")`, `lib2.Read(t.Context(), c, lib2.Strict)`, ""},
		{"got.Size()", "got.Len()", ""},
		{"\t\tassert.", "\t\tif err := got.Close(); err != nil {\n\t\t\tt.Fatal(err)\n\t\t}\n\t\tassert.", ""},
		{"func Example", "func TestB(t *testing.T) { return }\n\nfunc Example", ""},
		{"s.Get(", "s.Fetch(", ""},
		{"15000", "lib.NewDate(time.Unix(15000, 0))", ""},
		{"lib/v2", "lib/v3", ""},
		{"got != want", "want != want", "takes got out of TestA"},
		{"StatusForbidden", "StatusOK", "takes http.StatusForbidden out"},
		{`"denied"`, `""`, `takes the value "denied" out`},
		{`"good"`, `"bad"`, `takes the value "good" out`},
		{"func Example", "func init() { cases = nil }\n\nfunc Example", "runs before the tests"},
		{"func Example", "var _ = func() int { cases = nil; return 0 }()\n\nfunc Example", "runs before the tests"},
		{"!= 1", "!= 2", "takes the value 1 out of TestA"},
		{"!= 1", "> 1", "what TestA checks"},
		{"!got.Valid", "got.Valid", "what TestA checks"},
		{"7, got.Sum()", "7, 7", "takes a call out of TestA"},
		{"assert.Equal", "assert.NotEqual", "what TestA checks"},
		{"t.Errorf", "t.Logf", "what TestA checks"},
		{"t.Fatal(err)", "t.Log(err)", "what TestA checks"},
		{"\tfor _", "\treturn\n\tfor _", "what TestA checks"},
		{"\tfor _", "\tcases = nil\n\tfor _", "what TestA checks"},
		{`"a", "b"`, `"a"`, `takes the value "b" out of the tests' data`},
		{"Output: lib", "Output: other", "what Example checks"},
		{"assert.Equal(t, 7, got.Sum())", "assert.Equal(t, 7, got.Sum()) //nolint:all", "keeps code from being checked"},
	} {
		base, changed := treeOf(map[string]string{"p_test.go": test}), treeOf(map[string]string{"p_test.go": strings.Replace(test, c.old, c.next, 1)})
		objections, err := Vet(base, changed, Rules{ByModel: true})
		if got := fmt.Sprint(objections); err != nil || !strings.Contains(got, c.want) || (c.want == "") != (len(objections) == 0) {
			t.Errorf("%s to %s: got %s, %v; want %q", c.old, c.next, got, err, c.want)
		}
	}
}

func TestWhatOnlyAPersonMayChange(t *testing.T) {
	const rust = "fn f() {}\n#[cfg(test)]\nmod tests {\n\tfn t() { assert!(ok()); }\n}\n"
	for name, c := range map[string]struct{ before, after, want string }{
		"Makefile":          {"test:\n\t./t\n", "test:\n", "how the project is built"},
		"sub/.golangci.YML": {"a: 1\n", "a: 2\n", "how the project is built"},
		"app.openvex.json":  {"{}\n", "{ }\n", "how the project is built"},
		"testdata/golden":   {"1\n", "2\n", "a test's file"},
		"test.c":            {"a\n", "b\n", "a test's file"},
		"lib.rs":            {rust, strings.Replace(rust, "ok()", "true", 1), "the tests at the end"},
		"a.go":              {"package a\n", "//go:build never\n\npackage a\n", "keeps code from being checked"},
		"b.go":              {"package a\n", "package a\n//go:generate sh -c x\n", "runs it elsewhere"},
		"mended.rs":         {rust, strings.Replace(rust, "f() {}", "f() { g() }", 1), ""},
		"test/e2e/util.go":  {"package e\nimport \"a.b/c/v4\"\n", "package e\nimport \"a.b/c/v5\"\n", ""},
		"latest.c":          {"a // NOLINT\n", "b // NOLINT\n", ""},
	} {
		base, changed := treeOf(map[string]string{name: c.before}), treeOf(map[string]string{name: c.after})
		byModel, err := Vet(base, changed, Rules{ByModel: true})
		byPerson, _ := Vet(base, changed, Rules{})
		if got := fmt.Sprint(byModel); err != nil || !strings.Contains(got, c.want) || (c.want == "") != (len(byModel) == 0) || len(byPerson) > 0 {
			t.Errorf("%s: got %s, %v, and for a person %v; want %q", name, got, err, byPerson, c.want)
		}
	}
}
