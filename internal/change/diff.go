// Package change turns edits into a git diff and back, and vets what a change
// does to a tree.
package change

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git names blobs by it
	"errors"
	"fmt"
	"os"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Diff returns the patch, for `git apply`, that turns base into changed.
func Diff(base, changed tree.Tree) ([]byte, error) {
	edits, err := base.EditsTo(changed)
	if err != nil {
		return nil, err
	}
	var patch bytes.Buffer
	for _, name := range edits.Paths() {
		pairs := [][2]*tree.File{{base.File(name), edits[name]}}
		if old, next := pairs[0][0], pairs[0][1]; old != nil && next != nil && (old.Mode == tree.Symlink) != (next.Mode == tree.Symlink) {
			pairs = [][2]*tree.File{{old, nil}, {nil, next}} // git cannot change a file's type in place
		}
		for _, pair := range pairs {
			file, err := diffFile(name, pair[0], pair[1])
			if err != nil {
				return nil, fmt.Errorf("comparing %s: %w", name, err)
			}
			patch.WriteString(file.String())
		}
	}
	return patch.Bytes(), nil
}

func diffFile(name string, old, next *tree.File) (*gitdiff.File, error) {
	before, oldErr := contentOf(old)
	after, nextErr := contentOf(next)
	if err := errors.Join(oldErr, nextErr); err != nil {
		return nil, err
	}
	file := &gitdiff.File{IsNew: old == nil, IsDelete: next == nil, OldOIDPrefix: blobID(old, before), NewOIDPrefix: blobID(next, after)}
	if old != nil {
		file.OldName, file.OldMode = name, os.FileMode(old.Mode)
	}
	if next != nil {
		file.NewName = name
		if old == nil || old.Mode != next.Mode {
			file.NewMode = os.FileMode(next.Mode)
		}
	}
	if text.IsBinary(before) || text.IsBinary(after) {
		file.IsBinary, file.BinaryFragment, file.ReverseBinaryFragment = true, literal(after), literal(before)
		return file, nil
	}
	const shortID = 12
	file.OldOIDPrefix, file.NewOIDPrefix = file.OldOIDPrefix[:shortID], file.NewOIDPrefix[:shortID]
	var err error
	file.TextFragments, err = hunks(before, after)
	return file, err
}

func contentOf(f *tree.File) ([]byte, error) {
	if f == nil {
		return nil, nil
	}
	return f.Bytes()
}

func blobID(f *tree.File, data []byte) string {
	var id [sha1.Size]byte
	if f != nil {
		id = sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(data)), data...)) //nolint:gosec // see the import
	}
	return fmt.Sprintf("%x", id)
}

func literal(data []byte) *gitdiff.BinaryFragment {
	var compressed bytes.Buffer
	w := zlib.NewWriter(&compressed)
	_, _ = w.Write(data) // a buffer cannot fail
	_ = w.Close()
	return &gitdiff.BinaryFragment{Method: gitdiff.BinaryPatchLiteral, Size: int64(len(data)), RawData: compressed.Bytes()}
}
