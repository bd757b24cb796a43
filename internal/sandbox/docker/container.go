package docker

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const (
	// engineFile is in a sandbox's directory for as long as the engine may have its container.
	engineFile  = "engine.json"
	gracePeriod = 10 * time.Second
)

// container is a started client.
type container struct {
	*driver.Process
	engine  Engine
	dir     string
	stream  io.ReadWriteCloser
	dismiss func()

	mu sync.Mutex
	// first is the host's id for the container's first process, once it is known.
	first  int
	forced bool
}

// SharesUser reports whether the kernel counts a sandbox's processes together with its user's others.
func (e Engine) SharesUser() bool { return !e.rootless && e.Runtime == "" }

// Start runs the guest in a new container, which the engine removes when the stream ends.
func (e Engine) Start(ctx context.Context, config driver.Config) (driver.Instance, error) {
	if !e.limitsMemory && runtime.GOOS != "linux" {
		return nil, fmt.Errorf("%s cannot limit memory; give it cgroup version 2", e.name())
	}
	image, err := e.imageFor(ctx, config.Root)
	if err != nil {
		return nil, err
	}
	args := e.confinement(config)
	for i, mount := range config.Root.Mounts {
		flags, err := e.mount(config.Dir, strconv.Itoa(i), mount)
		if err != nil {
			return nil, fmt.Errorf("preparing the mount of %s: %w", mount.Source, err)
		}
		args = append(args, flags...)
	}
	if e.leavesOverlaysToGVisor() && slices.ContainsFunc(config.Root.Mounts, func(m driver.Mount) bool { return m.Access == driver.CopyOnWrite }) {
		args = append([]string{"--runtime-flag", "overlay2=all:dir=" + filepath.Join(config.Dir, driver.ChangesDir)}, args...)
	}
	if err := disk.WriteJSON(filepath.Join(config.Dir, engineFile), e); err != nil {
		return nil, err
	}
	c := &container{engine: e, dir: config.Dir}
	if c.dismiss, err = e.postWatch(context.WithoutCancel(ctx), filepath.Base(config.Dir)); err != nil {
		return nil, err
	}
	if c.Process, c.stream, err = driver.LaunchPiped(e.command(context.WithoutCancel(ctx), append(args, image, wire.GuestCommand)...), nil); err != nil {
		c.dismiss()
		return nil, err
	}
	return c, nil
}

// postWatch starts a shell that kills a container if caulk dies. The engine
// outlives caulk, and a guest that its commands have stopped misses the end of its stream.
func (e Engine) postWatch(ctx context.Context, name string) (dismiss func(), _ error) {
	shell := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `read -r _; exec "$@" >/dev/null 2>&1`, "sh"}, e.command(ctx, "kill", name).Args...)...)
	watch, lifeline, err := driver.LaunchPiped(shell, nil)
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { watch.Kill(); _ = lifeline.Close() }), nil
}

func (e Engine) confinement(config driver.Config) []string {
	uid, gid := driver.Owner()
	args := []string{
		"run", "--interactive", "--rm", "--pull=never", "--name=" + filepath.Base(config.Dir), "--hostname=sandbox", "--log-driver=none",
		"--network=none", "--ipc=private", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--security-opt=label=disable", "--init=false",
		fmt.Sprintf("--user=%d:%d", uid, gid), "--shm-size=256m", "--sysctl=net.ipv4.ip_unprivileged_port_start=0", "--ulimit=core=0",
		fmt.Sprint("--ulimit=fsize=", config.DiskBytes), "--env=" + wire.PlainGuestEnv, "--env=GOMAXPROCS=1", "--entrypoint=" + wire.GuestProgram,
	}
	if e.limitsMemory {
		args = append(args, fmt.Sprint("--memory=", config.MemoryBytes), fmt.Sprint("--memory-swap=", config.MemoryBytes))
	}
	if e.SharesUser() {
		args = append(args, fmt.Sprint("--pids-limit=", config.Processes))
	} else if e.limitsThreads {
		args = append(args, "--pids-limit=-1") // the guest sets its own, and a cgroup's would kill gVisor whole
	}
	switch {
	case e.Podman:
		args = append(args, "--read-only-tmpfs=false", "--passwd=false", "--http-proxy=false", "--no-hosts", "--detach-keys=", "--systemd=false",
			// Its defaults fail where caulk's own limits are lower.
			fmt.Sprint("--ulimit=nofile=", driver.WithinHostLimit(unix.RLIMIT_NOFILE, 1<<20)), fmt.Sprint("--ulimit=nproc=", driver.WithinHostLimit(unix.RLIMIT_NPROC, 1<<15)))
	case e.Runtime != "":
		args = append(args, "--runtime="+e.Runtime)
	}
	if e.rootless {
		args = append(args, "--userns=keep-id")
	}
	return args
}

func (c *container) Stream() io.ReadWriteCloser { return c.stream }

func (c *container) Stop() {
	defer c.dismiss()
	_ = c.stream.Close()
	if c.ExitsWithin(gracePeriod) && c.Status() == 0 {
		_ = os.Remove(filepath.Join(c.dir, engineFile))
		return
	}
	c.mu.Lock()
	c.forced = c.forced || c.Status() < 0
	c.mu.Unlock()
	Remove(c.dir)
	c.Kill()
}

func (c *container) MemoryLimitBy() string {
	if c.engine.limitsMemory {
		return driver.ByCgroup
	}
	return driver.ByWatching
}

// OutOfMemory knows only of a container that was killed whole, as gVisor's are. The guest tells of the others.
func (c *container) OutOfMemory() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	const killed, runtimeLost = wire.StatusSignalled + 9, wire.StatusSignalled
	status := c.Status()
	return c.engine.limitsMemory && !c.forced && (status == killed || status == runtimeLost && c.engine.Runtime != "")
}

// Usage sees nothing where the engine is in a virtual machine.
func (c *container) Usage() driver.Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first == 0 && runtime.GOOS == "linux" {
		ctx, cancel := context.WithTimeout(context.Background(), gracePeriod)
		defer cancel()
		out, _ := c.engine.run(ctx, nil, "container", "inspect", "--format", "{{.State.Pid}}", filepath.Base(c.dir))
		c.first, _ = strconv.Atoi(string(out)) // it is asked again
	}
	if c.first == 0 {
		return driver.Usage{}
	}
	usage := driver.UsageOf(append(driver.Descendants(c.first), c.first))
	usage.Blind = c.engine.Runtime != "" && !c.engine.rootless && os.Geteuid() != 0 // gVisor is then root's
	return usage
}

func (c *container) Sync(string) error { return nil }

// Remove deletes the container that was started in dir, by this process or by one that is dead, if there is one.
func Remove(dir string) {
	var e Engine
	if disk.ReadJSON(filepath.Join(dir, engineFile), &e) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*gracePeriod)
	defer cancel()
	for _, command := range [][]string{{"kill"}, {"rm", "--force", "--volumes"}} {
		_, _ = e.run(ctx, nil, append(command, filepath.Base(dir))...) // fails for one that is gone
	}
	_ = os.Remove(filepath.Join(dir, engineFile))
}
