// Package rootfs builds a root file system from untrusted archives. The kernel
// is never given a path through a symlink: each is read, and resolved here as
// it would be from inside.
package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxPathBytes = 4096
	maxDepth     = 128
	maxLinks     = 40
)

// Limits bound all that is ever written to a Dir, replaced files included.
type Limits struct {
	Bytes   int64
	Entries int
}

// Dir is a root file system in the making. A sandbox's user owns none of it,
// so everything is readable by all, and no mode bit but "executable" is kept.
type Dir struct {
	root         *os.Root
	limits, used Limits
}

// Create makes an empty root at dir.
func Create(dir string, limits Limits) (*Dir, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &Dir{root: root, limits: limits}, err
}

// Close ends the writing.
func (d *Dir) Close() error { return d.root.Close() }

func (d *Dir) charge(bytes int64, entries int) error {
	if bytes > d.limits.Bytes-d.used.Bytes {
		return fault.Input("it holds more than %s; use a smaller one", humanize.IBytes(uint64(max(d.limits.Bytes, 0))))
	}
	d.used.Bytes += bytes
	if d.used.Entries += entries; d.used.Entries > d.limits.Entries {
		return fault.Input("it holds more than %d files; use a smaller one", d.limits.Entries)
	}
	return nil
}

func refusal(name, reason string) error {
	return fault.Input("its file %q %s", text.Shorten(name, 80), reason)
}

// Resolve returns where name leads, as a path with no symlink in it. It need not exist.
func (d *Dir) Resolve(name string) (string, error) {
	resolved, ahead, links := ".", strings.Split(name, "/"), 0
	for len(ahead) > 0 {
		next := inside(path.Join(resolved, ahead[0]))
		ahead = ahead[1:]
		if next == resolved {
			continue
		}
		if len(next) > maxPathBytes || strings.Count(next, "/") >= maxDepth || len(ahead) > 2*maxDepth {
			return "", refusal(name, "lies too deep")
		}
		target, err := d.root.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", refusal(name, "lies behind a loop of symlinks")
		}
		if path.IsAbs(target) {
			resolved = "."
		}
		ahead = append(strings.Split(target, "/"), ahead...)
	}
	return resolved, nil
}

// inside cleans a path as from the root, where ".." leads nowhere, and makes it relative.
func inside(name string) string { return path.Join(".", path.Clean("/"+name)) }

// locate resolves all of name but its last element.
func (d *Dir) locate(name string) (string, error) {
	name = inside(name)
	parent, err := d.Resolve(path.Dir(name))
	return path.Join(parent, path.Base(name)), err
}

// mkdir makes a directory at a located path, in place of anything else.
func (d *Dir) mkdir(at string) error {
	if info, err := d.root.Lstat(at); err == nil && info.IsDir() {
		return nil
	}
	if err := d.vacate(at); err != nil {
		return err
	}
	if err := d.root.Mkdir(at, 0o700); err != nil {
		return err
	}
	return d.root.Chmod(at, 0o755)
}

// vacate makes room for a new entry at a located path.
func (d *Dir) vacate(at string) error {
	if at == "." {
		return refusal("/", "is not a directory")
	}
	if err := d.charge(0, 1); err != nil {
		return err
	}
	if err := d.mkdir(path.Dir(at)); err != nil {
		return err
	}
	return d.root.RemoveAll(at)
}

func (d *Dir) create(at string, content io.Reader, executable bool, modified time.Time) error {
	if err := d.vacate(at); err != nil {
		return err
	}
	f, err := d.root.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if executable {
		mode = 0o755
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Close(), d.root.Chtimes(at, modified, modified))
}

func (d *Dir) symlink(at, target string) error {
	if err := d.vacate(at); err != nil {
		return err
	}
	return d.root.Symlink(target, at)
}

// Mkdir puts a directory at name, unless one is there. A symlink there is replaced.
func (d *Dir) Mkdir(name string) error {
	at, err := d.locate(name)
	if err != nil {
		return err
	}
	return d.mkdir(at)
}

// WriteFile puts a file in place of whatever is at name.
func (d *Dir) WriteFile(name string, content io.Reader) error { return d.write(name, content, false) }

// WriteProgram is WriteFile for one that can be run.
func (d *Dir) WriteProgram(name string, content io.Reader) error { return d.write(name, content, true) }

func (d *Dir) write(name string, content io.Reader, executable bool) error {
	at, err := d.locate(name)
	if err != nil {
		return err
	}
	return d.create(at, content, executable, time.Time{})
}

// RemoveAll deletes whatever is at name.
func (d *Dir) RemoveAll(name string) error {
	at, err := d.locate(name)
	if err != nil {
		return err
	}
	return d.root.RemoveAll(at)
}

// Open opens what name leads to from inside.
func (d *Dir) Open(name string) (*os.File, error) {
	at, err := d.Resolve(name)
	if err != nil {
		return nil, err
	}
	return d.root.Open(at)
}

// Symlink puts a link to target in place of whatever is at name.
func (d *Dir) Symlink(name, target string) error {
	at, err := d.locate(name)
	if err != nil {
		return err
	}
	return d.symlink(at, target)
}

// Stat describes what name leads to from inside.
func (d *Dir) Stat(name string) (fs.FileInfo, error) {
	at, err := d.Resolve(name)
	if err != nil {
		return nil, err
	}
	return d.root.Lstat(at)
}

// HasProgram reports whether a shell with this PATH would find the program.
func (d *Dir) HasProgram(searchPath, name string) bool {
	return slices.ContainsFunc(strings.Split(searchPath, ":"), func(dir string) bool {
		info, err := d.Stat(dir + "/" + name)
		return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	})
}
