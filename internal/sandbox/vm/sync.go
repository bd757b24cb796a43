package vm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/rootfs"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const (
	maxExportedFiles = 2_000_000
	maxRemovalBytes  = 16 << 20
)

// Sync takes files as a tar stream. The host never mounts a disk that a machine wrote.
func (m *machine) Sync(target string) error {
	i := slices.IndexFunc(m.config.Root.Mounts, func(mount driver.Mount) bool { return mount.Target == target && mount.Access == driver.Writable })
	if i < 0 {
		return fmt.Errorf("%s is no writable mount", target)
	}
	m.syncing.Lock()
	defer m.syncing.Unlock()
	stream, err := m.order(link.Order{Op: link.Export, Target: target})
	if err == nil {
		defer stream.Close()
		err = receive(stream, filepath.Join(m.config.Dir, "incoming"), m.config.Root.Mounts[i].Source, m.config.DiskBytes)
	}
	if err != nil {
		return fmt.Errorf("taking %s from the virtual machine: %w", target, err)
	}
	return nil
}

// receive changes dir only once all has come, and then by renaming, so that a reader finds no new directory half filled.
func receive(stream io.Reader, staging, dir string, mostBytes int64) error {
	removed, err := wire.Receive[[][]byte](stream, maxRemovalBytes)
	if err != nil {
		return err
	}
	incoming, err := rootfs.Create(staging, rootfs.Limits{Bytes: mostBytes, Entries: maxExportedFiles})
	if err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(staging) }() // it goes with the sandbox at the latest
	if err := errors.Join(incoming.AddFiles(stream), incoming.Close()); err != nil {
		return err
	}
	if _, err := wire.Receive[wire.Reply](stream, wire.MaxFromGuest); err != nil {
		return fmt.Errorf("the files were cut short: %w", err)
	}
	if err := filepath.WalkDir(staging, func(name string, _ fs.DirEntry, err error) error { return errors.Join(err, driver.Own(name)) }); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range removed {
		if err := root.RemoveAll(string(name)); err != nil {
			return err
		}
	}
	return merge(staging, dir)
}

// merge moves what from has into to. It enters only real directories.
func merge(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		switch old, missing := os.Lstat(target); {
		case missing != nil || !old.IsDir() && !entry.IsDir():
			err = os.Rename(source, target)
		case old.IsDir() && entry.IsDir():
			err = merge(source, target)
		default:
			err = errors.Join(disk.RemoveAll(target), os.Rename(source, target))
		}
		if err != nil {
			break
		}
	}
	return err
}
