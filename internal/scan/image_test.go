package scan_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/imagetest"
	"github.com/caulk-project/caulk/internal/scan"
)

const debian12 = "ID=debian\nVERSION_ID=\"12\"\n"

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scannerKnowing takes records as "ID|ECOSYSTEM|PACKAGE|FIXED".
func scannerKnowing(t *testing.T, records ...string) scan.Scanner {
	t.Helper()
	library := &advisory.Library{Dir: t.TempDir(), IndexDir: t.TempDir()}
	t.Cleanup(library.Close)
	for _, record := range records {
		parts := strings.Split(record, "|")
		dir := filepath.Join(library.Dir, advisory.Family(parts[1]))
		noError(t, os.MkdirAll(dir, 0o755))
		noError(t, os.WriteFile(filepath.Join(dir, parts[0]+".json"), fmt.Appendf(nil,
			`{"id":%q,"affected":[{"package":{"ecosystem":%q,"name":%q},"ranges":[{"type":"ECOSYSTEM","events":[{"introduced":"0"},{"fixed":%q}]}]}]}`,
			parts[0], parts[1], parts[2], parts[3]), 0o644))
	}
	return scan.Scanner{Library: library, LayerCache: t.TempDir()}
}

func imageWith(t *testing.T, base v1.Image, layers ...imagetest.Layer) image.Image {
	t.Helper()
	img, err := imagetest.Build(base, layers...)
	noError(t, err)
	return image.Image{Image: img, Name: "test"}
}

func debs(packages ...string) string {
	var status strings.Builder
	for _, p := range packages {
		fields := strings.SplitN(p, " ", 3)
		fmt.Fprintf(&status, "Package: %s\nStatus: install ok installed\nVersion: %s\nSource: %s\n\n", fields[0], fields[1], fields[2])
	}
	return status.String()
}

func wantFindings(t *testing.T, result scan.Result, describe func(finding.Finding) string, want ...string) {
	t.Helper()
	var got []string
	for _, f := range result.Findings {
		got = append(got, describe(f))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func briefly(f finding.Finding) string { return fmt.Sprintln(f.ID, f.Package, f.Version, f.FixedIn) }

func TestAFindingNamesItsSourcePackageAndItsLayer(t *testing.T) {
	scanner := scannerKnowing(t, "A|Debian:12|openssl|3.0.2-1", "B|Debian:12|expat|2.5.0-2", "C|Debian:12|util-linux|2.39-1", "D|Debian:11|openssl|9", "E|Debian:12|libssl3|9")
	old := []string{"libssl3 3.0.1-1 openssl", "bsdutils 1:2.38-5+b1 util-linux (2.38-5)"}
	base := imageWith(t, nil, imagetest.Layer{Instruction: "ADD root.tar /", Files: imagetest.Files{"etc/os-release": debian12, "var/lib/dpkg/status": debs(old...)}})
	img := imageWith(t, base.Image, imagetest.Layer{Instruction: "/bin/sh -c apt-get install libexpat1", Files: imagetest.Files{
		"var/lib/dpkg/status": debs(append(old, "libexpat1 2.5.0-1 expat", "openssl 3.0.1-1 openssl")...),
	}})
	ids, err := base.DiffIDs()
	noError(t, err)
	result, err := scanner.ScanImage(t.Context(), img, ids...)
	noError(t, err)
	wantFindings(t, result, func(f finding.Finding) string {
		return fmt.Sprintf("%s %s %s %s %d %t %t %s", f.ID, f.Package, f.Version, f.Image.Binaries, f.Image.LayerIndex, f.Image.Layer == ids[0], *f.Image.FromBase, f.Image.Instruction)
	}, "B expat 2.5.0-1 [libexpat1] 1 false false RUN apt-get install libexpat1",
		"A openssl 3.0.1-1 [libssl3 openssl] 0 true true ADD root.tar /", "C util-linux 2.38-5 [bsdutils] 0 true true ADD root.tar /")
	if result.Image.OS != "Debian:12" || len(result.Packages) != 4 || result.Incomplete() {
		t.Errorf("%+v", result)
	}

	scanner.Settings.Ignore = []config.Ignore{{ID: "a", Reason: "not used"}}
	if result, err = scanner.ScanImage(t.Context(), img); err != nil || len(result.Ignored) != 1 || len(result.Findings) != 2 || result.Findings[0].Image.FromBase != nil {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestADistributionJudgesWhatItInstalled(t *testing.T) {
	const metadata = "usr/lib/python3/dist-packages/%s.dist-info/METADATA"
	python := func(name, version string) string { return "Name: " + name + "\nVersion: " + version + "\n" }
	scanner := scannerKnowing(t, "A|Debian:12|other|1", "B|PyPI|owned|2", "C|PyPI|Zope.Interface|2", "D|PyPI|swapped|2")
	result, err := scanner.ScanImage(t.Context(), imageWith(t, nil, imagetest.Layer{Files: imagetest.Files{
		"etc/os-release": debian12, "var/lib/dpkg/status": debs("python3-owned 1-1 owned"),
		"var/lib/dpkg/info/python3-owned.list": "/" + fmt.Sprintf(metadata, "owned") + "\n/" + fmt.Sprintf(metadata, "swapped") + "\n",
		fmt.Sprintf(metadata, "owned"):         python("owned", "1"), fmt.Sprintf(metadata, "swapped"): python("swapped", "1"), fmt.Sprintf(metadata, "zope"): python("zope_interface", "1"),
	}}, imagetest.Layer{Files: imagetest.Files{fmt.Sprintf(metadata, "swapped"): python("swapped", "1.5")}}))
	noError(t, err)
	wantFindings(t, result, briefly, "D swapped 1.5 2\n", "C zope_interface 1 2\n")
	if len(result.Packages) != 4 {
		t.Errorf("%+v", result.Packages)
	}
}

func TestWhatCannotBeJudgedIsNotClean(t *testing.T) {
	scanner, status := scannerKnowing(t, "A|Debian:12|other|1"), debs("a 1 a")
	for want, files := range map[string]imagetest.Files{
		`no advisories for the release "Debian:9"`: {"etc/os-release": "ID=debian\nVERSION_ID=9", "var/lib/dpkg/status": status},
		"caulk db update Ubuntu":                   {"etc/os-release": "ID=ubuntu\nVERSION_ID=22.04", "var/lib/dpkg/status": status},
		"no advisories for kali":                   {"etc/os-release": "ID=kali\nID_LIKE=debian", "var/lib/dpkg/status": status},
		"an unknown distribution":                  {"var/lib/dpkg/status": status},
		"has no database":                          {"etc/os-release": debian12},
		"not an rpm database":                      {"etc/os-release": "ID=rocky\nVERSION_ID=9.3", "var/lib/rpm/rpmdb.sqlite": strings.Repeat("x", 200)},
	} {
		result, err := scanner.ScanImage(t.Context(), imageWith(t, nil, imagetest.Layer{Files: files}))
		if err != nil || !result.Incomplete() || len(result.NotChecked) != 1 || !strings.Contains(result.NotChecked[0].Reason, want) {
			t.Errorf("want %q, got %+v, %v", want, result.NotChecked, err)
		}
	}
}

func TestEachEcosystemsSpellings(t *testing.T) {
	scanner := scannerKnowing(t, "A|Red Hat:enterprise_linux:9::baseos|openssl-libs|1:3.0.7-28.el9", "B|Rocky Linux:9|openssl|1:3.0.7-28.el9", "C|Alpine:v3.19|openssl|3.1.4-r10",
		"D|Ubuntu:Pro:18.04:LTS|openssl|1.1.1-2+esm1", "E|Go|stdlib|1.20.1", "F|Go|example.com/lib|1.2.0", "G|SUSE:Linux Enterprise Module for Basesystem 15 SP5|openssl|3.1-2")
	library := func(id, release, version string) finding.Package {
		return finding.Package{Ecosystem: advisory.Distribution(id, release), Name: "openssl-libs", Version: version, Source: "openssl"}
	}
	var result scan.Result
	noError(t, scanner.Match(t.Context(), []finding.Package{
		library("rhel", "9.4", "1:3.0.7-9.el9"), library("rocky", "9.4", "1:3.0.7-10.el9"), library("alpine", "3.19.1", "3.1.4-r9"), library("ubuntu", "18.04", "1.1.1-2"), library("sles", "15.5", "3.1-1"),
		{Ecosystem: "Go", Name: "stdlib", Version: "go1.20"}, {Ecosystem: "Go", Name: "stdlib", Version: "1.20"}, {Ecosystem: "Go", Name: "stdlib", Version: "1.20rc1"},
		{Ecosystem: "Go", Name: "example.com/lib", Version: "v1.1.0"}, {Ecosystem: "Go", Name: "example.com/lib", Version: "(devel)"},
	}, &result))
	wantFindings(t, result, briefly, "F example.com/lib v1.1.0 v1.2.0\n", "D openssl 1.1.1-2 1.1.1-2+esm1\n", "B openssl 1:3.0.7-10.el9 1:3.0.7-28.el9\n",
		"A openssl 1:3.0.7-9.el9 1:3.0.7-28.el9\n", "G openssl 3.1-1 3.1-2\n", "C openssl 3.1.4-r9 3.1.4-r10\n", "E stdlib 1.20rc1 1.20.1\n", "E stdlib go1.20 1.20.1\n")
}

func TestAJarWithoutAPOMIsNamedByTheAdvisories(t *testing.T) {
	jarOf := func(class string) string {
		var out bytes.Buffer
		archive := zip.NewWriter(&out)
		_, err := archive.Create(class)
		noError(t, err)
		noError(t, archive.Close())
		return out.String()
	}
	result, err := scannerKnowing(t, "A|Maven|org.example.embed:web-core|2.0").ScanImage(t.Context(), imageWith(t, nil, imagetest.Layer{Files: imagetest.Files{
		"lib/web-core-1.0.jar": jarOf("org/example/web/A.class"), "other/web-core-1.1.jar": jarOf("com/another/web/A.class"),
	}}))
	noError(t, err)
	wantFindings(t, result, briefly, "A org.example.embed:web-core 1.0 2.0\n")
}

func TestASharedBaseIsReadOnceAndARescanReadsNoLayer(t *testing.T) {
	registry := imagetest.StartFor(t, "")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	base := imageWith(t, nil, imagetest.Layer{Files: imagetest.Files{"etc/os-release": debian12, "var/lib/dpkg/status": debs("a 1 a")}})
	baseLayers, err := base.Manifest()
	noError(t, err)
	cache := t.TempDir()
	for i, fixed := range []string{"1", "2", "3"} {
		scanner := scannerKnowing(t, "A|Debian:12|a|"+fixed)
		scanner.LayerCache = cache
		reference, err := registry.Push("app:"+fixed, imageWith(t, base.Image, imagetest.Layer{Files: imagetest.Files{"app": fmt.Sprint(min(i, 1))}}).Image)
		noError(t, err)
		img, err := image.Registries{}.Naming(reference).Open(t.Context(), reference, "")
		noError(t, err)
		result, err := scanner.ScanImage(t.Context(), img)
		if img.Close(); err != nil || len(result.Findings) != min(i, 1) {
			t.Errorf("fixed in %s: %+v, %v", fixed, result.Findings, err)
		}
	}
	if got := strings.Count(registry.Log(), `"GET /v2/app/blobs/`+baseLayers.Layers[0].Digest.String()); got != 1 || registry.Pulled() != 6 {
		t.Errorf("the base was read %d times among %d blobs, want once, with three settings and two layers", got, registry.Pulled())
	}
}
