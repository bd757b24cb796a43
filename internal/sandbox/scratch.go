package sandbox

import (
	"context"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/disk"
)

func (m *Manager) scratchDir() string  { return filepath.Join(m.Dir, "scratch") }
func (m *Manager) scratchLock() string { return m.scratchDir() + ".lock" }

// Scratch returns a manager like m for work that belongs to no run. Its snapshots
// and caches are its own, and last until discard is called.
func (m *Manager) Scratch(ctx context.Context) (scratch *Manager, discard func() error, _ error) {
	if err := disk.MkdirUnversioned(m.Dir); err != nil {
		return nil, nil, err
	}
	m.SweepScratch(ctx)
	inUse, err := disk.WaitSharedLock(ctx, m.scratchLock())
	if err != nil {
		return nil, nil, err
	}
	var dir string
	if err = os.MkdirAll(m.scratchDir(), 0o700); err == nil {
		dir, err = os.MkdirTemp(m.scratchDir(), "")
	}
	if err != nil {
		inUse.Release()
		return nil, nil, err
	}
	return m.In(dir), func() error {
		defer inUse.Release()
		return removeScratch(context.WithoutCancel(ctx), dir)
	}, nil
}

// SweepScratch removes the scratch directories of dead processes, and returns
// their number. It leaves all of them while one is in use.
func (m *Manager) SweepScratch(ctx context.Context) (swept int) {
	alone, err := disk.TryLock(m.scratchLock())
	if err != nil {
		return 0
	}
	defer alone.Release()
	left, _ := os.ReadDir(m.scratchDir())
	for _, entry := range left {
		if removeScratch(ctx, filepath.Join(m.scratchDir(), entry.Name())) == nil {
			swept++
		}
	}
	return swept
}

func removeScratch(ctx context.Context, dir string) error {
	(&Manager{Dir: dir}).Sweep(ctx)
	return disk.RemoveAll(dir)
}
