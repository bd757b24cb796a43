// Package maven reads Maven's POMs.
package maven

import (
	"context"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Reader implements manifest.Reader.
type Reader struct {
	Presets *preset.Source
	// CacheDir keeps the POMs that were fetched.
	CacheDir string
}

// Ecosystem implements manifest.Reader.
func (Reader) Ecosystem() string { return advisory.Maven }

// Read implements manifest.Reader.
func (Reader) Read(context.Context, tree.Tree, string) ([]manifest.Project, []manifest.Problem, error) {
	return nil, nil, nil
}
