package image_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
	_ "github.com/caulk-project/caulk/internal/sandbox/guest" // the test's binary is its sandboxes' guest
)

// The test binary is also the guest.
// TestAsOrdinaryUser runs the tests that start sandboxes again without root.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Log("the tests already run as an ordinary user")
		return
	}
	const user = 65534
	dir, err := os.MkdirTemp("", "caulk-user-") //nolint:usetesting // another user cannot enter t.TempDir
	must(t, err)
	t.Cleanup(func() { must(t, disk.RemoveAll(dir)) })
	self, selfErr := os.Executable()
	runsc, runscErr := (&sandbox.Manager{}).FindEngine(sandbox.GVisor)
	must(t, errors.Join(selfErr, runscErr, os.Chown(dir, user, user)))
	for name, source := range map[string]string{"tests": self, "runsc": runsc} {
		program, err := os.ReadFile(source)
		must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, name), program, 0o700), os.Chown(filepath.Join(dir, name), user, user)))
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "tests"), "-test.v", "-test.run", "^TestSandboxesRunOn")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":/usr/bin:/bin:/sbin", "HOME=" + dir, "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: TestSandboxesRunOnAnImage/gvisor")) {
		t.Fatalf("%v\n%s", err, out)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantInputError(t *testing.T, err error, words string) {
	t.Helper()
	if !fault.IsInput(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an input error with %q", err, words)
	}
}

// newRoots has an empty store, and none of the machine's registry logins.
func newRoots(t *testing.T) image.Roots {
	t.Helper()
	dir, docker := t.TempDir(), t.TempDir()
	t.Cleanup(func() { must(t, disk.RemoveAll(dir)) })
	must(t, os.WriteFile(filepath.Join(docker, "config.json"), []byte("{}"), 0o600))
	t.Setenv("DOCKER_CONFIG", docker)
	return image.Roots{Manager: &sandbox.Manager{Dir: dir}}
}

func start(t *testing.T, roots image.Roots, spec sandbox.Spec) *sandbox.Sandbox {
	t.Helper()
	box, err := roots.Manager.Start(t.Context(), spec)
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func expectOutput(t *testing.T, box *sandbox.Sandbox, script, want string) {
	t.Helper()
	var out bytes.Buffer
	status, err := box.Exec(sandbox.Command{Args: sandbox.Shell(script), Stdout: &out})
	if got := strings.Join(strings.Fields(out.String()), " "); err != nil || status != 0 || got != want {
		t.Errorf("%s\ngave status %d, %v and %q, want %q", script, status, err, got, want)
	}
}

// systemWith returns the files of a small system: the host's programs of these
// names in /bin, and the libraries that they and the guest need.
func systemWith(t *testing.T, programs ...string) map[string]string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	sources, linked := map[string]string{}, []string{self}
	for _, name := range programs {
		program, err := exec.LookPath(name)
		if err != nil {
			program = "/sbin/" + name
		}
		sources["bin/"+name], linked = program, append(linked, program)
	}
	listing, _ := exec.Command("ldd", linked...).Output() // it fails for a static program
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(listing), -1) {
		sources[match[1][1:]] = match[1]
	}
	files := map[string]string{}
	for name, source := range sources {
		content, err := os.ReadFile(source)
		must(t, err)
		files[name] = string(content)
	}
	return files
}
