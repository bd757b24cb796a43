package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const serveArgument = "serve"

// Main runs the guest with the arguments after wire.GuestCommand.
func Main(args []string) int {
	run := superviseServer
	if len(args) > 0 && args[0] == serveArgument {
		run = serve
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		return 1
	}
	return 0
}

// superviseServer is the first process. A runtime without subordinate ids can
// only start it as root, and databases and many tests refuse to run as root,
// so the server gets a nested user namespace in which that user is an ordinary one.
func superviseServer() error {
	if os.Getpid() != 1 {
		return errors.New("this command is only for the first process of a sandbox")
	}
	ordinaryUser := []syscall.SysProcIDMap{{ContainerID: wire.UserID, HostID: 0, Size: 1}}
	server, err := syscall.ForkExec(wire.GuestProgram, []string{"caulk", wire.GuestCommand, serveArgument}, &syscall.ProcAttr{
		Files: []uintptr{0, 1, 2},
		Env:   os.Environ(),
		Sys:   &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ordinaryUser, GidMappings: ordinaryUser},
	})
	if err != nil {
		return fmt.Errorf("creating a nested user namespace: %w", err)
	}
	for {
		// A stopped server would miss the end of the stream, so stopping it ends the sandbox too.
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return err
		case pid == server && !status.Exited():
			return errors.New("a signal ended the guest")
		case pid == server:
			return nil
		}
	}
}

// harden keeps commands from reading the server's stream, and closes the one
// hole that the runtime's seccomp profile has for superviseServer.
func harden() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	const numberAt, firstArgumentAt = 0, 16 // in struct seccomp_data; the profile admits one architecture
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: numberAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CLONE, Jt: 1},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_UNSHARE, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: firstArgumentAt},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: unix.CLONE_NEWUSER, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}                                                                             //nolint:gosec // seven instructions
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))) //nolint:gosec // the kernel takes a pointer
	runtime.KeepAlive(filter)
	if errno != 0 || thread != 0 {
		return fmt.Errorf("installing a seccomp filter: %w", errno)
	}
	return nil
}
