// Package oci is the sandbox driver for OCI runtimes: runc and gVisor's runsc.
// It starts the guest, returns its stream, and stops everything.
package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
)

// Runtime is an OCI runtime's program.
type Runtime struct {
	Program string `json:"program"`
	GVisor  bool   `json:"gvisor"`
}

// Access is what a sandbox may do to a mounted directory.
type Access int

// The kinds of access. Under gVisor, one CopyOnWrite mount makes all Writable
// ones copy-on-write too.
const (
	ReadOnly Access = iota
	CopyOnWrite
	Writable
)

// Mount shows the host's Source at Target.
type Mount struct {
	Source, Target string
	Access         Access
}

// Root describes a root file system. Paths are absolute.
type Root struct {
	Mounts []Mount
	Files  map[string][]byte
	Links  map[string]string
}

// Config describes one container.
type Config struct {
	// Dir is an existing private directory. Its name identifies the container.
	Dir string
	// Skeletons keeps root directories between containers.
	Skeletons string
	Root      Root
	Args, Env []string
	// ManyUsers gives the container a whole system's ids, and the system calls that mount.
	ManyUsers bool

	MemoryBytes int64
	FileBytes   int64
	Processes   int
}

// Container is a started runtime.
type Container struct {
	// Stream is the first process's standard input and output.
	Stream io.ReadWriteCloser
	// Exited is closed when the runtime has exited.
	Exited <-chan struct{}

	bundle  *bundle
	process *os.Process
}

type pipes struct{ in, out *os.File }

func (p pipes) Read(b []byte) (int, error)  { return p.in.Read(b) }
func (p pipes) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p pipes) Close() error                { return errors.Join(p.out.Close(), p.in.Close()) }

const (
	runtimeFile = "runtime.json"
	runtimeLog  = "runtime.log"
	gracePeriod = 3 * time.Second
)

// Start runs config.Args in a new container.
func (r Runtime) Start(config Config) (*Container, error) {
	b, err := newBundle(r, config)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(config.Dir, runtimeLog))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	guestIn, toGuest, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer guestIn.Close()
	fromGuest, guestOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, toGuest.Close())
	}
	defer guestOut.Close()

	stream := pipes{fromGuest, toGuest}
	cmd := r.command(context.Background(), config.Dir, append(b.flags(), "run", "--bundle", b.visibleDir, b.id)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = guestIn, guestOut, log
	exited, err := launch(cmd, b)
	if err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return &Container{Stream: stream, Exited: exited, bundle: b, process: cmd.Process}, nil
}

func (r Runtime) command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.Program, append([]string{"--root", filepath.Join(dir, "state")}, args...)...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	// In a session of its own it has no terminal, and Ctrl-C goes to caulk alone.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// Stop ends the container, and returns once its processes are gone.
func (c *Container) Stop() {
	_ = c.Stream.Close()
	select {
	case <-c.Exited:
	case <-time.After(gracePeriod):
		for _, pid := range descendants(c.process.Pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		_ = c.process.Kill()
		<-c.Exited
	}
}

// Log returns the end of what the runtime and the guest said about themselves.
func (c *Container) Log() string {
	const most = 2000
	f, err := os.Open(filepath.Join(c.bundle.Dir, runtimeLog))
	if err != nil {
		return ""
	}
	defer f.Close()
	_, _ = f.Seek(-most, io.SeekEnd) // a shorter log is read whole
	data, _ := io.ReadAll(io.LimitReader(f, most))
	return strings.TrimSpace(string(data))
}

// KernelLimitsMemory reports whether a cgroup enforces the memory limit.
// Otherwise the caller must watch Usage.
func (c *Container) KernelLimitsMemory() bool { return c.bundle.cgroup != nil }

// OutOfMemory reports whether the kernel killed a process over the memory limit.
func (c *Container) OutOfMemory() bool { return c.bundle.cgroup != nil && c.bundle.cgroup.killed() }

// Usage measures the container's processes from the host.
func (c *Container) Usage() Usage { return usageOf(descendants(c.process.Pid)) }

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
