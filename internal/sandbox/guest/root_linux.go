package guest

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// start leaves a command of root's only what package managers and a chroot need.
func start(cmd *exec.Cmd) error {
	if os.Getuid() != 0 {
		return cmd.Start()
	}
	kept := []uintptr{
		unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL, unix.CAP_MKNOD, unix.CAP_NET_BIND_SERVICE,
		unix.CAP_SETFCAP, unix.CAP_SETGID, unix.CAP_SETPCAP, unix.CAP_SETUID, unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT,
	}
	runtime.LockOSThread() // the bounding set is a thread's
	defer runtime.UnlockOSThread()
	for capability := uintptr(0); ; capability++ {
		if slices.Contains(kept, capability) {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) { // past the last one
			return cmd.Start()
		} else if err != nil {
			return err
		}
	}
}

// shareDevices opens /dev to every user, and gives each device a mount of its own: a
// build makes /dev read-only, and gVisor would then refuse a write to /dev/null.
func shareDevices() {
	_ = unix.Chmod("/dev", 0o755)
	for _, name := range []string{"null", "zero", "full", "random", "urandom"} {
		_ = unix.Mount("/dev/"+name, "/dev/"+name, "", unix.MS_BIND, "") // a command that needs it says so
	}
}
