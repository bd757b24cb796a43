package change

import (
	"errors"
	"os"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/tree"
)

// ApplyToDir applies a diff against source to a user's directory. It writes
// nothing unless every file is as in source, or as the diff leaves it.
func ApplyToDir(dir string, source tree.Tree, diff []byte) error {
	changed, err := Apply(source, diff)
	if err != nil {
		return err
	}
	edits, err := source.EditsTo(changed)
	if err != nil {
		return err
	}
	current, err := tree.FromDir(dir, edits.Paths())
	if err != nil {
		return err
	}
	for _, name := range edits.Paths() {
		done, doneErr := tree.Same(current.File(name), edits[name])
		untouched, untouchedErr := tree.Same(current.File(name), source.File(name))
		switch err := errors.Join(doneErr, untouchedErr); {
		case err != nil:
			return err
		case done:
			delete(edits, name)
		case !untouched:
			return fault.Input("%s has changed since the run began, so nothing was applied; start a new run, or merge by hand", name)
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return edits.WriteTo(root)
}
