package download

import (
	"strings"
	"testing"

	"golang.org/x/mod/semver"
	"pgregory.net/rapid"
)

func TestPlaces(t *testing.T) {
	for address, want := range map[string]string{
		"https://example.com/o/r2.0/releases/download/v1.2.3/r-1.2.3.tgz": "example.com/o/r2.0 1.2.3",
		"https://example.com/o/r/releases/download/cli%2Fv5.0.1/cli.tgz":  "example.com/o/r/cli 5.0.1",
		"https://example.com/o/r/releases/download/cli/v5.0.1-rc.1/c":     "example.com/o/r/cli 5.0.1-rc.1",
		"http://u:p@192.0.2.1/static/aarch64/engine-24.0.7.tgz?v=1.1":     "192.0.2.1/static/engine 24.0.7",
		"https://example.com/release/v1.28.3/bin/linux/amd64/ctl":         "example.com/release 1.28.3",
		"https://example.com/dl/go1.22.3.linux-amd64.tar.gz":              "example.com/dl/go 1.22.3",
	} {
		if p, _ := placeOf(&fetch{address: address}, versionPattern()); p.name()+" "+p.version != want {
			t.Errorf("%s: got %s %s, want %s", address, p.name(), p.version, want)
		}
	}
}

func TestVersions(t *testing.T) {
	version := rapid.StringMatching(`[1-9][0-9]?\.(0|[1-9][0-9]?)\.[0-9]`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := version.Draw(t, "a"), version.Draw(t, "b")
		if compare(a, b) != semver.Compare("v"+a, "v"+b) || compare(a+"-rc1", a) >= 0 {
			t.Fatal("wrong order")
		}
		template := "https://" + a + "/v@/t_@.tgz/1" + a + "/" + a + "1/" + a + ".1/2." + a
		if got := respell(strings.ReplaceAll(template, "@", a), a, b); got != strings.ReplaceAll(template, "@", b) {
			t.Fatal(got)
		}
	})
}

// Whatever a list holds, each entry is a checksum that stands in it.
func FuzzChecksumLists(f *testing.F) {
	f.Add(strings.Repeat("aB", 32) + " *dist/a\r\nSHA1 (b) = " + strings.Repeat("0", 40))
	f.Fuzz(func(t *testing.T, content string) {
		for _, e := range entriesOf([]byte(content)) {
			if len(e.sum) < 32 || !strings.Contains(strings.ToLower(content), e.sum) {
				t.Errorf("%+v", e)
			}
		}
	})
}
