// Package oci is the sandbox driver for OCI runtimes: runc and gVisor's runsc.
package oci

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

// Runtime is an OCI runtime's program.
type Runtime struct {
	Program string `json:"program"`
	GVisor  bool   `json:"gvisor"`
	// Skeletons keeps root directories between containers.
	Skeletons string `json:"-"`
}

// container is a started runtime.
type container struct {
	*driver.Process
	stream io.ReadWriteCloser
	cgroup *cgroup
}

const (
	runtimeFile = "runtime.json"
	gracePeriod = 3 * time.Second
)

// Start runs the guest in a new container.
func (r Runtime) Start(_ context.Context, config driver.Config) (driver.Instance, error) {
	b, err := newBundle(r, config)
	if err != nil {
		return nil, err
	}
	cmd := r.command(context.Background(), config.Dir, append(b.flags(), "run", "--bundle", b.visibleDir, b.id)...)
	if r.GVisor {
		// runsc takes its sandbox down with it. runc would not, and relies on the guest.
		cmd.SysProcAttr = driver.DieWithCaulk()
	}
	process, stream, err := driver.LaunchPiped(cmd, b.show)
	if err != nil {
		return nil, err
	}
	return &container{process, stream, b.cgroup}, nil
}

// Engine returns the first line that the runtime prints about itself.
func (r Runtime) Engine(ctx context.Context) (name, version string) {
	name = filepath.Base(r.Program)
	out, _ := exec.CommandContext(ctx, r.Program, "--version").Output()
	first, _, _ := strings.Cut(string(out), "\n")
	if info, err := buildinfo.ReadFile(r.Program); err == nil && strings.HasSuffix(first, "VERSION_MISSING") {
		return name, info.Main.Version // a runsc from `go install` does not know its own
	}
	return name, strings.TrimPrefix(first, name+" version ")
}

func (r Runtime) command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.Program, append([]string{"--root", filepath.Join(dir, "state")}, args...)...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func (c *container) Stream() io.ReadWriteCloser { return c.stream }

func (c *container) Stop() {
	_ = c.stream.Close()
	if !c.ExitsWithin(gracePeriod) {
		for _, pid := range driver.Descendants(c.Pid()) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		c.Kill()
	}
}

func (c *container) MemoryLimitBy() string {
	if c.cgroup == nil {
		return driver.ByWatching
	}
	return driver.ByCgroup
}

func (c *container) OutOfMemory() bool   { return c.cgroup != nil && c.cgroup.killed() }
func (c *container) Usage() driver.Usage { return driver.UsageOf(driver.Descendants(c.Pid())) }
func (c *container) Sync(string) error   { return nil }

// Remove deletes the container that was started in dir, by this process or by
// one that is dead, and then dir.
func Remove(dir string) error {
	id := filepath.Base(dir)
	var r Runtime
	if leftover, _ := filepath.Glob(filepath.Join(dir, "state", id+"*")); len(leftover) > 0 && disk.ReadJSON(filepath.Join(dir, runtimeFile), &r) == nil {
		ctx, cancel := context.WithTimeout(context.Background(), 10*gracePeriod)
		defer cancel()
		_ = r.command(ctx, dir, "delete", "--force", id).Run() // fails for one that never started
	}
	removeCgroups(id)
	err := disk.RemoveAll(dir)
	if errors.Is(err, fs.ErrPermission) && removeAsSubordinates(context.Background(), dir) == nil {
		return nil
	}
	if err != nil {
		return fmt.Errorf("removing a finished sandbox: %w", err)
	}
	return nil
}
