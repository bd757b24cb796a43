package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/kit"
)

// Under emulation a boot takes seconds. So one machine of each size boots, and is saved
// before it has been told anything. All later ones start from a private copy of it.
const (
	memoryFile  = "memory"
	devicesFile = "devices"
	mostBooted  = 4
)

func (q QEMU) resume(ctx context.Context, h Hardware) (*driver.Process, io.ReadWriteCloser, error) {
	state, err := newStateAccess(h, true)
	if err != nil {
		return nil, nil, err
	}
	defer state.close()
	devices, err := q.loadBooted(ctx, h, state.memory)
	if err != nil {
		return nil, nil, err
	}
	defer devices.Close()
	return q.launch(ctx, h, state, func(io.ReadCloser) error { return state.migrate(ctx, "migrate-incoming", devices) })
}

// loadBooted fills memory, and returns the state of the devices.
func (q QEMU) loadBooted(ctx context.Context, h Hardware, memory *os.File) (*os.File, error) {
	program, programErr := os.Stat(q.Program)
	scratch, err := os.Stat(h.Scratch)
	if err := errors.Join(programErr, err, os.MkdirAll(q.Booted, 0o700)); err != nil {
		return nil, err
	}
	// A disk that is made again has its files elsewhere than the saved kernel remembers.
	identity := fmt.Append(nil, q.Arguments(h, h.Kernel, h.Program), program.ModTime().UnixNano(), scratch.Size(), kit.DiskID(h.Root), kit.DiskID(h.Program))
	dir := filepath.Join(q.Booted, fmt.Sprintf("%.12x", sha256.Sum256(identity)))
	saved, devices, err := openBooted(dir)
	if err != nil {
		making, err := disk.WaitLock(ctx, q.Booted+".lock")
		if err != nil {
			return nil, err
		}
		defer making.Release()
		if saved, devices, err = openBooted(dir); err != nil {
			if err = q.saveBooted(ctx, h, dir); err == nil {
				saved, devices, err = openBooted(dir)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	defer saved.Close()
	disk.Touch(dir)
	if err := copySparse(memory, saved); err != nil {
		return nil, errors.Join(err, devices.Close())
	}
	return devices, nil
}

func openBooted(dir string) (memory, devices *os.File, err error) {
	if memory, err = os.Open(filepath.Join(dir, memoryFile)); err != nil {
		return nil, nil, err
	}
	if devices, err = os.Open(filepath.Join(dir, devicesFile)); err != nil {
		return nil, nil, errors.Join(err, memory.Close())
	}
	return memory, devices, nil
}

func (q QEMU) saveBooted(ctx context.Context, h Hardware, dir string) error {
	draft := filepath.Join(q.Booted, "draft")
	if err := errors.Join(disk.RemoveAll(draft), disk.RemoveAll(dir), q.forgetOldest(), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	state, err := newStateAccess(h, false)
	if err != nil {
		return err
	}
	defer state.close()
	memory, memoryErr := os.Create(filepath.Join(draft, memoryFile))
	defer memory.Close() //nolint:staticcheck // closing nil does nothing
	devices, err := os.Create(filepath.Join(draft, devicesFile))
	defer devices.Close() //nolint:staticcheck // likewise
	if err := errors.Join(memoryErr, err); err != nil {
		return err
	}
	process, stream, err := q.launch(ctx, h, state, func(stream io.ReadCloser) error {
		if err := awaitGreeting(ctx, stream); err != nil {
			return err
		}
		return state.migrate(ctx, "migrate", devices)
	})
	if err != nil {
		return err
	}
	process.Kill()
	if err := errors.Join(stream.Close(), copySparse(memory, state.memory), memory.Sync(), devices.Sync()); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

// forgetOldest makes room for one more.
func (q QEMU) forgetOldest() (err error) {
	entries, _ := os.ReadDir(q.Booted)
	used := func(entry os.DirEntry) (at time.Time) {
		if info, err := entry.Info(); err == nil {
			at = info.ModTime()
		}
		return at
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return used(b).Compare(used(a)) })
	for _, entry := range entries[min(len(entries), mostBooted-1):] {
		err = errors.Join(err, disk.RemoveAll(filepath.Join(q.Booted, entry.Name())))
	}
	return err
}

// copySparse passes over holes, which most of a machine's memory is.
func copySparse(to, from *os.File) error {
	buffer := make([]byte, 1<<20)
	for end := int64(0); ; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		} else if err == nil {
			end, err = from.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = io.CopyBuffer(io.NewOffsetWriter(to, start), io.NewSectionReader(from, start, end-start), buffer)
		}
		if err != nil {
			return err
		}
	}
}
