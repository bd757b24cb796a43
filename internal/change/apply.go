package change

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Apply returns the tree that results from an untrusted patch.
func Apply(base tree.Tree, patch []byte) (tree.Tree, error) {
	patch = asWritten(patch)
	files, _, err := gitdiff.Parse(bytes.NewReader(patch))
	if err != nil {
		return tree.Tree{}, fmt.Errorf("it is not a valid diff: %w", err)
	}
	if len(files) == 0 {
		return tree.Tree{}, errors.New("it changes no file")
	}
	p := patcher{base: base, edits: tree.Edits{}, left: tree.EditLimits}
	plain := !bytes.Contains(patch, []byte("diff --git "))
	for _, file := range files {
		if plain {
			p.dropSidePrefix(file)
		}
		if err := p.apply(file); err != nil {
			return tree.Tree{}, fmt.Errorf("it does not apply to %s: %w", cmp.Or(file.OldName, file.NewName), err)
		}
	}
	return base.With(p.edits)
}

// asWritten undoes what saving a patch on Windows does to it.
func asWritten(patch []byte) []byte {
	patch = text.Decode(patch)
	if first, _, _ := bytes.Cut(patch, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		patch = bytes.ReplaceAll(patch, []byte("\r\n"), []byte("\n"))
	}
	if !bytes.HasSuffix(patch, []byte("\n")) {
		patch = append(slices.Clip(patch), '\n')
	}
	return patch
}

type patcher struct {
	base  tree.Tree
	edits tree.Edits
	left  tree.Limits
}

func (p *patcher) current(name string) *tree.File {
	if f, edited := p.edits[name]; edited {
		return f
	}
	return p.base.File(name)
}

// dropSidePrefix reads the names of `diff -u a/x b/x` as `git apply` does.
func (p *patcher) dropSidePrefix(file *gitdiff.File) {
	if p.current(file.OldName) != nil {
		return
	}
	for _, name := range []*string{&file.OldName, &file.NewName} {
		if _, rest, found := strings.Cut(*name, "/"); found {
			*name = rest
		}
	}
}

func (p *patcher) apply(file *gitdiff.File) error {
	old := p.current(file.OldName)
	switch {
	case !file.IsNew && old == nil:
		return errors.New("there is no such file")
	case (file.IsNew || file.IsRename || file.IsCopy) && p.current(file.NewName) != nil:
		return errors.New("the file that it creates exists")
	}
	before, err := contentOf(old)
	if err != nil {
		return err
	}
	after, err := patched(before, file, p.left.Bytes)
	if err != nil {
		return err
	}
	if !p.left.Take(int64(len(after))) {
		return fmt.Errorf("the change is larger than the limit of %s", tree.EditLimits)
	}
	if file.IsDelete || file.IsRename {
		p.edits[file.OldName] = nil
	}
	if file.IsDelete {
		return nil
	}
	mode := tree.Mode(file.NewMode)
	if mode == 0 && old != nil {
		mode = old.Mode
	}
	if mode = cmp.Or(mode, tree.Regular); mode != tree.Regular && mode != tree.Executable && mode != tree.Symlink {
		return fmt.Errorf("mode %o is not that of a file or symlink", mode)
	}
	p.edits[file.NewName] = tree.NewFile(mode, after)
	return nil
}

func patched(before []byte, file *gitdiff.File, limit int64) ([]byte, error) {
	if file.BinaryFragment != nil && file.BinaryFragment.Method != gitdiff.BinaryPatchLiteral {
		return nil, errors.New("binary deltas are not accepted") // a few bytes of one can expand without bound
	}
	var after bytes.Buffer
	err := gitdiff.Apply(&after, bytes.NewReader(before), file, gitdiff.WithMaxBinaryFragmentBytes(limit+1))
	if err == nil || file.IsBinary || !bytes.Contains(before, []byte("\r\n")) {
		return after.Bytes(), err
	}
	// A patch that lost its carriage returns still means the same.
	after.Reset()
	if gitdiff.Apply(&after, bytes.NewReader(bytes.ReplaceAll(before, []byte("\r\n"), []byte("\n"))), file) != nil {
		return nil, err
	}
	return text.KeepLineEndings(before, after.Bytes()), nil
}
