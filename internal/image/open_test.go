package image_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

// marked is an image for a platform such as "arm/v7", whose one file holds that name.
func marked(t *testing.T, platform string) v1.Image {
	t.Helper()
	architecture, variant, _ := strings.Cut(platform, "/")
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, Variant: variant})
	must(t, err)
	img, err := imagetest.Build(base, imagetest.Layer{Files: imagetest.Files{"mark": "<" + platform + ">"}})
	must(t, err)
	return img
}

func markOf(img image.Image, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer img.Close()
	layers, err := img.Layers()
	if err != nil {
		return "", err
	}
	content, err := layers[0].Uncompressed()
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	_, mark, _ := strings.Cut(string(data), "<")
	mark, _, _ = strings.Cut(mark, ">")
	return mark, err
}

func severalPlatforms(t *testing.T) v1.ImageIndex {
	t.Helper()
	index, err := imagetest.Index(marked(t, "arm/v6"), marked(t, "arm/v7"), marked(t, "s390x"), marked(t, runtime.GOARCH))
	must(t, err)
	return mutate.AppendManifests(index, mutate.IndexAddendum{Add: marked(t, "attestation"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"}}})
}

func TestOpeningThroughAPrivateMirror(t *testing.T) {
	newRoots(t)
	registry, index := imagetest.StartFor(t, "user:hunter2pass"), severalPlatforms(t)
	_, err := registry.Push("hub/library/base:1", index)
	_, loneErr := registry.Push("hub/library/base:lone", marked(t, "s390x"))
	_, otherErr := registry.Push("other/app:1", marked(t, "s390x"))
	must(t, errors.Join(err, loneErr, otherErr))
	registries := image.Registries{Mirrors: map[string]string{"Default": registry.Address + "/hub/"}}
	_, err = registries.Open(t.Context(), "base:1", "")
	wantInputError(t, err, "docker login")

	login := base64.StdEncoding.EncodeToString([]byte("user:hunter2pass"))
	must(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, registry.Address, login), 0o600))
	for _, test := range [][3]string{
		{"base:1", "", runtime.GOARCH}, {"base:1", "linux/arm", "arm/v7"}, {name.DefaultRegistry + "/library/base:1", "Linux/ARM/v6", "arm/v6"}, {"base:lone", "", "s390x"},
		{"base:1", "linux/arm/v5"}, {"base:lone", "linux/arm"}, {"base:2"}, {"absent"},
	} {
		if got, err := markOf(registries.Open(t.Context(), test[0], test[1])); got != test[2] || errors.Is(err, image.ErrNotFound) != (got == "") || strings.Contains(fmt.Sprint(err), "unknown/") {
			t.Errorf("%q: got %q, %v", test, got, err)
		}
	}
	digest, err := index.Digest()
	must(t, err)
	img, err := registries.Open(t.Context(), "base:gone@"+digest.String(), "")
	if img.Close(); err != nil || img.IndexDigest != digest.String() {
		t.Errorf("got %s, %v", img.IndexDigest, err)
	}
	tags, tagsErr := registries.Tags(t.Context(), "base")
	repositories, err := registries.Catalog(t.Context(), name.DefaultRegistry)
	if got := fmt.Sprint(slices.Sorted(slices.Values(tags)), tagsErr, repositories, err); got != "[1 lone] <nil> [library/base] <nil>" {
		t.Error(got)
	}
}

func TestARootComesThroughAMirror(t *testing.T) {
	server, roots := newRegistry(t), newRoots(t)
	server.push(t, imageOf(t, hollow("")))
	roots.Mirrors = map[string]string{"default": server.address}
	if root := prepare(t, roots, config.Root{Image: "team/builder:1"}); strings.Contains(root.String(), server.address) {
		t.Errorf("%s names the mirror, so no other machine could replay a proof", root)
	}
}

func TestListsArePagedToTheEndButNotForEver(t *testing.T) {
	newRoots(t)
	server := newRegistry(t)
	server.answer(func(w http.ResponseWriter, r *http.Request) bool {
		last, names := r.URL.Query().Get("last"), ""
		if strings.Contains(r.URL.Path, "endless") {
			names = strings.Repeat(`"a",`, 100_000)
		}
		if len(last) < 2 || names != "" {
			w.Header().Set("Link", fmt.Sprintf(`<%s?last=%sa>; rel="next"`, r.URL.Path, last))
		}
		fmt.Fprintf(w, `{"tags":[%s"%[2]sa"],"repositories":["%[2]sa"]}`, names, strings.Repeat("a", len(last)))
		return true
	})
	registries := image.Registries{}.Naming(server.address + "/app")
	tags, tagsErr := registries.Tags(t.Context(), server.address+"/app")
	repositories, err := registries.Catalog(t.Context(), server.address)
	if got := fmt.Sprint(tags, tagsErr, repositories, err); got != "[a aa aaa] <nil> [a aa aaa] <nil>" {
		t.Error(got)
	}
	if _, err := registries.Tags(t.Context(), server.address+"/endless"); !strings.Contains(fmt.Sprint(err), "exceeds the limit") {
		t.Error(err)
	}
}

func TestKeptLayersAreChecked(t *testing.T) {
	newRoots(t)
	server, img := newRegistry(t), marked(t, "arm")
	reference := server.push(t, img).Image
	manifest, err := img.Manifest()
	must(t, err)
	registries, pulls := image.Registries{BlobCache: t.TempDir()}.Naming(reference), make(chan bool, 9)
	server.answer(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, manifest.Layers[0].Digest.Hex) {
			pulls <- true
		}
		return false
	})
	expect := func(want string, wantPulls int) {
		t.Helper()
		if got := fmt.Sprint(markOf(registries.Open(t.Context(), reference, ""))); !strings.Contains(got, want) || len(pulls) != wantPulls {
			t.Errorf("got %s after %d pulls, want %s after %d", got, len(pulls), want, wantPulls)
		}
	}
	expect("arm<nil>", 1)
	expect("arm<nil>", 1)
	kept := filepath.Join(registries.BlobCache, "sha256-"+manifest.Layers[0].Digest.Hex)
	data, err := os.ReadFile(kept)
	must(t, err)
	data[4]++ // gzip's time stamp, which only the digest covers
	must(t, os.WriteFile(kept, data, 0o600))
	expect("checksum", 1)
	expect("arm<nil>", 2)
}

func archiveOf(t testing.TB, files imagetest.Files) string {
	t.Helper()
	data, err := files.Tar()
	path := filepath.Join(t.TempDir(), "image")
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func gzipped(t *testing.T, path string) string {
	t.Helper()
	data, readErr := os.ReadFile(path)
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	must(t, errors.Join(readErr, err, w.Close(), os.WriteFile(path+".gz", out.Bytes(), 0o600)))
	return path + ".gz"
}

// savedByDocker has plain layers, the first a link to its twin.
func savedByDocker(layer, claimed []byte) imagetest.Files {
	id, _, _ := v1.SHA256(bytes.NewReader(claimed))
	return imagetest.Files{
		"manifest.json": `[{"Config":"c.json","Layers":["b/layer.tar","a/layer.tar"]}]`, "a/layer.tar": string(layer), "b/layer.tar": "-> ../a/layer.tar",
		"c.json": fmt.Sprintf(`{"os":"linux","architecture":"arm","rootfs":{"diff_ids":[%[1]q,%[1]q]}}`, id),
	}
}

func TestLocalImages(t *testing.T) {
	dir, saved := t.TempDir(), filepath.Join(t.TempDir(), "saved.tar")
	_, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: severalPlatforms(t)}))
	must(t, errors.Join(err, tarball.WriteToFile(saved, name.MustParseReference("builder.test/a"), marked(t, "arm/v7"))))
	files, err := imagetest.ReadFiles(dir)
	must(t, err)
	layer, err := imagetest.Files{"mark": "<arm/v7>"}.Tar()
	must(t, err)
	for _, path := range []string{dir, saved, gzipped(t, saved), archiveOf(t, files), gzipped(t, archiveOf(t, files)), archiveOf(t, savedByDocker(layer, layer))} {
		if got, err := markOf(image.OpenLocal(path, "linux/arm")); got != "arm/v7" || err != nil || !image.IsLocal(path) {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
	if image.IsLocal(filepath.Dir(saved)) || image.IsLocal(filepath.Join(dir, "index.json")) {
		t.Error("something else was taken for an image")
	}
	must(t, os.Truncate(saved, 1500))
	for want, path := range map[string]string{
		"fails its checksum":  archiveOf(t, savedByDocker(layer, nil)),
		"not a whole tar":     saved,
		"not `docker export`": archiveOf(t, imagetest.Files{"etc/passwd": ""}),
		"several images":      archiveOf(t, imagetest.Files{"manifest.json": "[{},{}]"}),
	} {
		_, err := markOf(image.OpenLocal(path, ""))
		wantInputError(t, err, want)
	}
}

func FuzzLocalImage(f *testing.F) {
	seed := savedByDocker(nil, nil)
	f.Add("manifest.json", seed["manifest.json"])
	f.Add("c.json", seed["c.json"])
	f.Add("index.json", `{"manifests":[{"mediaType":"application/vnd.oci.image.manifest.v1+json"}]}`)
	f.Fuzz(func(t *testing.T, name, content string) {
		files := savedByDocker(nil, nil)
		if files[name] = strings.TrimLeft(content, "-="); !slices.Contains([]string{"manifest.json", "c.json", "index.json"}, name) {
			return
		}
		img, err := image.OpenLocal(archiveOf(t, files), "")
		if err != nil {
			wantInputError(t, err, "image")
			return
		}
		defer img.Close()
		if layers, err := img.Layers(); err != nil || len(layers) != len(img.Origins(nil)) {
			t.Errorf("%d layers, %v", len(layers), err)
		}
	})
}
