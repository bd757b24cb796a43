package advisory

import (
	"archive/zip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func recordOf(id, fields, ecosystem, name, fixed string) string {
	return fmt.Sprintf(`{"id":%q,%s"affected":[{"package":{"ecosystem":%q,"name":%q},"ranges":[{"type":"ECOSYSTEM","events":[{"introduced":"0"},{"fixed":%q}]}]}]}`, id, fields, ecosystem, name, fixed)
}

// libraryOf has the records in one archive, in no ecosystem's folder.
func libraryOf(t *testing.T, records ...string) *Library {
	t.Helper()
	library := &Library{Dir: t.TempDir(), IndexDir: t.TempDir()}
	t.Cleanup(library.Close)
	file, err := os.Create(filepath.Join(library.Dir, archiveName))
	archive := zip.NewWriter(file)
	for i := 0; i < len(records) && err == nil; i++ {
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i, ".json")})
		_, err = w.Write([]byte(records[i]))
	}
	if err := errors.Join(err, archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	return library
}

func indexOf(t *testing.T, ecosystem string, records ...string) *Index {
	t.Helper()
	index, err := libraryOf(t, records...).Open(t.Context(), ecosystem)
	if err != nil {
		t.Fatal(err)
	}
	return index
}

func wantAt(t *testing.T, index *Index, release, name, version, want string) {
	t.Helper()
	history, err := index.HistoryIn(release, name)
	var got []string
	for _, f := range history.At(version) {
		got = append(got, fmt.Sprint(f.ID, f.Aliases, f.FixedIn))
	}
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("%s %s %s: got %v, %v, want %s", release, name, version, got, err, want)
	}
}

func TestABulletinDoesNotMergeItsFlaws(t *testing.T) {
	index := indexOf(t, "Debian:12",
		recordOf("DEBIAN-CVE-1-1", `"upstream":["CVE-1-1"],`, "Debian:12", "p", "2"),
		recordOf("DEBIAN-CVE-1-2", `"upstream":["CVE-1-2"],`, "Debian:12", "p", "3"),
		recordOf("DEBIAN-CVE-1-3", `"upstream":["CVE-1-3"],`, "Debian:11", "p", "3"),
		recordOf("DSA-1", `"upstream":["CVE-1-1","DEBIAN-CVE-1-1","CVE-1-2","CVE-1-3","CVE-1-4"],`, "Debian:12", "p", "3"),
		recordOf("DLA-1", `"upstream":["CVE-1-1","CVE-1-2"],`, "Debian:11", "p", "9"),
		recordOf("DSA-2", `"aliases":["CVE-2-1","CVE-2-2"],`, "Debian:12", "older", "2"),
		recordOf("DSA-3", `"related":["CVE-3-1"],`, "Debian:12", "related", "2"),
	)
	wantAt(t, index, "Debian:12", "p", "1", "DEBIAN-CVE-1-1[CVE-1-1 DSA-1]2 DEBIAN-CVE-1-2[CVE-1-2 DSA-1]3 CVE-1-4[DSA-1]3")
	wantAt(t, index, "Debian:12", "p", "2", "DEBIAN-CVE-1-2[CVE-1-2 DSA-1]3 CVE-1-4[DSA-1]3")
	wantAt(t, index, "Debian:12", "older", "1", "CVE-2-1[DSA-2]2 CVE-2-2[DSA-2]2")
	wantAt(t, index, "Debian:12", "related", "1", "DSA-3[CVE-3-1]2")
	if !index.Covers("Debian:11") || index.Covers("Debian:1") || index.Covers("Debian") || !index.Knows("cve-1-4") {
		t.Error("the index covers other releases or names than its records")
	}
}

func TestPythonsNamesAreNormalised(t *testing.T) {
	wantAt(t, indexOf(t, PyPI, recordOf("A", "", PyPI, "Zope.Interface", "2")), PyPI, "zope__interface", "1", "A[]2")
}

func TestANoticeIsNoVulnerability(t *testing.T) {
	informing := func(id string) string {
		return strings.Replace(recordOf(id, "", Crates, "p", "2.0.0"), `"ranges"`, `"database_specific":{"informational":"`+id+`"},"ranges"`, 1)
	}
	wantAt(t, indexOf(t, Crates, informing("unmaintained"), informing("notice"), informing("unsound")), Crates, "p", "1.0.0", "unsound[]2.0.0")
}

func TestTheNewestOfARepeatedRecordCountsAcrossBatches(t *testing.T) {
	records := []string{recordOf("A", `"modified":"2020-01-01T00:00:00Z",`, NPM, "old", "2.0.0"), recordOf("B", `"modified":"2022-01-01T00:00:00Z",`, NPM, "new", "3.0.0")}
	for i := range 2 * filesPerBatch {
		records = append(records, recordOf(fmt.Sprint("MAL-", i), "", NPM, fmt.Sprint("p", i), "2.0.0"))
	}
	index := indexOf(t, NPM, append(records, recordOf("A", `"modified":"2021-01-01T00:00:00Z",`, NPM, "new", "2.0.0"), recordOf("B", `"modified":"2021-01-01T00:00:00Z",`, NPM, "old", "2.0.0"))...)
	wantAt(t, index, NPM, "old", "1.0.0", "")
	wantAt(t, index, NPM, "new", "1.0.0", "A[]2.0.0 B[]3.0.0")
	wantAt(t, index, NPM, "p700", "1.0.0", "MAL-700[]2.0.0")
	if index.Snapshot.Records != len(records) {
		t.Errorf("%d records, want %d", index.Snapshot.Records, len(records))
	}
}

func TestASourceThatLacksAnEcosystemHasNoData(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for _, source := range []string{SourceVulnDB, SourceOSV, SourceAuto} {
		library := &Library{Dir: t.TempDir(), IndexDir: t.TempDir(), Sources: &Sources{Name: source, URL: server.URL}}
		if _, err := library.Open(t.Context(), "Rocky Linux:9"); !errors.Is(err, ErrNoData) || strings.Contains(err.Error(), "has only Go") != (source == SourceVulnDB) {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestAListedVersionMatchesInAnySpelling(t *testing.T) {
	spellings := map[string]string{PyPI: `v?0?[12](\.0){0,2}(rc0?1?|\.post1|-1)?(\+1)?`, NPM: `v?[12]\.[01]\.0(-rc\.1)?(\+[12])?`, Maven: `[12](\.0){0,2}(-ga|-rc1|-cr-1|\.Final)?`}
	for ecosystem, pattern := range spellings {
		rapid.Check(t, func(t *rapid.T) {
			a, b, order := rapid.StringMatching(pattern).Draw(t, "a"), rapid.StringMatching(pattern).Draw(t, "b"), OrderOf(ecosystem)
			if got := (Affected{Versions: []string{a}}).includes(b, order); got != (order(b, a) == 0) {
				t.Fatalf("%s: listed %s includes %s: %t", ecosystem, a, b, got)
			}
		})
	}
}

func TestOneEcosystemsExportIsNoDataForAnother(t *testing.T) {
	both := strings.Replace(recordOf("GHSA-1", "", Go, "a", "2"), `"affected":[`, `"affected":[{"package":{"ecosystem":"npm","name":"a"},"versions":["1.0.0"]},`, 1)
	export, own := libraryOf(t, both, recordOf("GO-2", "", Go, "b", "2")), &Library{Dir: t.TempDir(), IndexDir: t.TempDir()}
	if _, err := export.Open(t.Context(), "npm"); !errors.Is(err, ErrNoData) {
		t.Errorf("as a folder: %v", err)
	}
	if err := own.Import(t.Context(), filepath.Join(export.Dir, archiveName)); err != nil || fmt.Sprint(own.Ecosystems()) != "[Go]" {
		t.Errorf("imported: %v, %v", own.Ecosystems(), err)
	}
}
