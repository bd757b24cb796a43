package npm

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/scan/npm"
)

func TestRaisedKeepsTheKindOfRange(t *testing.T) {
	for old, want := range map[string]string{
		"^1.2.0": "^2.1.0", "~1.2": "~2.1.0", "1.2.3": "2.1.0", "=1.2.3": "=2.1.0", "1.x": "^2.1.0", "1": "^2.1.0", "1.2.x": "~2.1.0",
		">=1 <2": "^2.1.0", "1.0.0 - 1.5.0": "^2.1.0", "^0.9 || ^1": "^0.9 || ^1 || ^2.1.0", "1.0.0-rc.x": "2.1.0",
		"npm:@a/b@~1.0.0": "npm:@a/b@~2.1.0", ">=1": ">=1", "latest": "latest", "*": "*", "": "",
	} {
		if got := raised(npm.ParseSpec("a", old), "2.1.0"); got != want {
			t.Errorf("%q became %q, want %q", old, got, want)
		}
	}
}

func TestRaisedAllowsTheVersion(t *testing.T) {
	version := rapid.Custom(func(t *rapid.T) string {
		n := rapid.SliceOfN(rapid.IntRange(0, 3), 3, 3).Draw(t, "numbers")
		return fmt.Sprintf("%d.%d.%d", n[0], n[1], n[2])
	})
	rapid.Check(t, func(t *rapid.T) {
		old := rapid.SampledFrom([]string{"", "^", "~", "=", "v", ">=", "<", "<=", "~> "}).Draw(t, "operator") + version.Draw(t, "from")
		to := version.Draw(t, "to")
		if got := raised(npm.Spec{Range: old}, to); !(npm.Spec{Range: got}).Allows(to) {
			t.Fatalf("%q became %q, which excludes %s", old, got, to)
		}
	})
}

func TestSetJSONKeepsTheLayout(t *testing.T) {
	for before, want := range map[string]string{
		"{\n\t\"a\": {\"b.c\" : 0},\n\t\"z\": 1\n}\n": "{\n\t\"a\": {\"b.c\" : 2},\n\t\"z\": 1\n}\n",
		"{\n    \"z\": 1\n}":                          "{\n    \"z\": 1,\n    \"a\": {\n        \"b.c\": 2\n    }\n}",
		"\n{\n  \"a\": {}\n}\n":                       "\n{\n  \"a\": {\n    \"b.c\": 2\n  }\n}\n",
		`{"a":{"x":1}}`:                               `{"a":{"x":1, "b.c": 2}}`,
		`{"a":null}`:                                  `{"a":{ "b.c": 2 }}`,
	} {
		if got := setJSON(before, []string{"a", "b.c"}, "2"); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestSetJSONLosesNothing(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "@s/b", "c.d", "*", `"é`, "0"})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(name, rapid.MapOf(name, rapid.String())).Draw(t, "document")
		before, _ := json.MarshalIndent(want, "", rapid.SampledFrom([]string{"", "\t", "    "}).Draw(t, "indent"))
		section, key, value := name.Draw(t, "section"), name.Draw(t, "key"), rapid.String().Draw(t, "value")
		if want[section] == nil {
			want[section] = map[string]string{}
		}
		want[section][key] = value
		after := setJSON(string(before), []string{section, key}, quoteJSON(value))
		var got map[string]map[string]string
		if err := json.Unmarshal([]byte(after), &got); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%v: got %s, want %v", err, after, want)
		}
	})
}

func TestSetYAML(t *testing.T) {
	for before, want := range map[string]string{
		"catalog:\n  '@a/é': ^1.0.0 # why\n":  "catalog:\n  '@a/é': ^2.0.0 # why\n",
		"catalog: {'@a/é': \"1\", b: '1'}\n":  "catalog: {'@a/é': \"^2.0.0\", b: '1'}\n",
		"catalog:\n  '@a/é': &shared '1'\n":   "catalog:\n  '@a/é': &shared '^2.0.0'\n",
		"catalog:\n    b: '1'\npackages: []":  "catalog:\n    '@a/é': ^2.0.0\n    b: '1'\npackages: []",
		"packages: []":                        "packages: []\ncatalog:\n  '@a/é': ^2.0.0\n",
		"catalog:\n  '@a/é': >\n    ^1.0.0\n": "cannot be edited",
	} {
		got, err := setYAML("file", before, []string{"catalog", "@a/é"}, "^2.0.0")
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
