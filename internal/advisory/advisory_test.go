package advisory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/finding"
)

func historyOf(t *testing.T, pkg Package, documents ...string) History {
	t.Helper()
	var records []Record
	for _, document := range documents {
		record, err := parseRecord([]byte(strings.ReplaceAll(document, "PKG", fmt.Sprintf(`"package":{"ecosystem":%q,"name":%q}`, pkg.Ecosystem, pkg.Name))))
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	return newHistory(pkg, records)
}

func TestRanges(t *testing.T) {
	for name, test := range map[string]struct{ ecosystem, affected, hit, miss string }{
		"from the start":  {Go, `"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"fixed":"1.2.0"}]}]`, "v0.0.0-20200101000000-aaaaaaaaaaaa v1.2.0-rc.1", "v1.2.0 v1.10.0 v2.0.0+incompatible"},
		"last affected":   {Go, `"ranges":[{"type":"SEMVER","events":[{"introduced":"1.1.0"},{"last_affected":"1.2.0"}]}]`, "v1.1.0 v1.2.0", "v1.0.9 v1.2.1"},
		"one version":     {Go, `"ranges":[{"type":"SEMVER","events":[{"last_affected":"1.1.0"},{"introduced":"1.1.0"}]}]`, "v1.1.0", "v1.0.0 v1.1.1"},
		"back to back":    {Go, `"ranges":[{"type":"SEMVER","events":[{"introduced":"1.1.0"},{"introduced":"0"},{"fixed":"1.1.0"},{"fixed":"1.2.0"}]}]`, "v1.0.0 v1.1.0", "v1.2.0"},
		"limit":           {Go, `"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"limit":"2.0.0"}]}]`, "v1.9.9", "v2.0.0"},
		"no limit":        {Go, `"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"limit":"1.0.0"},{"limit":"*"}]}]`, "v3.0.0", ""},
		"listed":          {Go, `"versions":["1.0.0","v1.2.0"]`, "v1.0.0 v1.2.0", "v1.1.0"},
		"commits":         {Go, `"ranges":[{"type":"GIT","events":[{"introduced":"aaaaaaaaaaaa00"},{"fixed":"bbbbbbbbbbbb00"}]}],"versions":["v1.0.0"]`, "v0.0.0-20200101000000-aaaaaaaaaaaa v1.0.0", "v0.0.0-20200101000000-bbbbbbbbbbbb v2.0.0"},
		"Debian's order":  {"Debian:12", `"ranges":[{"type":"ECOSYSTEM","events":[{"introduced":"0"},{"fixed":"1:2.0-1"}]}]`, "9.0-1 1:2.0~rc1-1", "1:2.0-1+deb12u1"},
		"Python's order":  {"PyPI", `"ranges":[{"type":"ECOSYSTEM","events":[{"introduced":"1.0"},{"fixed":"1.10"}]}]`, "1.9 1.10rc1", "1.0.dev1 1.10.post1"},
		"an unknown type": {Go, `"ranges":[{"type":"OTHER","events":[{"introduced":"0"}]}]`, "", "v1.0.0"},
	} {
		history := historyOf(t, Package{test.ecosystem, "p"}, `{"id":"A","affected":[{PKG,`+test.affected+`}]}`)
		for want, versions := range []string{test.miss, test.hit} {
			for version := range strings.FieldsSeq(versions) {
				if got := len(history.At(version)); got != want {
					t.Errorf("%s: %s has %d findings, want %d", name, version, got, want)
				}
			}
		}
	}
}

func TestEventsInAnyOrderMatchTheirIntervals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		version := func(n int) string { return fmt.Sprintf("1.%d.0", n) }
		var events []Event
		affected := map[int]bool{}
		for at := 0; at < 20; {
			from := at + rapid.IntRange(0, 4).Draw(t, "gap")
			at = from + rapid.IntRange(1, 4).Draw(t, "length")
			end := rapid.SampledFrom([]Event{{Fixed: version(at)}, {LastAffected: version(at - 1)}}).Draw(t, "end")
			events = append(events, Event{Introduced: version(from)}, end)
			for n := from; n < at; n++ {
				affected[n] = true
			}
		}
		r := Range{Events: rapid.Permutation(events).Draw(t, "events")}
		for n := range 32 {
			if got := r.includes("v"+version(n), OrderOf(Go)); got != affected[n] {
				t.Fatalf("%s: affected=%t", version(n), got)
			}
		}
	})
}

func TestAliasesMergeThroughAChain(t *testing.T) {
	record := func(id, aliases, fixed, more string) string {
		return fmt.Sprintf(`{"id":%q,"aliases":[%s],%s"affected":[{PKG,"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"fixed":%q}]}]}]}`, id, aliases, more, fixed)
	}
	found := historyOf(t, Package{Go, "p"},
		record("GHSA-a", `"CVE-1"`, "1.2.0", `"database_specific":{"severity":"HIGH"},`),
		record("GO-2", "", "1.0.1", `"database_specific":{"severity":{"odd":"shape"}},`),
		record("GHSA-b", `"CVE-2"`, "1.1.0", ""),
		record("GO-1", `"CVE-1","CVE-2"`, "1.1.0", ""),
	).At("v1.0.0")
	// The fix must satisfy every record of the group.
	if got := fmt.Sprint(len(found), found[1].ID, found[1].Aliases, found[1].FixedIn, found[1].Severity); got != "2GO-1[CVE-1 CVE-2 GHSA-a GHSA-b]1.2.0high" {
		t.Error(got)
	}
}

func TestCVSS(t *testing.T) {
	for vector, want := range map[string]rating{
		"AV:N/AC:L/Au:N/C:P/I:N/A:N":                                      {severity: finding.Medium, score: 5},
		"CVSS:3.0/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H":                    {severity: finding.High, score: 7.5},
		"CVSS:3.1/AV:L/AC:H/PR:H/UI:R/S:U/C:L/I:N/A:N":                    {severity: finding.Low, score: 1.8},
		"CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N": {severity: finding.Critical, score: 9.3},
		"CVSS:3.1/nonsense":                                               {},
	} {
		if got := rateScores([]Score{{Score: vector}}); got.severity != want.severity || got.score != want.score {
			t.Errorf("%s: %+v", vector, got)
		}
	}
}

func TestADamagedIndexIsRebuilt(t *testing.T) {
	library := Library{Dir: t.TempDir(), IndexDir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(library.Dir, "a.json"), []byte(`{"id":"A","affected":[{"package":{"ecosystem":"Go","name":"p"}}]}`), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, size := range []int64{0, 100, 9000, 1 << 20} {
		index, err := library.Open(t.Context(), Go)
		if err != nil || !index.Knows("a") {
			t.Fatalf("before cutting to %d bytes: %v", size, err)
		}
		library.Close()
		indexes, _ := filepath.Glob(filepath.Join(library.IndexDir, "*.db"))
		if err := os.Truncate(indexes[0], size); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"id":"A","affected":[{"package":{"ecosystem":"Go","name":"p"},"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"fixed":"2.0.0"}]}]}]}`), "v1.0.0")
	f.Fuzz(func(t *testing.T, data []byte, version string) {
		record, err := parseRecord(data)
		if err != nil {
			return
		}
		history := newHistory(Package{Go, "p"}, []Record{record})
		for _, found := range history.At(version) {
			if found.FixedIn != "" && len(history.At(found.FixedIn)) > 0 {
				t.Errorf("the fixed version %q is affected", found.FixedIn)
			}
		}
	})
}
