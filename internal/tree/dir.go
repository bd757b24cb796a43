package tree

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// FromDir returns the named files below dir, read when they are needed. Names
// that are gone, lie behind a symlink, or are sockets or devices are left out.
func FromDir(dir string, names []string) (Tree, error) {
	t := newTree(len(names))
	left := SourceLimits
	realDirs := map[string]bool{".": true}
	for _, name := range names {
		if CheckPath(name) != nil || !isRealDir(dir, path.Dir(name), realDirs) {
			continue
		}
		f, err := statFile(filepath.Join(dir, name))
		if err != nil {
			return Tree{}, err
		}
		if f == nil {
			continue
		}
		if !left.Take(f.Size) {
			return Tree{}, fmt.Errorf("%s holds more than the limit of %s; list what is not source in .gitignore", dir, SourceLimits)
		}
		t.files[name] = f
	}
	return t, nil
}

func isRealDir(root, dir string, known map[string]bool) bool {
	result, ok := known[dir]
	if !ok {
		info, err := os.Lstat(filepath.Join(root, dir))
		result = err == nil && info.IsDir() && isRealDir(root, path.Dir(dir), known)
		known[dir] = result
	}
	return result
}

func statFile(name string) (*File, error) {
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(name)
		return NewFile(Symlink, []byte(target)), err
	case !info.Mode().IsRegular():
		return nil, nil
	}
	return newFile(modeOf(info.Mode()), info.Size(), info.ModTime(), func() (io.ReadCloser, error) {
		return os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	}), nil
}

func modeOf(mode fs.FileMode) Mode {
	if mode&0o100 != 0 {
		return Executable
	}
	return Regular
}

// Walk lists every file below dir, outside git directories.
func Walk(dir string) ([]string, error) {
	var names []string
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != dir && strings.EqualFold(entry.Name(), ".git"):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		case len(names) == SourceLimits.Files:
			return fmt.Errorf("%s holds more than the limit of %s; name a smaller directory", dir, SourceLimits)
		}
		name, err = filepath.Rel(dir, name)
		names = append(names, name)
		return err
	})
	return names, err
}

// WriteTo carries out the edits in a user's directory. Each file is replaced
// in one step and keeps its permissions.
func (e Edits) WriteTo(root *os.Root) error {
	writer := dirWriter{root: root, careful: true}
	defer writer.close()
	for _, deletions := range []bool{true, false} {
		for _, name := range e.Paths() {
			if (e[name] == nil) != deletions {
				continue
			}
			if err := writer.put(name, e[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// dirWriter keeps the current directory open, since paths arrive in order.
type dirWriter struct {
	root    *os.Root
	careful bool
	dirName string
	dir     *os.Root
}

func (w *dirWriter) close() {
	if w.dir != nil {
		_ = w.dir.Close()
		w.dir, w.dirName = nil, ""
	}
}

func (w *dirWriter) put(name string, f *File) (err error) {
	if f == nil {
		return w.remove(name)
	}
	if dir := path.Dir(name); dir != w.dirName {
		w.close()
		if err := w.root.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		if w.dir, err = w.root.OpenRoot(dir); err != nil {
			return err
		}
		w.dirName = dir
	}
	if w.careful {
		return replaceFile(w.dir, path.Base(name), f)
	}
	return createFile(w.dir, path.Base(name), f)
}

func (w *dirWriter) remove(name string) error {
	if err := w.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := path.Dir(name); dir != "." && w.root.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}

func replaceFile(dir *os.Root, name string, f *File) error {
	staging := ".caulk-partial-" + rand.Text()
	defer func() { _ = dir.Remove(staging) }()
	if err := createFile(dir, staging, f); err != nil {
		return err
	}
	if old, err := dir.Lstat(name); err == nil && old.Mode().IsRegular() && modeOf(old.Mode()) == f.Mode {
		if err := dir.Chmod(staging, old.Mode().Perm()); err != nil {
			return err
		}
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = dir.Lchown(staging, int(owner.Uid), int(owner.Gid)) // only root can, and only root needs to
		}
	}
	return dir.Rename(staging, name)
}

func createFile(dir *os.Root, name string, f *File) error {
	if err := dir.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if f.Mode == Symlink {
		target, err := f.Bytes()
		if err != nil {
			return err
		}
		return dir.Symlink(string(target), name)
	}
	permissions := fs.FileMode(0o666)
	if f.Mode == Executable {
		permissions = 0o777
	}
	out, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return err
	}
	if err := errors.Join(f.copyTo(out), out.Close()); err != nil {
		return err
	}
	return dir.Chtimes(name, f.modified, f.modified)
}
