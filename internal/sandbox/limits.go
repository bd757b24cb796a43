package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

// Limits bound a sandbox. Output and Timeout hold for each command. A zero
// field takes the default.
type Limits struct {
	Memory    int64         `json:"memory_bytes"`
	Disk      int64         `json:"disk_bytes"`
	Output    int64         `json:"output_bytes"`
	Processes int           `json:"processes"`
	Timeout   time.Duration `json:"timeout_ns"`
}

// Or fills the zero fields from other.
func (l Limits) Or(other Limits) Limits {
	return Limits{
		Memory: cmp.Or(l.Memory, other.Memory), Disk: cmp.Or(l.Disk, other.Disk), Output: cmp.Or(l.Output, other.Output),
		Processes: cmp.Or(l.Processes, other.Processes), Timeout: cmp.Or(l.Timeout, other.Timeout),
	}
}

// WithDefaults fills the zero fields with the defaults.
func (l Limits) WithDefaults() Limits {
	return l.Or(Limits{Memory: 8 << 30, Disk: 20 << 30, Output: 256 << 20, Processes: 4096, Timeout: 30 * time.Minute})
}

// Limit names one of the Limits by its setting.
type Limit string

// The limits that can end a sandbox.
const (
	Memory    Limit = "memory"
	Disk      Limit = "disk"
	Output    Limit = "output"
	Processes Limit = "processes"
	Timeout   Limit = "timeout"
)

// LimitError says that a limit ended a sandbox.
type LimitError struct {
	Limit  Limit
	Limits Limits
}

func (e LimitError) Error() string {
	size := func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
	value := map[Limit]string{
		Memory: size(e.Limits.Memory), Disk: size(e.Limits.Disk), Output: size(e.Limits.Output),
		Processes: fmt.Sprint(e.Limits.Processes), Timeout: e.Limits.Timeout.String(),
	}[e.Limit]
	return fmt.Sprintf("the %s limit of %s ended the sandbox; raise it with --%[1]s or limits.%[1]s", e.Limit, value)
}

func (s *Sandbox) exceed(limit Limit) { s.end(LimitError{limit, s.spec.Limits}) }

const watchInterval = 100 * time.Millisecond

// watch enforces from the host what the kernel does not.
func (s *Sandbox) watch() {
	ticker := time.NewTicker(watchInterval)
	if s.spec.Level == MicroVM { // it has to be asked, and cannot overshoot
		ticker.Reset(time.Second)
	}
	defer ticker.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-ticker.C:
		}
		if s.instance.OutOfMemory() || s.instance.MemoryLimitBy() == driver.ByWatching && s.instance.Usage().Memory > s.spec.Limits.Memory {
			s.exceed(Memory)
		}
	}
}

// watchDisk walks the sandbox's files when the disk has filled by enough to
// matter, and now and then in case something else emptied it as fast.
func (s *Sandbox) watchDisk() {
	nextWalk := time.Now().Add(5 * time.Second)
	for wait := watchInterval; ; {
		select {
		case <-s.life.Done():
			return
		case <-time.After(wait):
		}
		wait = watchInterval
		if s.diskMayBeFull() || time.Now().After(nextWalk) {
			began := time.Now()
			s.checkDisk()
			wait = max(wait, 2*time.Since(began))
			nextWalk = time.Now().Add(max(5*time.Second, 100*time.Since(began)))
		}
	}
}

func (s *Sandbox) diskMayBeFull() bool {
	return s.freeAtStart-freeBytes(s.dir) > s.spec.Limits.Disk/2
}

func (s *Sandbox) checkDisk() {
	usage := s.instance.Usage()
	used, hidden := usage.UnseenFiles, usage.Blind
	parts := []string{dataDir, driver.ChangesDir}
	if s.spec.Level == MicroVM {
		parts = nil // the host has only copies, which are bounded as they come
	}
	for _, part := range parts {
		_ = filepath.WalkDir(filepath.Join(s.dir, part), func(_ string, entry fs.DirEntry, err error) error {
			if hidden = hidden || errors.Is(err, fs.ErrPermission); err != nil {
				return nil //nolint:nilerr // accounted for below
			}
			if info, err := entry.Info(); err == nil {
				if stat, ok := info.Sys().(*syscall.Stat_t); ok {
					used += max(stat.Blocks*512, 512) / int64(max(stat.Nlink, 1)) //nolint:gosec // a link count
				}
			}
			return nil
		})
	}
	if hidden { // what cannot be looked into is charged all that the disk lost
		used = max(used, s.freeAtStart-freeBytes(s.dir))
	}
	if used >= s.spec.Limits.Disk {
		s.exceed(Disk)
	}
}

func freeBytes(dir string) int64 {
	var stat syscall.Statfs_t
	_ = syscall.Statfs(dir, &stat)
	return int64(stat.Bfree) * int64(stat.Bsize) //nolint:gosec,unconvert // the types vary by platform
}
