// Package sourcetest makes projects in memory for tests.
package sourcetest

import (
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/tree"
)

// Project returns the files of a txtar archive as a project.
func Project(t *testing.T, archive string) *source.Project {
	t.Helper()
	edits := tree.Edits{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		edits[file.Name] = tree.NewFile(tree.Regular, file.Data)
	}
	files, err := tree.Tree{}.With(edits)
	if err != nil {
		t.Fatal(err)
	}
	return source.New(files, ".", nil)
}
