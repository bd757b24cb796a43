package oci

import (
	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

const allNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// seccompProfile is Docker's default, for this architecture alone, with one
// opening that the guest uses and then closes: a new user namespace. With mounts
// it opens those calls too, but not the rest of CAP_SYS_ADMIN's, such as bpf and setns.
func seccompProfile(spec *specs.Spec, mounts bool) (*specs.LinuxSeccomp, error) {
	profile, err := seccomp.GetDefaultProfile(spec)
	if err != nil {
		return nil, err
	}
	profile.Architectures = nil
	if !mounts {
		profile.Syscalls = append(profile.Syscalls, allowFlags("clone", allNamespaces, unix.CLONE_NEWUSER))
		return profile, nil
	}
	const closed = allNamespaces &^ (unix.CLONE_NEWNS | unix.CLONE_NEWUTS)
	profile.Syscalls = append(profile.Syscalls, allowFlags("clone", closed&^unix.CLONE_NEWUSER, 0), allowFlags("unshare", closed, 0), specs.LinuxSyscall{
		Names: []string{"chroot", "mount", "umount2", "pivot_root", "open_tree", "move_mount", "sethostname"}, Action: specs.ActAllow,
	})
	return profile, nil
}

// allowFlags allows a call whose first argument has just these flags of the mask.
func allowFlags(call string, mask, flags uint64) specs.LinuxSyscall {
	return specs.LinuxSyscall{Names: []string{call}, Action: specs.ActAllow, Args: []specs.LinuxSeccompArg{{Op: specs.OpMaskedEqual, Value: mask, ValueTwo: flags}}}
}
