package cargo

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/scan/cargo"
)

func TestARaisedRequirementStartsAtTheVersionAndKeepsItsKind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old := rapid.StringMatching(`(|=|= |\^|~)[0-3](\.[0-3]){0,2}|>=0\.1, <0\.3|0\.1\.\*`).Draw(t, "requirement")
		version := rapid.StringMatching(`[4-6]\.[0-3]\.[0-3]`).Draw(t, "version")
		got := raised(old, version)
		if !cargo.Accepts(got, version) || cargo.Accepts(got, "3.9.9") || strings.IndexAny(old, "=^~") == 0 && got[0] != old[0] {
			t.Fatalf("%q became %q", old, got)
		}
	})
}

func TestALockfileKeepsItsFormat(t *testing.T) {
	const body = `[[package]]
name = "app"
version = "0.1.0"
dependencies = [
 "fork",
 "lib",
]

[[package]]
name = "fork"
version = "1.0.0"
source = "git+https://git.example.com/f?branch=a/b#c0"

[[package]]
name = "lib"
version = "1.0.0"
source = "registry+https://registry.example.com/"
checksum = "5"
`
	first := strings.NewReplacer(
		` "fork",`, ` "fork 1.0.0 (git+https://git.example.com/f?branch=a/b)",`, ` "lib",`, ` "lib 1.0.0 (registry+https://registry.example.com/)",`,
		`checksum = "5"`, `
[metadata]
"checksum fork 1.0.0 (git+https://git.example.com/f?branch=a/b)" = "<none>"
"checksum lib 1.0.0 (registry+https://registry.example.com/)" = "5"`).Replace(body)
	newest := "# generated\nversion = 4\n\n" + strings.ReplaceAll(body, "a/b", "a%2Fb")
	for _, original := range []string{first, "# ours\n" + body, "version = 3\n\n" + body, newest} {
		if got, err := keepFormat(original, newest); got != original || err != nil {
			t.Errorf("%v, got:\n%s\nwant:\n%s", err, got, original)
		}
	}
}
