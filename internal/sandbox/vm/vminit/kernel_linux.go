package vminit

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const (
	cgroups = "/sys/fs/cgroup"
	// sandboxGroup has the limits, and holds the guest, the Docker daemon and its containers.
	sandboxGroup  = cgroups + "/sandbox"
	commandsGroup = sandboxGroup + "/commands"
	daemonGroup   = sandboxGroup + "/daemon"
)

func mount(kind, source, target string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}

func bind(source, target string) error { return mount("", source, target, unix.MS_BIND, "") }

func mountKernelFiles() error {
	return errors.Join(
		mount("proc", "proc", "/proc", 0, ""), mount("sysfs", "sysfs", "/sys", 0, ""),
		mount("cgroup2", "cgroup2", cgroups, 0, ""), mount("tmpfs", "tmpfs", "/run", 0, "mode=755"),
	)
}

// mountScratch leaves unwritten what the host's sparse file reads as zeros anyway.
func mountScratch() error {
	return mount("ext4", "/dev/vdc", link.ScratchDir, unix.MS_NOATIME, "noinit_itable,nobarrier,no_prefetch_block_bitmaps")
}

func loadModules(purpose string) error {
	names, _ := filepath.Glob(filepath.Join(link.ModulesDir, purpose, "*")) // there are none if all are built in
	for _, name := range names {
		module, err := os.ReadFile(name)
		if err == nil {
			err = unix.InitModule(module, "")
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("loading %s: %w", filepath.Base(name), err)
		}
	}
	return nil
}

// raiseLoopback also gives it the routed range, all of which is then local.
func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	_, routed, _ := net.ParseCIDR(wire.RoutedRange)
	up, _ := unix.NewIfreq("lo") // both names are short enough
	alias, _ := unix.NewIfreq("lo:1")
	up.SetUint16(unix.IFF_UP)
	return errors.Join(
		unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, up),
		alias.SetInet4Addr(net.ParseIP(wire.Gateway).To4()), unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias),
		alias.SetInet4Addr(routed.Mask), unix.IoctlIfreq(socket, unix.SIOCSIFNETMASK, alias),
		set("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"),
	)
}

func reseed(seed []byte) error {
	random, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer random.Close()
	_, err = random.Write(seed)
	return errors.Join(err, unix.IoctlSetInt(int(random.Fd()), unix.RNDRESEEDCRNG, 0))
}

func set(file, value string) error { return os.WriteFile(file, []byte(value), 0o600) }

// makeGroups also lifts the limits that a small machine would give its processes.
func makeGroups() error {
	manyFiles, unbounded := unix.Rlimit{Cur: 1 << 20, Max: 1 << 20}, unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	return errors.Join(
		set(cgroups+"/cgroup.subtree_control", "+memory +pids"), os.Mkdir(sandboxGroup, 0o750), os.Mkdir(commandsGroup, 0o750), os.Mkdir(daemonGroup, 0o750),
		unix.Setrlimit(unix.RLIMIT_NOFILE, &manyFiles), unix.Setrlimit(unix.RLIMIT_NPROC, &unbounded),
	)
}

func setLimits(order link.Order) error {
	const daemonThreads = 512
	return errors.Join(set(sandboxGroup+"/memory.max", strconv.FormatInt(order.MemoryBytes, 10)), set(sandboxGroup+"/pids.max", strconv.Itoa(order.Processes+daemonThreads)))
}

func measure() link.Usage {
	events, _ := os.ReadFile(sandboxGroup + "/memory.events")
	return link.Usage{OutOfMemory: wire.CountsOOMKill(events), DiskBytes: max(diskUsed(), fullestDisk().Load())}
}

func diskUsed() int64 {
	var disk unix.Statfs_t
	_ = unix.Statfs(link.ScratchDir, &disk)
	return int64(disk.Blocks-disk.Bfree) * disk.Bsize //nolint:gosec // a disk's size
}

// fullestDisk looks more often than the host asks, since a command that meets a full disk frees its deleted files as it dies.
var fullestDisk = sync.OnceValue(func() *atomic.Int64 {
	most := &atomic.Int64{}
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			most.Store(max(most.Load(), diskUsed()))
		}
	}()
	return most
})
