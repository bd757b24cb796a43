package vm

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
)

// hostFile is a path below a mount's source. The kernel is given one element of
// it at a time, and follows no symlink: the machine does that, among its own files.
type hostFile struct {
	source string
	path   []string
}

// A listing takes the host's memory, and an image chooses how long it is. This allows for about 100,000 files.
const maxListingBytes, entryBytes = 12 << 20, 80

// Permissions, as the bits for "others".
const (
	mayRead  = 0o4
	mayEnter = 0o1
)

var owner = sync.OnceValue(func() uint32 { uid, _ := driver.Owner(); return uint32(uid) })

// permits judges for the sandbox's user. The kernel does that too, unless caulk is root.
func permits(stat *unix.Stat_t, wanted uint32) bool {
	mode := uint32(stat.Mode) //nolint:unconvert // its type varies by platform
	if stat.Uid == owner() {
		mode >>= 6
	}
	return mode&wanted == wanted
}

func kindOf(stat *unix.Stat_t) uint32 { return uint32(stat.Mode) & syscall.S_IFMT } //nolint:unconvert // as above

func (h hostFile) parent() hostFile { return hostFile{h.source, h.path[:len(h.path)-1]} }

func descriptor(file *os.File) int { return int(file.Fd()) }

// open looks before it opens, since opening a device can have effects.
func (h hostFile) open(kind, wanted uint32) (*os.File, error) {
	if h.source == "" {
		return nil, syscall.ENOENT
	}
	dir, name := unix.AT_FDCWD, h.source
	if len(h.path) > 0 {
		parent, err := h.parent().open(syscall.S_IFDIR, mayEnter)
		if err != nil {
			return nil, err
		}
		defer parent.Close()
		dir, name = descriptor(parent), h.path[len(h.path)-1]
	}
	var stat unix.Stat_t
	switch err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
	case err != nil:
		return nil, err
	case kindOf(&stat) != kind:
		return nil, syscall.ENOTDIR
	case len(h.path) > 0 && !permits(&stat, wanted):
		return nil, syscall.EACCES
	}
	opened, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(opened), name), nil
}

func (h hostFile) stat() (link.Entry, error) {
	if len(h.path) == 0 {
		entry, err := entryAt(unix.AT_FDCWD, h.source)
		entry.Owned = entry.Owned || entry.Mode&0o004 == 0 // a program that was installed under a strict umask must run
		return entry, err
	}
	parent, err := h.parent().open(syscall.S_IFDIR, mayEnter)
	if err != nil {
		return link.Entry{}, err
	}
	defer parent.Close()
	return entryAt(descriptor(parent), h.path[len(h.path)-1])
}

func (h hostFile) list() (entries []link.Entry, _ error) {
	dir, err := h.open(syscall.S_IFDIR, mayRead|mayEnter)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for size := 0; size < maxListingBytes; {
		names, err := dir.Readdirnames(256)
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		for _, name := range names {
			if entry, err := entryAt(descriptor(dir), name); err == nil {
				entry.Name = []byte(name)
				entries, size = append(entries, entry), size+len(name)+len(entry.Target)+entryBytes
			}
		}
	}
	return nil, syscall.EOVERFLOW
}

// entryAt has no devices, sockets or pipes, and no set-id bits.
func entryAt(dir int, name string) (link.Entry, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return link.Entry{}, err
	}
	entry := link.Entry{Mode: kindOf(&stat) | uint32(stat.Mode)&0o777, Size: stat.Size, Modified: stat.Mtim.Nano(), Owned: stat.Uid == owner()} //nolint:unconvert // as above
	switch kindOf(&stat) {
	case syscall.S_IFREG, syscall.S_IFDIR:
		return entry, nil
	case syscall.S_IFLNK:
		target := make([]byte, unix.PathMax)
		length, err := unix.Readlinkat(dir, name, target)
		entry.Target = slices.Clone(target[:max(length, 0)])
		return entry, err
	}
	return link.Entry{}, syscall.ENOENT
}
