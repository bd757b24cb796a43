// Package disk writes and removes files so that an interruption leaves either
// the old state or the new one.
package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// PartialPattern names what is still being written.
const PartialPattern = ".partial-*"

// Partial creates a file in dir for content that Commit will publish.
func Partial(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, PartialPattern)
}

// Commit flushes and closes f, and gives it its final name.
func Commit(f *os.File, path string) error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Discard drops a partial file. After Commit it does nothing.
func Discard(f *os.File) {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// SweepPartials removes what killed writers left in dir. The age spares a
// writer that is still at work.
func SweepPartials(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if partial, _ := filepath.Match(PartialPattern, entry.Name()); !partial {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// Stream replaces path with what write produces.
func Stream(path string, write func(io.Writer) error) error {
	f, err := Partial(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer Discard(f)
	if err := write(f); err != nil {
		return err
	}
	return Commit(f, path)
}

// Write replaces path with data.
func Write(path string, data []byte) error {
	return Stream(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteJSON replaces path with v, indented.
func WriteJSON(path string, v any) error {
	return Stream(path, func(w io.Writer) error { return EncodeJSON(w, v) })
}

// EncodeJSON writes v the way caulk writes all its JSON documents.
func EncodeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// ReadJSON decodes path into v. A missing file gives fs.ErrNotExist.
func ReadJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// MkdirUnversioned creates a private directory that git, and so caulk's own
// copy of a workspace, passes over if it lies inside a checkout.
func MkdirUnversioned(dir string) error {
	marker := filepath.Join(dir, ".gitignore")
	if _, err := os.Lstat(marker); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(marker, []byte("*\n"), 0o600)
}

// RemoveAll is os.RemoveAll that also gets through directories without
// permissions, such as a Go module cache. It follows no symlink out of path.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	if parent, err := os.OpenRoot(filepath.Dir(path)); err == nil {
		unlock(parent, filepath.Base(path))
		_ = parent.Close()
	}
	return os.RemoveAll(path)
}

func unlock(parent *os.Root, name string) {
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = parent.Chmod(name, 0o700)
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			unlock(dir, entry.Name())
		}
	}
}
