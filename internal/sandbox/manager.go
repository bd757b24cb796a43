// Package sandbox runs untrusted commands. A sandbox has no network interface
// but loopback, and no tie to the host but one byte stream to its guest.
package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// Manager starts sandboxes and keeps their snapshots and download caches.
type Manager struct {
	Dir string
	// Programs is searched for engines before PATH.
	Programs string
	// Containers is the driver for ContainerLevels. The default is OCI on Linux, and elsewhere Docker or Podman.
	Containers string
	// System, if it is set, returns the root that stands in for the host's system.
	System   func(context.Context) (Root, error) `json:"-"`
	Machines Machines
	// Kits keeps what machines boot from, if that is not Dir. It must be on the same disk.
	Kits string
	// Emit may be nil.
	Emit run.Emit `json:"-"`

	mu      sync.Mutex
	drivers map[Level]driver.Driver
}

// In returns a manager like m that keeps its sandboxes in another directory of the same disk.
func (m *Manager) In(dir string) *Manager {
	return &Manager{Dir: dir, Programs: m.Programs, Containers: m.Containers, System: m.System, Machines: m.Machines, Kits: m.kits().Dir}
}

// Spec describes a sandbox.
type Spec struct {
	Level  Level
	Limits Limits
	Root   Root
	// Gate is the only way out. Without one there is none. Closing the sandbox closes it.
	Gate *egress.Gate
	Env  []string
	// Name is the workspace's directory below WorkDir. Some tests depend on what theirs is called.
	Name string
	// From is the snapshot that gives the workspace and home directory. Changes
	// to them are dropped with the sandbox.
	From Snapshot
	// Cache names a shared download cache, shown at CacheDir: copy-on-write
	// beside a snapshot, and otherwise read-only unless FillCache is set.
	Cache string
	// FillCache must be set only for a sandbox that runs no repository's code.
	FillCache bool
	// Rust adds the operator's Rust toolchain and cargo-fuzz, where they exist.
	// Finding them takes about as long as starting a container.
	Rust bool
	// Toolchains are shown on the host's root. Any other root has its own.
	Toolchains []Toolchain
	// Shown is a file or directory of the host's, which the sandbox can read at ShownPath.
	Shown string
	// Handler answers the sandbox's requests to HandlerURL, in this process. It needs a Gate, which does not see them.
	Handler http.Handler
	// Images are those that a virtual machine's Docker daemon may pull, besides what the operator allows to all.
	Images []string
	// ManyUsers runs commands as root of a user namespace with 65,536 ids, where they may
	// also mount. It shows them more of the kernel, and is only for building images.
	ManyUsers bool
}

// Where things are inside a sandbox.
const (
	WorkDir  = wire.WorkDir
	CacheDir = "/cache"
	// Program is caulk itself.
	Program = wire.GuestProgram
	// HandlerURL is on the sandbox's own loopback interface.
	HandlerURL     = "http://" + handlerAddress
	handlerAddress = "127.0.0.1:3129"
)

// DoctorAdvice ends the error for a sandbox that does not start.
const DoctorAdvice = "run `caulk doctor` to see how to mend it"

// StatusNotFound is the exit status for a program that does not exist.
const StatusNotFound = wire.StatusNotFound

// The parts of the manager's directory, and of a live sandbox's.
const (
	liveDir      = "live"
	snapshotsDir = "snapshots"
	rootsDir     = "roots"
	cachesDir    = "downloads"
	dataDir      = "data"
	lockFile     = "lock"
)

// Start returns a sandbox whose guest is ready. It ends with ctx, and must be closed.
func (m *Manager) Start(ctx context.Context, spec Spec) (*Sandbox, error) {
	if spec.FillCache && spec.From != "" {
		return nil, errors.New("a sandbox that starts from a snapshot cannot fill a cache")
	}
	if spec.FillCache && !spec.Root.IsHost() {
		return nil, errors.New("only a sandbox on the host's system can fill a cache: a repository chose the programs of any other root")
	}
	if err := m.admitManyUsers(spec); err != nil {
		return nil, err
	}
	d, err := m.DriverFor(ctx, spec.Level)
	if err != nil {
		return nil, err
	}
	if err := m.acceptEngineForRoot(ctx, spec); err != nil {
		return nil, err
	}
	if spec.Root.IsHost() && m.System != nil {
		if spec.Root, err = m.System(ctx); err != nil {
			return nil, err
		}
	}
	inUse, err := spec.Root.hold(ctx)
	if err != nil {
		return nil, err
	}
	root, err := newView(ctx, spec)
	if err != nil {
		inUse.Release()
		return nil, err
	}
	spec.Limits = spec.Limits.WithDefaults()
	s := &Sandbox{manager: m, spec: spec, env: slices.Concat(root.env, ProxyEnv(), spec.Env), locks: []disk.Lock{inUse}}
	s.life, s.end = context.WithCancelCause(ctx)
	s.online, s.disconnect = context.WithCancel(s.life)
	if err = s.boot(d, root.Root); err == nil {
		err = s.acceptEngine()
	}
	if err != nil {
		_ = s.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if limit, ok := errors.AsType[LimitError](err); ok { // it has its own advice
			return nil, limit
		}
		return nil, fmt.Errorf("the %s sandbox did not start: %w\n%s", spec.Level, err, startAdvice(spec.Root))
	}
	return s, nil
}

func startAdvice(root Root) string {
	if info, ok := debug.ReadBuildInfo(); ok && !root.IsHost() && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		return "this caulk needs a C library that the root may lack; build it with CGO_ENABLED=0"
	}
	return DoctorAdvice
}

// ProxyEnv points tools at the gate's HTTP proxy. Tools that ignore it get out
// through the guest's DNS.
func ProxyEnv() []string { return proxyEnv("http://" + wire.ProxyAddress) }

// NoProxyEnv undoes ProxyEnv, for tests that would behave differently behind a proxy.
func NoProxyEnv() []string { return proxyEnv("") }

func proxyEnv(proxy string) []string {
	var env []string
	for _, entry := range []string{"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=localhost,127.0.0.1,::1"} {
		env = append(env, entry, strings.ToLower(entry))
	}
	return env
}

// claimDir creates the sandbox's directory and locks it for as long as it lives.
func (s *Sandbox) claimDir() error {
	m := s.manager
	if err := disk.MkdirUnversioned(m.Dir); err != nil {
		return err
	}
	m.Sweep(s.life)
	dir, lock, err := m.claimLive(s.life, "caulk-")
	s.dir, s.locks = dir, append(s.locks, lock)
	return err
}

// claimLive makes a directory where Sweep looks, which must not see it before it is locked.
func (m *Manager) claimLive(ctx context.Context, prefix string) (dir string, lock disk.Lock, _ error) {
	creating, err := disk.WaitSharedLock(ctx, filepath.Join(m.Dir, lockFile))
	if err != nil {
		return "", lock, err
	}
	defer creating.Release()
	dir = filepath.Join(m.Dir, liveDir, prefix+strings.ToLower(rand.Text()[:12]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", lock, err
	}
	lock, err = disk.TryLock(filepath.Join(dir, lockFile))
	return dir, lock, err
}

// Sweep removes what sandboxes of dead processes left, and returns their number.
func (m *Manager) Sweep(ctx context.Context) int {
	entries, _ := os.ReadDir(filepath.Join(m.Dir, liveDir))
	swept := 0
	for _, entry := range entries {
		dir := filepath.Join(m.Dir, liveDir, entry.Name())
		if disk.IsLocked(filepath.Join(dir, lockFile)) {
			continue
		}
		noneCreating, err := disk.WaitLock(ctx, filepath.Join(m.Dir, lockFile))
		if err != nil {
			break
		}
		dead, err := disk.TryLock(filepath.Join(dir, lockFile))
		noneCreating.Release()
		if err == nil && remove(dir) == nil {
			swept++
		}
		dead.Release()
	}
	return swept
}

func (s *Sandbox) dataMounts() ([]driver.Mount, error) {
	data := filepath.Join(s.dir, dataDir)
	empty := filepath.Join(s.manager.Dir, "empty")
	for _, dir := range []string{empty, data, filepath.Join(data, "work"), filepath.Join(data, "home"), filepath.Join(data, "tmp")} {
		if err := driver.MkdirOwned(dir); err != nil {
			return nil, err
		}
	}
	source, access := data, driver.Writable
	if s.spec.From != "" {
		if !s.manager.HasSnapshot(s.spec.From) {
			return nil, fmt.Errorf("snapshot %s is gone", s.spec.From)
		}
		source, access = s.manager.snapshotDir(s.spec.From), driver.CopyOnWrite
	}
	var mounts []driver.Mount
	if s.spec.Root.IsHost() {
		mounts = covering(empty)
	}
	mounts = append(mounts,
		driver.Mount{Source: filepath.Join(source, "work"), Target: WorkDir, Access: access},
		driver.Mount{Source: filepath.Join(source, "home"), Target: wire.HomeDir, Access: access},
		driver.Mount{Source: filepath.Join(data, "tmp"), Target: "/tmp", Access: driver.Writable},
	)
	if s.spec.ManyUsers {
		return s.systemMounts(mounts)
	}
	if s.spec.Cache == "" {
		return mounts, nil
	}
	cache, err := s.cacheMount()
	return append(mounts, cache), err
}
