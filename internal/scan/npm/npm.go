// Package npm reads the lockfiles of npm, pnpm and Yarn.
package npm

import (
	"context"

	"github.com/caulk-project/caulk/internal/advisory"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Reader implements manifest.Reader.
type Reader struct{}

// Ecosystem implements manifest.Reader.
func (Reader) Ecosystem() string { return advisory.NPM }

// Read implements manifest.Reader.
func (Reader) Read(context.Context, tree.Tree, string) ([]manifest.Project, []manifest.Problem, error) {
	return nil, nil, nil
}
