package vminit

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// layer is a directory that the sandbox can write.
type layer struct {
	// upper has what it wrote.
	upper string

	mu sync.Mutex
	// exported has each path's time of change, as the host last got it.
	exported map[string]syscall.Timespec
}

type change struct {
	name string
	info fs.FileInfo
}

func (l *layer) export(to io.Writer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed, removed, err := l.compare()
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(to, 256<<10)
	if err := wire.Send(buffered, removed); err != nil {
		return err
	}
	archive := tar.NewWriter(buffered)
	for _, c := range changed {
		if err := l.write(archive, c); err != nil {
			return err
		}
	}
	// A tar stream that is cut between two files looks whole, so a message follows it.
	return errors.Join(archive.Close(), wire.Send(buffered, wire.Reply{}), buffered.Flush())
}

func (l *layer) compare() (changed []change, removed [][]byte, _ error) {
	now := map[string]syscall.Timespec{}
	err := filepath.WalkDir(l.upper, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) || path == l.upper { // a daemon may still be at work
			return nil
		} else if err != nil {
			return err
		}
		name := path[len(l.upper)+1:]
		switch now[name] = info.Sys().(*syscall.Stat_t).Ctim; {
		case now[name] == l.exported[name]:
		case info.Mode()&fs.ModeCharDevice != 0: // an overlay's mark for a deleted file
			removed = append(removed, []byte(name))
		case info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) == 0:
			changed = append(changed, change{name, info})
		}
		return nil
	})
	for name := range l.exported {
		if _, exists := now[name]; !exists {
			removed = append(removed, []byte(name))
		}
	}
	l.exported = now
	return changed, removed, err
}

func (l *layer) write(archive *tar.Writer, c change) error {
	path := filepath.Join(l.upper, c.name)
	header := &tar.Header{Name: c.name, Mode: int64(c.info.Mode().Perm()), ModTime: c.info.ModTime(), Format: tar.FormatPAX, Typeflag: tar.TypeDir}
	if target, err := os.Readlink(path); err == nil {
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
	}
	if !c.info.Mode().IsRegular() {
		return archive.WriteHeader(header)
	}
	content, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer content.Close()
	header.Typeflag, header.Size = tar.TypeReg, c.info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, content, header.Size)
	return err
}
