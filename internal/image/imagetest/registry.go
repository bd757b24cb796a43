// Package imagetest gives tests a real registry on loopback, small images made
// from files, and a real Debian base.
package imagetest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

const registrySettings = `version: 0.1
log: {level: info}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: "127.0.0.1:0"}
`

// Registry is a running docker-registry.
type Registry struct {
	// Address is 127.0.0.1:PORT.
	Address string

	login authn.Authenticator
	log   string
	cmd   *exec.Cmd
}

// Start runs a registry that keeps its files in dir. A login, USER:PASSWORD, makes it private.
func Start(dir, login string) (*Registry, error) {
	r := &Registry{login: authn.Anonymous, log: filepath.Join(dir, "log")}
	settings := fmt.Sprintf(registrySettings, filepath.Join(dir, "data"))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if user, password, isPrivate := strings.Cut(login, ":"); isPrivate {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "htpasswd"), fmt.Appendf(nil, "%s:%s\n", user, hash), 0o600)); err != nil {
			return nil, err
		}
		settings += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", filepath.Join(dir, "htpasswd"))
		r.login = &authn.Basic{Username: user, Password: password}
	}
	log, err := os.Create(r.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	r.cmd = exec.Command("docker-registry", "serve", filepath.Join(dir, "config.yml")) //nolint:noctx // Stop ends it
	r.cmd.Stdout, r.cmd.Stderr, r.cmd.Env = log, log, []string{}
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "config.yml"), []byte(settings), 0o600), r.cmd.Start()); err != nil {
		return nil, err
	}
	return r, r.awaitAddress()
}

func (r *Registry) awaitAddress() error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		_, rest, _ := strings.Cut(r.Log(), "listening on ")
		address, _, whole := strings.Cut(rest, `"`)
		if _, _, err := net.SplitHostPort(address); whole && err == nil {
			r.Address = address
			return nil
		}
	}
	r.Stop()
	return fmt.Errorf("docker-registry did not start: %s", r.Log())
}

// StartFor is Start for the length of a test, which is skipped without the program.
func StartFor(t testing.TB, login string) *Registry {
	t.Helper()
	r, err := Start(t.TempDir(), login)
	if errors.Is(err, exec.ErrNotFound) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Stop)
	return r
}

// Stop ends the registry. It may be called twice.
func (r *Registry) Stop() { _, _ = r.cmd.Process.Kill(), r.cmd.Wait() }

// Log returns what the registry has printed, which includes a line for each request.
func (r *Registry) Log() string {
	log, _ := os.ReadFile(r.log)
	return string(log)
}

// Push stores an image or an index as a name such as "library/debian:12", and returns its whole reference.
func (r *Registry) Push(tag string, content remote.Taggable) (string, error) {
	reference, err := name.NewTag(r.Address + "/" + tag)
	if err != nil {
		return "", err
	}
	return reference.String(), remote.Push(reference, content, remote.WithAuth(r.login))
}

// Pulled counts the blobs, settings included, that have been asked for.
func (r *Registry) Pulled() int {
	count := 0
	for line := range strings.Lines(r.Log()) {
		if strings.Contains(line, `"GET /v2/`) && strings.Contains(line, "/blobs/") {
			count++
		}
	}
	return count
}
