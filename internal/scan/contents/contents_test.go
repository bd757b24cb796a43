package contents

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

type files = imagetest.Files

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func imageOf(t *testing.T, layers ...files) v1.Image {
	t.Helper()
	var built []imagetest.Layer
	for _, layer := range layers {
		built = append(built, imagetest.Layer{Files: layer})
	}
	img, err := imagetest.Build(nil, built...)
	must(t, err)
	return img
}

// listing is "NAME@VERSION#LAYER" for each package, with "*" after a distribution's, and then the problems.
func listing(found Contents) string {
	var words []string
	for _, p := range found.Packages {
		word := fmt.Sprintf("%s@%s#%d", p.Name, p.Version, p.Image.LayerIndex)
		if p.Source != "" && p.Source+p.SourceVersion != p.Name+p.Version {
			word += "<" + p.Source + "@" + p.SourceVersion
		}
		if p.Distributed {
			word += "*"
		}
		words = append(words, word)
	}
	for _, problem := range found.Problems {
		words = append(words, "!"+problem.Reason)
	}
	return strings.Join(words, " ")
}

// read goes through the cache, and checks that what it keeps says the same.
func read(t *testing.T, layers ...files) Contents {
	t.Helper()
	img, cache := imageOf(t, layers...), t.TempDir()
	cold, err := Read(t.Context(), img, cache)
	must(t, err)
	if warm, err := Read(t.Context(), img, cache); err != nil || listing(warm) != listing(cold) || warm.OS != cold.OS {
		t.Errorf("from the cache: %s, %v; at first: %s", listing(warm), err, listing(cold))
	}
	return cold
}

func module(name, version string) string {
	return fmt.Sprintf(`{"name":%q,"version":%q}`, name, version)
}

func jar(t testing.TB, members files) string {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		w, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(w, members[name])
		must(t, err)
	}
	must(t, archive.Close())
	return out.String()
}

const dpkgStatus = `Package: libssl3
Status: install ok installed
Architecture: amd64
Source: openssl
Version: 3.0.11-1
Description: a library
 Package: not-a-field
 .

Package: libssl3
Status: hold ok installed
Architecture: i386
Source: openssl
Version: 3.0.11-1

Package: removed
Status: deinstall ok config-files
Version: 1

package: bsdutils
status: install ok triggers-pending
source: util-linux (2.38.1-5)
version: 1:2.38.1-5+b1`

const apkDatabase = "P:libcrypto3\nV:3.1.4-r5\no:openssl\n\nP:npm\nV:10.2.5-r0\no:npm\nF:usr/lib/node_modules/npm\nR:package.json\n"

func TestLayers(t *testing.T) {
	const a, b = "app/node_modules/a/package.json", "app/node_modules/@s/b/package.json"
	const debs = "libssl3@3.0.11-1#0<openssl@3.0.11-1 bsdutils@1:2.38.1-5+b1#0<util-linux@2.38.1-5"
	base := files{a: module("a", "1"), b: module("@s/b", "1"), "app/package.json": module("own", "1"), "app/node_modules/a/lib/package.json": module("inner", "1")}
	pom := func(artifact string) files {
		return files{"META-INF/maven/g/" + artifact + "/pom.properties": "#Made by Maven\r\n\r\nversion=1.0\r\ngroupId=g\r\nartifactId=" + artifact + "\r\n", "org/g/A.class": ""}
	}
	deep := jar(t, pom("deep"))
	for range maxJarDepth {
		deep = jar(t, files{"a.jar": deep})
	}
	for name, test := range map[string]struct {
		layers []files
		want   string
	}{
		"node modules":                  {[]files{base}, "@s/b@1#0 a@1#0"},
		"a deleted file":                {[]files{base, {"app/node_modules/a/.wh.package.json": ""}}, "@s/b@1#0"},
		"a deleted directory":           {[]files{base, {"./app/node_modules/.wh.@s": ""}}, "a@1#0"},
		"a similar name":                {[]files{base, {".wh.ap": "", "app/": ""}}, "@s/b@1#0 a@1#0"},
		"an opaque directory":           {[]files{base, {"app/.wh..wh..opq": "", a: module("a", "2")}}, "a@2#1"},
		"an opaque root":                {[]files{base, {".wh..wh..opq": ""}}, ""},
		"a file over a directory":       {[]files{base, {"app/node_modules/a": "-> elsewhere"}}, "@s/b@1#0"},
		"a directory over a file":       {[]files{base, {a + "/": ""}}, "@s/b@1#0"},
		"an emptied file":               {[]files{base, {a: ""}}, "@s/b@1#0"},
		"written again, or upgraded":    {[]files{base, {a: module("a", "1"), b: module("@s/b", "2")}}, "@s/b@2#1 a@1#0"},
		"deleted and brought back":      {[]files{base, {".wh.app": ""}, {a: module("a", "1")}}, "a@1#2"},
		"a hard link outlives its file": {[]files{{a: module("a", "1"), "z/node_modules/a/package.json": "=> " + a}, {".wh.app": ""}}, "a@1#0"},
		"a hard link into a store":      {[]files{{".store/ab12": module("a", "1"), a: "=> .store/ab12"}}, "a@1#0"},
		"a broken manifest":             {[]files{{a: "{", b: "\xef\xbb\xbf" + module("@s/b", "1")}}, "@s/b@1#0 !unexpected end of JSON input"},
		"dpkg":                          {[]files{{"var/lib/dpkg/status": dpkgStatus, "var/lib/dpkg/status-old": "Package: old\nVersion: 1\n"}}, debs},
		"dpkg with CRLF":                {[]files{{"/var/lib/dpkg/status": strings.ReplaceAll(dpkgStatus, "\n", "\r\n")}}, debs},
		"distroless": {[]files{{
			"var/lib/dpkg/status.d/node": "Package: node\nVersion: 20\n", "var/lib/dpkg/status.d/node.md5sums": "d41d  " + a + "\n", a: module("a", "1"),
		}}, "a@1#0* node@20#0"},
		"apk": {[]files{{"lib/apk/db/installed": apkDatabase, "usr/lib/node_modules/npm/package.json": module("npm", "10.2.5")}},
			"libcrypto3@3.1.4-r5#0<openssl@3.1.4-r5 npm@10.2.5-r0#0 npm@10.2.5#0*"},
		"a merged /usr": {[]files{{"var/lib/dpkg/info/p.list": "/.\n/lib/p-1.0.jar\n", "usr/lib/p-1.0.jar": jar(t, pom("p"))}}, "g:p@1.0#0*"},
		"Python": {[]files{{
			"s/a-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: A\nVersion: 1\n\nName: text\n", "s/b.egg-info/PKG-INFO": "Name: b\r\nVersion: 2\r\n",
			"s/c.egg-info": "Name: c\nVersion: 3\n", "s/d.dist-info/METADATA": "Name: d\n\nVersion: 4\n", "src/PKG-INFO": "Name: e\nVersion: 5\n",
		}}, "A@1#0 b@2#0 c@3#0"},
		"nested jars": {[]files{{"app.war": "#!/bin/sh\n" + jar(t, files{
			"WEB-INF/lib/p-1.0.jar": jar(t, pom("p")), "WEB-INF/lib/web-core-2.1.Final.jar": jar(t, files{"org/web/core/A.class": ""}),
		})}}, "g:p@1.0#0 org.web:web-core@2.1.Final#0"},
		"jars nested too deep": {[]files{{"a.jar": deep}}, "!its jars are nested deeper than the limit of 4"},
		"a jar bomb":           {[]files{{"a.jar": jar(t, files{"b.jar": strings.Repeat("\x00", 8<<20)})}}, "!it unpacks to more than the limit of 20 times its size"},
	} {
		if got := listing(read(t, test.layers...)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestTheDistribution(t *testing.T) {
	for want, layers := range map[string][]files{
		"Debian:12":        {{"etc/os-release": "-> ../usr/lib/os-release", "usr/lib/os-release": "ID=debian\nVERSION_ID=\"11\"\n"}, {"usr/lib/os-release": "ID=debian\nVERSION_ID=\"12\"\n"}},
		"Debian:14":        {{"usr/lib/os-release": "ID=debian\nVERSION_CODENAME=forky\n"}},
		"Ubuntu:22.04:LTS": {{"etc/os-release": "ID='ubuntu'\r\nVERSION_ID=22.04\r\n", "usr/lib/os-release": "ID=debian\n"}},
		"Alpine:v3.19":     {{"etc/os-release": "-> /lib/os-release-alpine", "lib": "-> usr/lib", "usr/lib/os-release-alpine": "ID=alpine\nVERSION_ID=3.19.1\n"}},
		"":                 {{"etc/os-release": "-> os-release", "opt/chroot/etc/os-release": "ID=debian\n"}},
	} {
		if got := read(t, layers...).OS; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStackingIsUnpacking(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var layers []inventory
		unpacked := map[string]bool{}
		for range rapid.IntRange(1, 6).Draw(r, "layers") {
			dir := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a/", "ab/"}), 0, 2).Draw(r, "dir"), "")
			base := rapid.SampledFrom([]string{"a.egg-info", "a.egg-info", "ab.egg-info", "a", ".wh.a", ".wh.a.egg-info", opaque}).Draw(r, "base")
			gone := dir + strings.TrimPrefix(base, whiteout) + "/"
			if base == opaque {
				gone = dir
			}
			maps.DeleteFunc(unpacked, func(name string, _ bool) bool { return strings.HasPrefix(name+"/", gone) })
			if base[0] != '.' && base != "a" {
				unpacked[dir+base] = true
			}
			data, err := files{dir + base: "Name: p\nVersion: 1\n"}.Tar()
			must(t, err)
			layer, err := readLayer(t.Context(), static.NewLayer(data, types.OCILayer))
			must(t, err)
			layers = append(layers, layer)
		}
		if got, want := slices.Sorted(maps.Keys(stack(layers))), slices.Sorted(maps.Keys(unpacked)); !slices.Equal(got, want) {
			r.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestPackedAndBadLayers(t *testing.T) {
	plain, err := files{"a.egg-info": "Name: a\nVersion: 1\n"}.Tar()
	must(t, err)
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	var huge bytes.Buffer
	must(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: maxUnpackedBytes + 1}))
	for _, test := range []struct {
		data []byte
		want string
	}{
		{encoder.EncodeAll(plain, nil), "a@1#0"}, {plain[:520], "not a whole tar"}, {[]byte("\x1f\x8bbroken"), "not a whole tar"}, {huge.Bytes(), "limit of 64 GiB"},
	} {
		cache := t.TempDir()
		layer, err := inventoryOf(t.Context(), static.NewLayer(test.data, types.OCILayer), cache)
		kept, _ := filepath.Glob(filepath.Join(cache, "sha256*"))
		if got := fmt.Sprint(listing(stack([]inventory{layer}).contents()), err); !strings.Contains(got, test.want) || fault.IsInput(err) != (len(kept) == 0) {
			t.Errorf("got %s and kept %v, want %s", got, kept, test.want)
		}
	}
}

func TestAnUnusableInventoryIsMadeAgain(t *testing.T) {
	img, cache := imageOf(t, files{"a.egg-info": "Name: a\nVersion: 1\n"}), t.TempDir()
	for _, content := range []string{`{"format":0}`, "{", ""} {
		found, err := Read(t.Context(), img, cache)
		kept, _ := filepath.Glob(filepath.Join(cache, "*.json"))
		if err != nil || listing(found) != "a@1#0" || len(kept) != 1 {
			t.Fatalf("%s, %v, %v", listing(found), kept, err)
		}
		must(t, os.WriteFile(kept[0], []byte(content), 0o600))
	}
}

func FuzzFile(f *testing.F) {
	names := []string{"var/lib/dpkg/status", "var/lib/dpkg/info/a.list", "lib/apk/db/installed", "etc/os-release", "a.egg-info", "node_modules/a/package.json", "a-1.jar", "bin/a"}
	for i, seed := range []string{dpkgStatus, "/a\n", apkDatabase, "ID=a", "Name: a\nVersion: 1", module("a", "1"), jar(f, files{"org/a/A.class": ""}), "MZ" + strings.Repeat(" ", 1022) + goMark + "\x08\x02" + strings.Repeat("\x00", 18)} {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, name uint8, content string) {
		data, err := files{names[int(name)%len(names)]: cmp.Or(strings.TrimLeft(content, "-="), " ")}.Tar()
		must(t, err)
		layer, err := readLayer(t.Context(), static.NewLayer(data, types.OCILayer))
		must(t, err)
		for _, p := range stack([]inventory{layer}).contents().Packages {
			if p.Version == "" {
				t.Errorf("%+v", p)
			}
		}
	})
}
