package vm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

// unprivileged has root's monitor run as the sandboxes' user, in KVM's group if it needs that.
//
//nolint:gosec // ids are positive
func unprivileged(kvm bool) *syscall.SysProcAttr {
	attributes := driver.DieWithCaulk()
	if driver.IsRoot() {
		uid, gid := driver.Owner()
		attributes.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		var device unix.Stat_t
		if kvm && unix.Stat(KVMDevice, &device) == nil && device.Gid != 0 {
			attributes.Credential.Groups = []uint32{device.Gid}
		}
	}
	return attributes
}

// confine restricts the calling thread, and so the monitor that it starts. Code
// that took the monitor over could make no socket, and open no file of the user's.
func confine(program string, readable, writable []string) error {
	prefix := filepath.Dir(filepath.Dir(program))
	readable = append(readable, program, prefix+"/lib", prefix+"/share/qemu", "/usr", "/bin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/sys", "/proc", "/dev/urandom")
	return errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), refuseSockets(), limitFiles(readable, append(writable, os.DevNull)))
}

func refuseSockets() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number; QEMU's own filter admits one architecture
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_SOCKET, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_IO_URING_SETUP, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}                                                            //nolint:gosec // five instructions
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 { //nolint:gosec // the kernel takes a pointer
		return fmt.Errorf("installing a seccomp filter: %w", errno)
	}
	return nil
}

// limitFiles does nothing on a kernel without Landlock. The libraries for it restrict every thread, and this must be one.
//
//nolint:gosec // the kernel takes pointers
func limitFiles(readable, writable []string) error {
	const (
		firstVersion = unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1
		withTruncate = 3
		read         = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	)
	handled, write := uint64(firstVersion), uint64(unix.LANDLOCK_ACCESS_FS_WRITE_FILE)
	if version, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); int(version) >= withTruncate {
		handled, write = handled|unix.LANDLOCK_ACCESS_FS_TRUNCATE, write|unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return nil
	}
	defer unix.Close(int(rules))
	for access, names := range map[uint64][]string{read: readable, read | write: writable} {
		for _, name := range names {
			place, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
			if err != nil {
				continue // the monitor says so if it needs it
			}
			rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(place)}
			if info, err := os.Stat(name); err == nil && info.IsDir() {
				rule.Allowed_access |= unix.LANDLOCK_ACCESS_FS_READ_DIR
			}
			_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
			_ = unix.Close(place)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0); errno != 0 {
		return fmt.Errorf("restricting files: %w", errno)
	}
	return nil
}

// inOwnNamespaces makes a program the first of its processes, and gives it no network.
func inOwnNamespaces() *syscall.SysProcAttr {
	attributes := driver.DieWithCaulk()
	attributes.Cloneflags = unix.CLONE_NEWPID | unix.CLONE_NEWNET
	return attributes
}

func socketPair() (ours, theirs *os.File, _ error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(ends[0]), "machine"), os.NewFile(uintptr(ends[1]), "host"), nil
}

func newMemory(size int64) (*os.File, error) {
	created, err := unix.MemfdCreate("machine", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	memory := os.NewFile(uintptr(created), "memory")
	return memory, errors.Join(memory.Truncate(size), memory.Chmod(0o666))
}

func hostMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit) //nolint:gosec // it fits
}
