package image_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// mirror is a Debian repository on loopback, and the only source that apt has.
type mirror struct {
	*httptest.Server
	dir, index string
	// marker is a file on the host that no script or hook may create.
	marker string
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
}

func newMirror(t *testing.T) *mirror {
	t.Helper()
	m, etc := &mirror{dir: t.TempDir(), marker: filepath.Join(t.TempDir(), "ran")}, t.TempDir()
	m.Server = httptest.NewServer(http.FileServer(http.Dir(m.dir)))
	t.Cleanup(m.Close)
	writeFiles(t, etc, map[string]string{
		"sources.list": "deb [trusted=yes] " + m.URL + " ./\n",
		"apt.conf":     fmt.Sprintf("Dir::Etc %q;\nAcquire::Retries 0;\nAcquire::http::Proxy DIRECT;\nAPT::Update::Post-Invoke { \"touch %s\"; };\n", etc, m.marker),
	})
	t.Setenv("APT_CONFIG", filepath.Join(etc, "apt.conf"))
	m.publish(t, "base", "Essential: yes\n", systemWith(t, "sh", "bash", "ls", "stat", "cat", "ldconfig"))
	return m
}

func (m *mirror) publish(t *testing.T, name, fields string, files map[string]string) {
	t.Helper()
	control := fmt.Sprintf("Package: %s\nVersion: 1:1.0\nArchitecture: all\nMaintainer: test\nDescription: test\n%s", name, fields)
	source, file := t.TempDir(), filepath.Join(m.dir, name+".deb")
	writeFiles(t, source, files)
	writeFiles(t, source, map[string]string{"DEBIAN/control": control})
	if out, err := exec.Command("dpkg-deb", "--nocheck", "-Znone", "--build", source, file).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	archive, err := os.ReadFile(file)
	must(t, err)
	m.index += fmt.Sprintf("%sFilename: ./%s.deb\nSize: %d\nSHA256: %x\n\n", control, name, len(archive), sha256.Sum256(archive))
	writeFiles(t, m.dir, map[string]string{"Packages": m.index})
}

func (m *mirror) publishGreeter(t *testing.T, name, fields string, priority int) {
	t.Helper()
	m.publish(t, name, fields, map[string]string{
		"usr/bin/" + name: "#!/bin/sh\necho " + name,
		"DEBIAN/postinst": fmt.Sprintf(`#!/bin/sh
set -e
touch %s
me=%s
[ "$1" = configure ] && update-alternatives --quiet --install /usr/bin/greet greet /usr/bin/$me %d \
	--slave /usr/bin/wave wave /bin/$me --slave /usr/bin/dangling dangling /absent --slave /bin/ls ls /bin/$me
`, m.marker, name, priority),
	})
}

func TestSandboxesRunOnPackages(t *testing.T) {
	m := newMirror(t)
	m.publishGreeter(t, "hello", "Depends: warm\nRecommends: extra\n", 10)
	m.publishGreeter(t, "warm", "", 20)
	m.publishGreeter(t, "g++", "", 5)
	m.publishGreeter(t, "extra", "", 30)
	for _, level := range sandbox.ContainerLevels() {
		t.Run(string(level), func(t *testing.T) {
			roots := newRoots(t)
			roots.Level = level
			root := prepare(t, roots, config.Root{Packages: []string{"hello"}}, "g++")
			expectOutput(t, start(t, roots, sandbox.Spec{Level: level, Root: root}),
				"hello; g++; greet; wave; ls /etc/ld.so.cache /usr/bin/sh; [ ! -L /usr/bin/dangling ]", "hello g++ warm warm /etc/ld.so.cache /usr/bin/sh")
		})
	}
	if _, err := os.Stat(m.marker); err == nil {
		t.Error("a maintainer script or one of apt's hooks ran on the host")
	}
}

func TestPackagesAreKeptByTheirSet(t *testing.T) {
	m, roots := newMirror(t), newRoots(t)
	m.publishGreeter(t, "hello", "", 1)
	root := prepare(t, roots, config.Root{Packages: []string{"hello", "base"}}, "hello")
	pinned := roots.Pinned(root)
	if !strings.HasPrefix(root.String(), "packages:sha256:") || !slices.Equal(pinned.Packages, []string{"base", "hello"}) {
		t.Fatalf("got %s, pinned as %v", root, pinned)
	}
	elsewhere := prepare(t, newRoots(t), pinned)
	m.Close()
	if offline := prepare(t, roots, pinned); offline.String() != root.String() || elsewhere.String() != root.String() {
		t.Errorf("got %s offline and %s elsewhere, want %s", offline, elsewhere, root)
	}
	if _, err := roots.Prepare(t.Context(), config.Root{Packages: []string{"hello"}}, nil); err == nil || fault.IsInput(err) {
		t.Errorf("with the mirror down got %v, want a failure of the machine", err)
	}
}

func TestUnusablePackagesAreInputErrors(t *testing.T) {
	m, roots := newMirror(t), newRoots(t)
	m.publishGreeter(t, "hello", "Depends: missing-library\n", 1)
	for name, want := range map[string]string{
		"absent": "absent", "ba.e": "ba.e", "hello": "missing-library",
		"-oDebug::x=1": "not the name", "base-": "not the name", "./base.deb": "not the name",
	} {
		_, err := roots.Prepare(t.Context(), config.Root{Packages: []string{name}}, nil)
		wantInputError(t, err, want)
	}
}

func TestNoSettingsMeanTheHost(t *testing.T) {
	roots := newRoots(t)
	if root := prepare(t, roots, config.Root{}, "clang"); root.String() != "host" || !roots.Pinned(root).IsHost() {
		t.Errorf("got %s", root)
	}
}
