// Package pypi reads pip requirements and the lockfiles of uv and Poetry.
package pypi

import (
	"context"

	"github.com/caulk-project/caulk/internal/advisory"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Reader implements manifest.Reader.
type Reader struct{}

// Ecosystem implements manifest.Reader.
func (Reader) Ecosystem() string { return advisory.PyPI }

// Read implements manifest.Reader.
func (Reader) Read(context.Context, tree.Tree, string) ([]manifest.Project, []manifest.Problem, error) {
	return nil, nil, nil
}
