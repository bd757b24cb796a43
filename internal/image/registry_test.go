package image_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// imageOf takes layers of files by name. Content that starts with "-> " makes a symlink.
func imageOf(t *testing.T, layers ...map[string]string) v1.Image {
	t.Helper()
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{
		Env: []string{"PATH=/tools:/bin", "FLAVOUR=plain", "HOME=/root", "GOPATH=/go"},
	}})
	must(t, err)
	for _, files := range layers {
		var buffer bytes.Buffer
		archive := tar.NewWriter(&buffer)
		for _, file := range slices.Sorted(maps.Keys(files)) {
			if target, isLink := strings.CutPrefix(files[file], "-> "); isLink {
				must(t, archive.WriteHeader(&tar.Header{Name: file, Typeflag: tar.TypeSymlink, Linkname: target}))
				continue
			}
			must(t, archive.WriteHeader(&tar.Header{Name: file, Mode: 0o4700, Size: int64(len(files[file]))}))
			_, err := io.WriteString(archive, files[file])
			must(t, err)
		}
		must(t, archive.Close())
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(buffer.Bytes())), nil })
		must(t, err)
		img, err = mutate.AppendLayers(img, layer)
		must(t, err)
	}
	return img
}

// hollow passes for a system, as long as no sandbox starts on it.
func hollow(mark string) map[string]string {
	return map[string]string{"bin/sh": mark, "bin/ls": "", "bin/stat": ""}
}

// testRegistry is a registry on loopback.
type testRegistry struct {
	*httptest.Server
	address string
	// intercept answers a request in the registry's place, if it returns true.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func newRegistry(t *testing.T) *testRegistry {
	t.Helper()
	r, handler := &testRegistry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if intercept := r.intercept.Load(); intercept == nil || !(*intercept)(w, request) {
			handler.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.Close)
	r.address = r.Listener.Addr().String()
	return r
}

func (r *testRegistry) answer(intercept func(http.ResponseWriter, *http.Request) bool) {
	r.intercept.Store(&intercept)
}

func (r *testRegistry) push(t *testing.T, img remote.Taggable) config.Root {
	t.Helper()
	tag, err := name.NewTag(r.address + "/team/builder:1")
	must(t, err)
	must(t, remote.Push(tag, img))
	return config.Root{Image: tag.String()}
}

func rootsAllowing(t *testing.T, address string) image.Roots {
	t.Helper()
	rule, err := egress.ParseAllow(address, "test")
	must(t, err)
	roots := newRoots(t)
	roots.Policy.Allow = []egress.Rule{rule}
	return roots
}

func prepare(t *testing.T, roots image.Roots, settings config.Root, also ...string) sandbox.Root {
	t.Helper()
	root, err := roots.Prepare(t.Context(), settings, also)
	must(t, err)
	return root
}

func TestSandboxesRunOnAnImage(t *testing.T) {
	server, outside := newRegistry(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "secret"), nil, 0o644))
	top := map[string]string{"tools/greet": "#!/bin/sh\necho hello", "data/.wh.old": "", "notes": "top", "shortcut": "-> /data", "etc/passwd": "-> " + outside + "/passwd"}
	// Every place where caulk adds something leads out of the image.
	for _, place := range []string{"work", "home", "tmp", "cache", "proc", "dev", "opt", ".caulk", ".cargo", "usr", "escape"} {
		top[place] = "-> " + outside
	}
	roots := rootsAllowing(t, server.address)
	root := prepare(t, roots, server.push(t, imageOf(t, systemWith(t, "sh", "ls", "stat", "cat"), map[string]string{"data/old": "", "data/new": ""}, top)))
	for _, level := range sandbox.ContainerLevels() {
		t.Run(string(level), func(t *testing.T) {
			box := start(t, roots, sandbox.Spec{Level: level, Root: root})
			expectOutput(t, box, `greet; ls /shortcut/; cat /notes; echo " $FLAVOUR $HOME ${GOPATH-unset}"; stat -c %a /bin/sh; stat -c %U .`, "hello new top plain /home/caulk unset 755 caulk")
			expectOutput(t, box, `for f in /x /notes /data/new /data/x; do (echo >$f) 2>/dev/null && echo wrote $f; done; [ ! -e /escape/secret ]; echo saved >file`, "")
			must(t, box.SaveAs("built"))
			for range 2 { // side by side
				expectOutput(t, start(t, roots, sandbox.Spec{Level: level, Root: root, From: "built", Cache: "go"}), "cat file; echo again >>file; greet", "saved hello")
			}
		})
	}
	if entries, _ := os.ReadDir(outside); len(entries) != 1 {
		t.Errorf("the host followed a symlink: %v", entries)
	}
}

func TestTheHostsToolchainsStandIn(t *testing.T) {
	server, system := newRegistry(t), systemWith(t, "sh", "ls", "stat")
	roots := rootsAllowing(t, server.address)
	bare := prepare(t, roots, server.push(t, imageOf(t, system)))
	expectOutput(t, start(t, roots, sandbox.Spec{Root: bare, Rust: true}), "go env GOOS; command -v cargo", "linux /.caulk/opt/rust/bin/cargo")
	equipped := prepare(t, roots, server.push(t, imageOf(t, system, map[string]string{"tools/go": "", "tools/cargo": "", "tools/rustc": ""})))
	expectOutput(t, start(t, roots, sandbox.Spec{Root: equipped, Rust: true}), "command -v go; command -v cargo", "/tools/go /tools/cargo")
}

func TestAnImageCannotFillASharedCache(t *testing.T) {
	server := newRegistry(t)
	roots := rootsAllowing(t, server.address)
	root := prepare(t, roots, server.push(t, imageOf(t, hollow(""))))
	if _, err := roots.Manager.Start(t.Context(), sandbox.Spec{Root: root, Cache: "go", FillCache: true}); err == nil || !strings.Contains(err.Error(), "fill a cache") {
		t.Errorf("got %v", err)
	}
}

func TestAnImagesProgramsDoNotJudgeTheEngine(t *testing.T) {
	server := newRegistry(t)
	roots := rootsAllowing(t, server.address)
	broken := map[string]string{"bin/ls": "#!/bin/sh\nexit 1", "bin/stat": "#!/bin/sh\nexit 1"}
	root := prepare(t, roots, server.push(t, imageOf(t, systemWith(t, "sh"), broken)))
	for _, level := range sandbox.ContainerLevels() {
		t.Run(string(level), func(t *testing.T) {
			expectOutput(t, start(t, roots, sandbox.Spec{Level: level, Root: root}), "echo started", "started")
		})
	}
}

func TestAPinnedImageOutlivesItsTag(t *testing.T) {
	server, first := newRegistry(t), imageOf(t, hollow("first"))
	roots := rootsAllowing(t, server.address)
	settings := server.push(t, first)
	root := prepare(t, roots, settings)
	digest, err := first.Digest()
	must(t, err)
	if want := fmt.Sprintf("image:%s/team/builder@%s", server.address, digest); root.String() != want {
		t.Fatalf("got %s, want %s", root, want)
	}
	server.push(t, imageOf(t, hollow("second")))
	if moved := prepare(t, roots, settings); moved.String() == root.String() {
		t.Error("the tag was not looked up again")
	}
	elsewhere := prepare(t, rootsAllowing(t, server.address), roots.Pinned(root))
	server.Close()
	if offline := prepare(t, roots, roots.Pinned(root)); offline.String() != root.String() || elsewhere.String() != root.String() {
		t.Errorf("got %s offline and %s elsewhere, want %s", offline, elsewhere, root)
	}
}

func TestAnIndexGivesThisMachinesImage(t *testing.T) {
	server := newRegistry(t)
	entry := func(architecture string, files map[string]string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: imageOf(t, files), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}}
	}
	index := mutate.AppendManifests(empty.Index, entry("other", nil), entry(runtime.GOARCH, hollow("")))
	digest, err := index.Digest()
	must(t, err)
	if root := prepare(t, rootsAllowing(t, server.address), server.push(t, index)); !strings.HasSuffix(root.String(), digest.String()) {
		t.Errorf("got %s, want the index's digest %s", root, digest)
	}
}

func TestRunsThatWantOneImageShareOnePull(t *testing.T) {
	server, img := newRegistry(t), imageOf(t, hollow(""))
	roots, settings := rootsAllowing(t, server.address), server.push(t, img)
	var blobs atomic.Int32
	server.answer(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/blobs/") {
			blobs.Add(1)
		}
		return false
	})
	var runs errgroup.Group
	for range 4 {
		runs.Go(func() error { _, err := roots.Prepare(t.Context(), settings, nil); return err })
	}
	must(t, runs.Wait())
	if blobs.Load() != 2 {
		t.Errorf("%d blobs were fetched, want the settings and one layer", blobs.Load())
	}
}

func TestAPullReachesOnlyAddressesThatTheOperatorNamed(t *testing.T) {
	server, unnamed := newRegistry(t), newRegistry(t)
	unnamed.answer(func(_ http.ResponseWriter, r *http.Request) bool { t.Errorf("%s was requested", r.URL); return false })
	roots, settings := rootsAllowing(t, server.address), server.push(t, imageOf(t, hollow("")))
	byName := func(s string) string { return strings.Replace(s, "127.0.0.1", "localhost", 1) }
	for _, address := range []string{unnamed.address, byName(unnamed.address)} {
		_, err := roots.Prepare(t.Context(), config.Root{Image: address + "/a"}, nil)
		wantInputError(t, err, "egress.allow")
	}
	prepare(t, rootsAllowing(t, byName(server.address)), config.Root{Image: byName(settings.Image)})

	server.answer(func(w http.ResponseWriter, r *http.Request) bool {
		isBlob := strings.Contains(r.URL.Path, "/blobs/")
		if isBlob {
			http.Redirect(w, r, byName(unnamed.URL)+r.URL.Path, http.StatusFound)
		}
		return isBlob
	})
	_, err := roots.Prepare(t.Context(), settings, nil)
	wantInputError(t, err, "egress.allow")
}

func TestAChangedLayerIsRefusedAndNotKept(t *testing.T) {
	server, img := newRegistry(t), imageOf(t, hollow("a"))
	roots, settings := rootsAllowing(t, server.address), server.push(t, img)
	manifest, err := img.Manifest()
	must(t, err)
	layer, err := img.LayerByDigest(manifest.Layers[0].Digest)
	must(t, err)
	content, err := layer.Compressed()
	must(t, err)
	changed, err := io.ReadAll(content)
	must(t, err)
	changed[4]++ // gzip's time stamp, which only the digest covers
	server.answer(func(w http.ResponseWriter, r *http.Request) bool {
		isLayer := strings.HasSuffix(r.URL.Path, manifest.Layers[0].Digest.Hex)
		if isLayer {
			_, _ = w.Write(changed)
		}
		return isLayer
	})
	if _, err := roots.Prepare(t.Context(), settings, nil); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
	if kept, err := roots.Manager.RemoveRoots(); kept != 0 || err != nil {
		t.Errorf("%d roots were kept, %v", kept, err)
	}
}

func TestALoginComesFromDockersHelper(t *testing.T) {
	server := newRegistry(t)
	roots, settings := rootsAllowing(t, server.address), server.push(t, imageOf(t, hollow("")))
	server.answer(func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		if password != "hunter2pass" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		}
		return password != "hunter2pass"
	})
	_, err := roots.Prepare(t.Context(), settings, nil)
	wantInputError(t, err, "docker login")

	docker := os.Getenv("DOCKER_CONFIG")
	must(t, os.WriteFile(filepath.Join(docker, "config.json"), fmt.Appendf(nil, `{"credHelpers": {%q: "test"}}`, server.address), 0o600))
	must(t, os.WriteFile(filepath.Join(docker, "docker-credential-test"), []byte("#!/bin/sh\necho '{\"Username\": \"u\", \"Secret\": \"hunter2pass\"}'"), 0o700))
	t.Setenv("PATH", docker+":"+os.Getenv("PATH"))
	prepare(t, roots, settings)
}

func TestUnusableImagesAreInputErrors(t *testing.T) {
	server := newRegistry(t)
	roots := rootsAllowing(t, server.address)
	foreign, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "other"})
	must(t, err)
	for want, img := range map[string]v1.Image{
		"no sh, stat on its PATH": imageOf(t, map[string]string{"bin/ls": "", "bin/sh": "-> /usr/bin/sh"}),
		`built for "linux/other"`: foreign,
	} {
		_, err := roots.Prepare(t.Context(), server.push(t, img), nil)
		wantInputError(t, err, want)
	}
	_, err = roots.Prepare(t.Context(), config.Root{Image: server.address + "/absent"}, nil)
	wantInputError(t, err, "check the name")
}

func TestOnlyTheOperatorNamesAnImageOnDisk(t *testing.T) {
	img, dir, archive := imageOf(t, hollow("")), t.TempDir(), filepath.Join(t.TempDir(), "saved.tar")
	_, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: img}))
	must(t, err)
	must(t, tarball.WriteToFile(archive, name.MustParseReference("builder.test/a"), img))
	id, err := img.ConfigName()
	must(t, err)
	for _, path := range []string{dir, archive} {
		roots := newRoots(t)
		if root, err := roots.Load(t.Context(), path); err != nil || root.String() != "local-image:"+id.String() {
			t.Errorf("%s: got %s, %v", path, root, err)
		}
		_, err := roots.Prepare(t.Context(), config.Root{Image: path}, nil)
		wantInputError(t, err, "does not name an image in a registry")
	}
}

func TestRemovingRootsSparesThoseInUse(t *testing.T) {
	server := newRegistry(t)
	roots := rootsAllowing(t, server.address)
	idle := prepare(t, roots, server.push(t, imageOf(t, hollow(""))))
	box := start(t, roots, sandbox.Spec{Root: prepare(t, roots, server.push(t, imageOf(t, systemWith(t, "sh", "ls", "stat"))))})
	if removed, err := roots.Manager.RemoveRoots(); removed != 1 || err != nil {
		t.Errorf("removed %d, %v", removed, err)
	}
	expectOutput(t, box, "ls /bin", "ls sh stat")
	if _, err := roots.Manager.Start(t.Context(), sandbox.Spec{Root: idle}); err == nil || !strings.Contains(err.Error(), "is gone") {
		t.Errorf("got %v", err)
	}
}
