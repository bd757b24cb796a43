package oci

import (
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

//nolint:gosec // ids and limits are checked to be positive before they get here
func (b *bundle) spec(mounts []specs.Mount) (*specs.Spec, error) {
	// The guest needs this one capability to map root into its nested user namespace.
	capabilities := []string{"CAP_SETFCAP"}
	guest := wire.GuestEnv
	if b.ManyUsers {
		capabilities = append(capabilities, "CAP_SETUID", "CAP_SETGID") // and these to map the others
		guest = wire.RootGuestEnv
	}
	ids, err := b.runtime.idMaps(b.ManyUsers)
	if err != nil {
		return nil, err
	}
	limit := func(name string, value uint64) specs.POSIXRlimit {
		return specs.POSIXRlimit{Type: name, Soft: value, Hard: value}
	}
	spec := &specs.Spec{
		Version:  "1.0.2",
		Hostname: "sandbox",
		Root:     &specs.Root{Path: b.rootfs, Readonly: true},
		Mounts:   append(kernelMounts(), mounts...),
		Process: &specs.Process{
			Args: []string{wire.GuestProgram, wire.GuestCommand}, Cwd: "/", Env: []string{"PATH=/usr/bin:/bin", "HOME=/", guest, "GOMAXPROCS=1"},
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: capabilities, Permitted: capabilities, Effective: capabilities},
			Rlimits: []specs.POSIXRlimit{
				// A pids cgroup would count gVisor's own threads, and kill it whole.
				limit("RLIMIT_NPROC", driver.WithinHostLimit(unix.RLIMIT_NPROC, uint64(b.Processes))),
				limit("RLIMIT_FSIZE", driver.WithinHostLimit(unix.RLIMIT_FSIZE, uint64(b.DiskBytes))),
				limit("RLIMIT_CORE", 0),
			},
		},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{
			{Type: specs.PIDNamespace}, {Type: specs.NetworkNamespace}, {Type: specs.IPCNamespace},
			{Type: specs.UTSNamespace}, {Type: specs.MountNamespace},
		}},
	}
	if b.cgroup != nil {
		spec.Linux.CgroupsPath = b.cgroup.specPath
	}
	if driver.IsRoot() || !b.runtime.GVisor { // rootless runsc makes its own
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
		spec.Linux.UIDMappings, spec.Linux.GIDMappings = ids.users, ids.groups
	}
	if b.runtime.GVisor {
		return spec, nil
	}
	spec.Linux.Sysctl = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	spec.Linux.ReadonlyPaths = []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"}
	spec.Linux.MaskedPaths = []string{"/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/cmdline"}
	spec.Linux.Seccomp, err = seccompProfile(spec, b.ManyUsers)
	return spec, err
}

func kernelMounts() []specs.Mount {
	return []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc", Options: []string{"nosuid", "noexec", "nodev"}},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755", "size=1m"}},
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666"}},
		{Destination: "/dev/shm", Type: "tmpfs", Source: "shm", Options: []string{"nosuid", "nodev", "mode=1777", "size=256m"}},
	}
}
