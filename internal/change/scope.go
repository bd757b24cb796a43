package change

import (
	"path"

	"github.com/caulk-project/caulk/internal/tree"
)

// ApplyWithin also takes a diff whose paths start at the directory that was hunted.
func ApplyWithin(files tree.Tree, scope string, diff []byte) (tree.Tree, error) {
	changed, err := Apply(files, diff)
	if err == nil || scope == "." {
		return changed, err
	}
	inside := tree.Edits{}
	for _, name := range files.Paths() {
		if tree.Within(name, scope) {
			inside[tree.Relative(scope, name)] = files.File(name)
		}
	}
	before, _ := tree.Tree{}.With(inside)
	after, insideErr := Apply(before, diff)
	if insideErr != nil {
		return changed, err
	}
	edits, err := before.EditsTo(after)
	if err != nil {
		return changed, err
	}
	moved := tree.Edits{}
	for name, file := range edits {
		moved[path.Join(scope, name)] = file
	}
	return files.With(moved)
}
