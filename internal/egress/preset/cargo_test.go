package preset

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/guest"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// The test binary is also the guest.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == wire.GuestCommand {
		os.Exit(guest.Main())
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// useMirror serves the crate "answer", and sets cargo up to use it. An empty
// downloads keeps the crate beside the index.
func useMirror(t *testing.T, downloads string) {
	t.Helper()
	var crate bytes.Buffer
	zipped := gzip.NewWriter(&crate)
	archive := tar.NewWriter(zipped)
	for name, content := range map[string]string{"Cargo.toml": "[package]\nname = 'answer'\nversion = '1.0.0'\n", "src/lib.rs": "pub const IS: u8 = 42;"} {
		must(t, archive.WriteHeader(&tar.Header{Name: "answer-1.0.0/" + name, Mode: 0o644, Size: int64(len(content))}))
		_, err := archive.Write([]byte(content))
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), zipped.Close()))
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	if downloads == "" {
		downloads = server.URL + "/crates"
	}
	for path, body := range map[string]string{
		"/index/config.json":            fmt.Sprintf(`{"dl": %q}`, downloads),
		"/index/an/sw/answer":           fmt.Sprintf(`{"name":"answer","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256(crate.Bytes())),
		"/crates/answer/1.0.0/download": crate.String(),
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	home := t.TempDir()
	settings := fmt.Sprintf("source.crates-io.replace-with = 'm'\nsource.m.registry = 'sparse+%s/index/'\nregistry.token = 'hunter2pass'\n", server.URL)
	must(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte(settings), 0o600))
	t.Setenv("CARGO_HOME", home)
}

func TestCargoBuildsFromTheOperatorsMirror(t *testing.T) {
	useMirror(t, "")
	var access Access
	must(t, access.Add(t.Context(), "cargo"))
	tools := t.TempDir()
	must(t, os.WriteFile(filepath.Join(tools, "cargo-fuzz"), []byte("#!/bin/sh\necho fuzzing\n"), 0o755))
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	for _, level := range sandbox.ContainerLevels() {
		t.Run(string(level), func(t *testing.T) {
			dir := t.TempDir()
			t.Cleanup(func() { must(t, disk.RemoveAll(dir)) })
			gate := egress.NewGate(access.Policy, egress.HostNetwork(), func(egress.Decision) {})
			defer gate.Close()
			box, err := (&sandbox.Manager{Dir: dir}).Start(t.Context(), sandbox.Spec{Name: "app", Level: level, Gate: gate, Env: access.Env, Rust: true})
			must(t, err)
			defer box.Close()
			var out bytes.Buffer
			status, err := box.Exec(sandbox.Command{Stdout: &out, Args: sandbox.Shell(`
				cargo init -q --vcs none; echo 'answer = "1"' >> Cargo.toml
				echo 'fn main() { println!("{}", answer::IS) }' > src/main.rs
				cargo fetch -q; cargo run -q --offline; cargo fuzz; env; cat /.cargo/*`)})
			if got := out.String(); err != nil || status != 0 || !strings.HasPrefix(got, "42\nfuzzing\n") || strings.Contains(got, "hunter2pass") {
				t.Errorf("status %d, %v:\n%s", status, err, got)
			}
		})
	}
}

func TestARegistryCannotOpenAPrivateAddress(t *testing.T) {
	unnamed := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the host followed a redirect to an unnamed address")
	}))
	defer unnamed.Close()
	downloads := httptest.NewServer(http.RedirectHandler(unnamed.URL, http.StatusFound))
	defer downloads.Close()
	useMirror(t, downloads.URL+"/{prefix}/{crate}-{version}.crate")
	rule, err := egress.ParseAllow(downloads.Listener.Addr().String(), "test")
	must(t, err)
	access := Access{Policy: egress.Policy{Allow: []egress.Rule{rule}}}
	must(t, access.Add(t.Context(), "cargo"))
	if d, _ := egress.ParseDestination(unnamed.Listener.Addr().String(), 0); access.Policy.Decide(d).Allowed {
		t.Errorf("the registry opened %s", d)
	}
}
