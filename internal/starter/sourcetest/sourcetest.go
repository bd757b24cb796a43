// Package sourcetest makes projects in memory for tests.
package sourcetest

import (
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/tree"
)

// Project returns the files of a txtar archive as a project, without
// those that no directory could hold.
func Project(archive string) *source.Project {
	var files tree.Tree
	for _, file := range txtar.Parse([]byte(archive)).Files {
		if next, err := files.With(tree.Edits{file.Name: tree.NewFile(tree.Regular, file.Data)}); err == nil && tree.CheckPath(file.Name) == nil {
			files = next
		}
	}
	return source.New(files, ".", nil)
}
