package vminit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

func inSandbox(name string) string { return link.SandboxDir + name }

func (m *machine) mountSandbox(layers []link.Layer) error {
	for i, wanted := range layers {
		l := &layer{upper: filepath.Join(link.ScratchDir, strconv.Itoa(i))}
		if err := l.mount(wanted); err != nil {
			return err
		}
		m.layers[wanted.Target] = l
	}
	return errors.Join(
		bind(link.ProgramDir+"/caulk", inSandbox(wire.GuestProgram)), bind("/", inSandbox(link.SystemDir)), bind(link.ToolsDir, inSandbox(link.ToolsDir)),
		// The guest counts the processes that it sees, which must be its commands alone.
		mount("proc", "proc", inSandbox("/proc"), unix.MS_NOSUID|unix.MS_NODEV, "hidepid=2"),
		mountDevices(inSandbox("/dev")),
	)
}

func (l *layer) mount(wanted link.Layer) error {
	target, work := inSandbox(wanted.Target), l.upper+"-work"
	if err := errors.Join(os.Mkdir(l.upper, 0o755), os.Chown(l.upper, wire.UserID, wire.UserID)); err != nil { //nolint:gosec // a container's user reads what is mounted from it
		return err
	}
	if wanted.Empty {
		return bind(l.upper, target)
	}
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	return mount("overlay", "overlay", target, unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", target, l.upper, work))
}

// mountDevices gives the sandbox those of a container, and none of the machine's own.
func mountDevices(dir string) error {
	defer unix.Umask(unix.Umask(0))
	err := mount("tmpfs", "tmpfs", dir, unix.MS_NOSUID, "mode=755,size=1m")
	for name, number := range map[string][2]uint32{"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0}} {
		err = errors.Join(err, unix.Mknod(dir+"/"+name, unix.S_IFCHR|0o666, int(unix.Mkdev(number[0], number[1])))) //nolint:gosec // small numbers
	}
	for name, target := range map[string]string{"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx"} {
		err = errors.Join(err, os.Symlink(target, dir+"/"+name))
	}
	return errors.Join(err,
		os.Mkdir(dir+"/pts", 0o700), mount("devpts", "devpts", dir+"/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666"),
		os.Mkdir(dir+"/shm", 0o700), mount("tmpfs", "shm", dir+"/shm", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777,size=256m"),
	)
}
