package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// Snapshot names a saved workspace and home directory. The host never reads
// inside one.
type Snapshot string

func (m *Manager) snapshotDir(name Snapshot) string {
	return filepath.Join(m.Dir, snapshotsDir, filepath.Base(string(name)))
}

// HasSnapshot reports whether the snapshot exists. One that exists is whole.
func (m *Manager) HasSnapshot(name Snapshot) bool {
	_, err := os.Stat(m.snapshotDir(name))
	return err == nil
}

// Snapshots lists the snapshots.
func (m *Manager) Snapshots() []Snapshot {
	entries, _ := os.ReadDir(filepath.Join(m.Dir, snapshotsDir))
	names := make([]Snapshot, len(entries))
	for i, entry := range entries {
		names[i] = Snapshot(entry.Name())
	}
	return names
}

// RemoveSnapshot deletes a snapshot, if it exists.
func (m *Manager) RemoveSnapshot(name Snapshot) error { return m.discard(m.snapshotDir(name)) }

// discard first moves dir to where Sweep looks, so half of it is never mistaken for the whole.
func (m *Manager) discard(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return nil // already gone
	}
	trash, lock, err := m.claimLive(context.Background(), "discarded-")
	defer lock.Release()
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(dir, filepath.Join(trash, dataDir)), disk.RemoveAll(trash))
}

// SaveAs ends the sandbox and keeps its workspace and home directory.
func (s *Sandbox) SaveAs(name Snapshot) error {
	if s.spec.From != "" || s.spec.ManyUsers {
		return errors.New("a sandbox that started from a snapshot, or has many users, cannot be saved")
	}
	if err := cmp.Or(s.sync(WorkDir), s.sync(wire.HomeDir)); err != nil {
		return err
	}
	s.stop()
	target := s.manager.snapshotDir(name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), s.manager.RemoveSnapshot(name)); err != nil {
		return err
	}
	return os.Rename(filepath.Join(s.dir, dataDir), target)
}

// sync has the host's copy of a writable directory brought up to date.
func (s *Sandbox) sync(dir string) error {
	defer s.withinTimeout()()
	err := s.instance.Sync(dir)
	return cmp.Or(context.Cause(s.life), err)
}

// CachePath returns where the host has a shared download cache. Sandboxes wrote it, so follow no link in it.
func (m *Manager) CachePath(name string) string { return filepath.Join(m.Dir, cachesDir, name) }

func (s *Sandbox) cacheMount() (driver.Mount, error) {
	caches := filepath.Join(s.manager.Dir, cachesDir)
	mount := driver.Mount{Source: s.manager.CachePath(s.spec.Cache), Target: CacheDir}
	if s.spec.From != "" {
		mount.Access = driver.CopyOnWrite
	}
	inUse, err := disk.WaitSharedLock(s.life, caches+".lock")
	s.locks = append(s.locks, inUse)
	if err := errors.Join(err, os.MkdirAll(caches, 0o700), driver.MkdirOwned(mount.Source)); err != nil || !s.spec.FillCache {
		return mount, err
	}
	// Package managers lock their own files, but another kernel keeps such locks to itself.
	wait := disk.WaitSharedLock
	if s.spec.Level != Container || runtime.GOOS != "linux" {
		wait = disk.WaitLock
	}
	filling, err := wait(s.life, mount.Source+".lock")
	s.locks = append(s.locks, filling)
	mount.Access = driver.Writable
	return mount, err
}

// RemoveCaches deletes the download caches, or returns disk.ErrLocked while a
// sandbox uses one.
func (m *Manager) RemoveCaches() error {
	caches := filepath.Join(m.Dir, cachesDir)
	if _, err := os.Stat(caches); err != nil {
		return nil // there are none
	}
	lock, err := disk.TryLock(caches + ".lock")
	if err != nil {
		return err
	}
	defer lock.Release()
	return m.discard(caches)
}
