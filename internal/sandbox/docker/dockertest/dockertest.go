// Package dockertest gives a test a real Docker or Podman of its own, which shares nothing with the machine's.
package dockertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratch is short enough for sockets, and open to another user.
func scratch(t *testing.T, program string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
	dir, err := os.MkdirTemp("", "engine")           //nolint:usetesting // as above
	check(t, errors.Join(err, os.Chmod(dir, 0o711))) //nolint:gosec // as above
	t.Cleanup(func() { check(t, disk.RemoveAll(dir)) })
	return dir
}

// Start runs a Docker daemon with gVisor, in namespaces of its own, and points DOCKER_HOST at it. The group may use it too.
func Start(t *testing.T, group int) {
	t.Helper()
	dir := scratch(t, "dockerd")
	runsc, err := exec.LookPath("runsc")
	if err != nil || os.Geteuid() != 0 {
		t.Skip("a Docker daemon with gVisor needs root and runsc")
	}
	host := "unix://" + dir + "/docker.sock"
	check(t, os.WriteFile(dir+"/daemon.json", []byte("{}"), 0o600))
	// With its own /run, it finds no containerd of the machine's.
	daemon := exec.CommandContext(context.WithoutCancel(t.Context()), "unshare", "--net", "--mount", "sh", "-ec", `mount -t tmpfs tmpfs /run; exec dockerd "$@"`, "sh",
		"--config-file", dir+"/daemon.json", "--host", host, "--group", strconv.Itoa(group), "--data-root", dir+"/data", "--cgroup-parent", "caulk-test",
		"--bridge", "none", "--iptables=false", "--ip-forward=false", "--add-runtime", "runsc="+runsc)
	process, err := driver.Launch(daemon, nil)
	check(t, err)
	t.Cleanup(func() {
		if _ = daemon.Process.Signal(syscall.SIGTERM); !process.ExitsWithin(time.Minute) {
			process.Kill()
		}
	})
	t.Setenv("DOCKER_HOST", host)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	for exec.CommandContext(t.Context(), "docker", "version").Run() != nil {
		if process.ExitsWithin(100 * time.Millisecond) {
			t.Fatal(process.Log())
		}
	}
}

// UsePodman points Podman at storage and settings of the test's.
func UsePodman(t *testing.T) {
	t.Helper()
	dir := scratch(t, "podman")
	for variable, content := range map[string]string{
		"CONTAINERS_STORAGE_CONF": fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = \"%s/data\"\nrunroot = \"%[1]s/run\"\n", dir),
		"CONTAINERS_CONF":         fmt.Sprintf("[containers]\ndefault_ulimits = []\n[engine]\nruntime = \"runc\"\ncgroup_manager = \"cgroupfs\"\nevents_logger = \"none\"\ntmp_dir = \"%s/tmp\"\n", dir),
	} {
		check(t, os.WriteFile(filepath.Join(dir, variable), []byte(content), 0o600))
		t.Setenv(variable, filepath.Join(dir, variable))
	}
	t.Setenv("XDG_RUNTIME_DIR", dir)
	t.Cleanup(func() { // which also ends the process that holds an ordinary user's namespace
		_ = exec.CommandContext(context.WithoutCancel(t.Context()), "podman", "rmi", "--all", "--force").Run()
		_ = exec.CommandContext(context.WithoutCancel(t.Context()), "podman", "system", "migrate").Run()
	})
}
