// Package tree is an immutable set of source files, as git sees them: regular
// files, executables and symlinks. Every path in a Tree is relative, clean and
// outside .git.
package tree

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Mode is a file's git mode. A symlink's content is its target.
type Mode uint32

// The modes that a tree can hold.
const (
	Regular    Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000
)

// File is one entry of a tree.
type File struct {
	Mode Mode
	Size int64

	modified time.Time
	open     func() (io.ReadCloser, error)
	sum      func() (string, error)
}

func newFile(mode Mode, size int64, modified time.Time, open func() (io.ReadCloser, error)) *File {
	f := &File{Mode: mode, Size: size, modified: modified, open: open}
	f.sum = sync.OnceValues(f.hash)
	return f
}

// NewFile returns a file held in memory.
func NewFile(mode Mode, data []byte) *File {
	return newFile(mode, int64(len(data)), time.Now(), func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data)), nil
	})
}

// Bytes returns the file's content.
func (f *File) Bytes() ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, f.Size+bytes.MinRead))
	err := f.copyTo(buffer)
	return buffer.Bytes(), err
}

// Sum identifies the file's mode and content.
func (f *File) Sum() (string, error) { return f.sum() }

func (f *File) hash() (string, error) {
	h := sha256.New()
	fmt.Fprintf(h, "%o\x00", f.Mode)
	if err := f.copyTo(h); err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

func (f *File) copyTo(w io.Writer) error {
	r, err := f.open()
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.CopyN(w, r, f.Size)
	return err
}

// Tree maps slash-separated paths to files. The zero Tree is empty.
type Tree struct {
	files map[string]*File
	paths func() []string
}

// newTree returns one that its maker fills before anybody lists it.
func newTree(size int) Tree {
	files := make(map[string]*File, size)
	return Tree{files, sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(files)) })}
}

// Edits maps a path to its new file, or to nil for a deletion.
type Edits map[string]*File

// Paths returns the edited paths in order.
func (e Edits) Paths() []string { return slices.Sorted(maps.Keys(e)) }

// Paths returns every path in order.
func (t Tree) Paths() []string {
	if t.paths == nil {
		return nil
	}
	return slices.Clone(t.paths())
}

// File returns the file at name, or nil.
func (t Tree) File(name string) *File { return t.files[name] }

// Read returns the content of name if it has at most limit bytes, following
// a symlink that points to another file of the tree.
func (t Tree) Read(name string, limit int64) ([]byte, error) {
	f := t.files[name]
	if f != nil && f.Mode == Symlink {
		target, err := f.Bytes()
		if err != nil {
			return nil, err
		}
		f = t.files[path.Join(path.Dir(name), string(target))]
		if f == nil || f.Mode == Symlink || path.IsAbs(string(target)) {
			return nil, fmt.Errorf("%s is a symlink to something that is not a file of this project; replace it with the file", name)
		}
	}
	if f == nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	if f.Size > limit {
		return nil, fmt.Errorf("%s has %d bytes; the limit for such a file is %d", name, f.Size, limit)
	}
	return f.Bytes()
}

// With returns the tree that results from edits, or an error if no file
// system could hold it.
func (t Tree) With(edits Edits) (Tree, error) {
	next := newTree(len(t.files) + len(edits))
	maps.Copy(next.files, t.files)
	for name, f := range edits {
		if err := CheckPath(name); err != nil {
			return Tree{}, err
		}
		if f == nil {
			delete(next.files, name)
		} else {
			next.files[name] = f
		}
	}
	return next, next.checkNesting()
}

// checkNesting is what keeps writes from passing through a symlink.
func (t Tree) checkNesting() error {
	checked := map[string]bool{".": true}
	for name := range t.files {
		for dir := path.Dir(name); !checked[dir]; dir = path.Dir(dir) {
			if t.files[dir] != nil {
				return fmt.Errorf("%q lies below %q, which is not a directory", name, dir)
			}
			checked[dir] = true
		}
	}
	return nil
}

// EditsTo returns the edits that turn t into next.
func (t Tree) EditsTo(next Tree) (Edits, error) {
	edits := Edits{}
	for name := range t.files {
		if next.files[name] == nil {
			edits[name] = nil
		}
	}
	for name, f := range next.files {
		same, err := Same(t.files[name], f)
		if err != nil {
			return nil, err
		}
		if !same {
			edits[name] = f
		}
	}
	return edits, nil
}

// Same reports whether two files, either of which may be nil, are equal.
func Same(a, b *File) (bool, error) {
	if a == b || a == nil || b == nil || a.Size != b.Size {
		return a == b, nil
	}
	sumA, err := a.Sum()
	if err != nil {
		return false, err
	}
	sumB, err := b.Sum()
	return sumA == sumB, err
}

// Sums returns each file's Sum by path.
func (t Tree) Sums() (map[string]string, error) {
	sums := make(map[string]string, len(t.files))
	for name, f := range t.files {
		sum, err := f.Sum()
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		sums[name] = sum
	}
	return sums, nil
}

// Digest identifies the whole tree: paths, modes and contents.
func (t Tree) Digest() (string, error) {
	sums, err := t.Sums()
	if err != nil {
		return "", err
	}
	h := sha256.New()
	for _, name := range t.Paths() {
		fmt.Fprintf(h, "%s\x00%s\n", name, sums[name])
	}
	return "sha256:" + hex.EncodeToString(h.Sum(nil)), nil
}

const maxPathBytes = 4096

// CheckPath refuses a path that leaves the tree or enters a git directory.
func CheckPath(name string) error {
	if len(name) > maxPathBytes {
		return fmt.Errorf("a path is longer than %d bytes", maxPathBytes)
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.ContainsRune(part, 0) {
			return fmt.Errorf("path %q does not lie inside the project", name)
		}
		if strings.EqualFold(strings.TrimRight(part, ". "), ".git") {
			return fmt.Errorf("path %q lies in a git directory", name)
		}
	}
	return nil
}

// Within reports whether name is dir or lies below it. The root is ".".
func Within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// Relative returns the path that leads from dir to name.
func Relative(dir, name string) string {
	up := ""
	for !Within(name, dir) {
		dir, up = path.Dir(dir), up+"../"
	}
	if dir != "." {
		name = "." + strings.TrimPrefix(name, dir)
	}
	return path.Clean(up + name)
}

// Resolve follows symlinks as a kernel would, and reports whether name ends inside the tree.
func (t Tree) Resolve(name string) (string, bool) {
	const mostLinks = 40
	resolved, pending := ".", strings.Split(name, "/")
	for links := 0; len(pending) > 0; {
		next := path.Join(resolved, pending[0])
		if pending = pending[1:]; next == ".." || strings.EqualFold(path.Base(next), ".git") {
			return "", false
		}
		f := t.files[next]
		if f == nil || f.Mode != Symlink {
			resolved = next
			continue
		}
		target, err := f.Bytes()
		if links++; err != nil || links > mostLinks || path.IsAbs(string(target)) {
			return "", false
		}
		pending = append(strings.Split(string(target), "/"), pending...)
	}
	return resolved, true
}
