package run

import (
	"fmt"
	"io"
	"os"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/tree"
)

// KeepSource copies files into the run.
func (d *Dir) KeepSource(files tree.Tree) error {
	if err := disk.Stream(d.File(SourceFile), files.Edits().WriteTar); err != nil {
		return fmt.Errorf("copying the source into the run: %w", err)
	}
	return nil
}

// Source returns what KeepSource kept. It can be read until it is closed.
func (d *Dir) Source() (tree.Tree, io.Closer, error) {
	archive, err := os.Open(d.File(SourceFile))
	if err != nil {
		return tree.Tree{}, nil, fault.Input("%s has lost its %s; start a new run", d.Path, SourceFile)
	}
	files, err := tree.FromArchive(archive)
	if err != nil {
		_ = archive.Close()
		return tree.Tree{}, nil, fault.Input("%w; start a new run", err)
	}
	return files, archive, nil
}

// NextDir returns the first of PARENT/01, PARENT/02 and so on that the run does not have.
func (d *Dir) NextDir(parent string) string {
	for number := 1; ; number++ {
		if name := fmt.Sprintf("%s/%02d", parent, number); !d.Has(name) {
			return name
		}
	}
}
