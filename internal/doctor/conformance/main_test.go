package conformance_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"go.uber.org/goleak"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/doctor/conformance"
	"github.com/caulk-project/caulk/internal/sandbox"
	_ "github.com/caulk-project/caulk/internal/sandbox/guest" // the test's binary is its sandboxes' guest
	"github.com/caulk-project/caulk/internal/sandbox/vm/firecrackertest"
)

// The test binary is also the guest, a client inside the sandbox, a host that gets killed, and a stand-in for Firecracker.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == conformance.Command {
		os.Exit(conformance.Main(os.Args[2:]))
	}
	firecrackertest.Intercept()
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// conform makes every check but those that cannot apply to a level.
func conform(t *testing.T, manager *sandbox.Manager, level sandbox.Level) {
	t.Helper()
	for _, check := range conformance.Checks() {
		t.Run(check.Name, func(t *testing.T) {
			t.Parallel()
			skipped, err := check.Run(t.Context(), manager, level)
			must(t, err)
			hasManyUsers := manager.Driver(level) == sandbox.OCI && (os.Geteuid() == 0 || level == sandbox.GVisor || os.Getenv(withSubordinates) != "")
			if skipped != "" && (check.Name != "01-containers" || level == sandbox.MicroVM) && (check.Name != "07-many-users" || hasManyUsers) {
				t.Errorf("it was not made: %s", skipped)
			}
		})
	}
}

func newManager(t *testing.T) *sandbox.Manager {
	dir := t.TempDir()
	t.Cleanup(func() { must(t, disk.RemoveAll(dir)) })
	return &sandbox.Manager{Dir: dir}
}

func TestOCI(t *testing.T) {
	for _, level := range sandbox.ContainerLevels() {
		t.Run(string(level), func(t *testing.T) { conform(t, newManager(t), level) })
	}
}

func TestOCIAsOrdinaryUser(t *testing.T) { asOrdinaryUser(t, "^TestOCI$", nil) }

// withSubordinates is set for tests whose user has subordinate ids.
const withSubordinates = "TEST_WITH_SUBORDINATES"

func TestOCIWithSubordinateIDs(t *testing.T) {
	if _, err := exec.LookPath("newuidmap"); err != nil {
		t.Skip(err)
	}
	asOrdinaryUser(t, "^TestOCI$/container/07-many-users", []string{withSubordinates + "=1"})
}

const user = 65534

// asOrdinaryUser runs some of these tests again without root. Subordinate ids are given in a mount namespace of its own.
func asOrdinaryUser(t *testing.T, tests string, env []string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Log("the tests already run as an ordinary user")
		return
	}
	const script = `[ -z "$` + withSubordinates + `" ] || { echo "$1:1800000000:65536" >ids; chmod 644 ids; mount --bind ids /etc/subuid; mount --bind ids /etc/subgid; }
exec setpriv --reuid "$1" --regid "$1" --clear-groups ./tests -test.v -test.run "$2"`
	dir := ordinaryHome(t)
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec", script, "sh", strconv.Itoa(user), tests)
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + dir + ":/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir}, env...)
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("/07-many-users (")) || bytes.Contains(out, []byte("--- SKIP")) {
		t.Fatalf("%v\n%s", err, out)
	}
}

// ordinaryHome returns a directory of that user's, with these tests and runsc.
func ordinaryHome(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "caulk-user-") //nolint:usetesting // another user cannot enter t.TempDir
	must(t, err)
	t.Cleanup(func() { must(t, disk.RemoveAll(dir)) })
	must(t, os.Chown(dir, user, user))
	self, selfErr := os.Executable()
	runsc, runscErr := (&sandbox.Manager{}).FindEngine(sandbox.GVisor)
	must(t, errors.Join(selfErr, runscErr))
	for name, source := range map[string]string{"tests": self, "runsc": runsc} {
		program, err := os.ReadFile(source)
		must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, name), program, 0o755), os.Chown(filepath.Join(dir, name), user, user)))
	}
	return dir
}
