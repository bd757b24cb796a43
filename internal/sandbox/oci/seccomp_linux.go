package oci

import (
	"slices"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

const allNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// seccompProfile is Docker's default, for this architecture alone, with one
// opening that the guest uses and then closes: a new user namespace. A container
// that may mount gets those calls instead, and not the rest of what Docker
// opens for that capability, such as bpf and setns.
func seccompProfile(capabilities []string) (*specs.LinuxSeccomp, error) {
	others := slices.DeleteFunc(slices.Clone(capabilities), func(name string) bool { return name == mountCapability })
	profile, err := seccomp.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{Bounding: others}}})
	if err != nil {
		return nil, err
	}
	profile.Architectures = nil
	if len(others) == len(capabilities) {
		profile.Syscalls = append(profile.Syscalls, allowFlags("clone", allNamespaces, unix.CLONE_NEWUSER))
		return profile, nil
	}
	const closed = allNamespaces &^ (unix.CLONE_NEWNS | unix.CLONE_NEWUTS)
	profile.Syscalls = append(profile.Syscalls, allowFlags("clone", closed, 0), allowFlags("unshare", closed, 0), specs.LinuxSyscall{
		Names: []string{"mount", "umount2", "pivot_root", "open_tree", "move_mount", "sethostname"}, Action: specs.ActAllow,
	})
	return profile, nil
}

// allowFlags allows a call whose first argument has just these flags of the mask.
func allowFlags(call string, mask, flags uint64) specs.LinuxSyscall {
	return specs.LinuxSyscall{Names: []string{call}, Action: specs.ActAllow, Args: []specs.LinuxSeccompArg{{Op: specs.OpMaskedEqual, Value: mask, ValueTwo: flags}}}
}
