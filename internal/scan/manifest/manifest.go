// Package manifest is what the readers of lockfiles and manifests have in common.
package manifest

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// MaxFileBytes bounds a manifest or lockfile.
const MaxFileBytes = 64 << 20

// Reader finds the projects of one ecosystem.
type Reader interface {
	// Ecosystem is OSV's name for it.
	Ecosystem() string
	// Read returns the projects in files, and a problem for each file that it could not
	// make sense of. An error is the machine's fault. Scope matters only to IsSample.
	Read(ctx context.Context, files tree.Tree, scope string) ([]Project, []Problem, error)
}

// Project is a set of dependencies that one tool resolves together. Its paths are the tree's.
type Project struct {
	// Tool is the package manager, such as pnpm.
	Tool string
	// Dir is where the tool runs.
	Dir  string
	Name string
	// File identifies the project: its lockfile, or else its manifest.
	File string
	// Inputs are all files that decide the versions, File and workspace members' manifests included.
	Inputs       []string
	Dependencies []Dependency
	// Caveat says what the files leave open, such as versions that are not pinned.
	Caveat string
}

// Dependency is one version of a package that a project installs. Each is listed once for a project.
type Dependency struct {
	// Name is the registry's name for it, not an alias.
	Name, Version string
	// File and Line choose Version.
	File string
	Line int
	// Via is a shortest way from the project to the package, both included, where the files show one.
	Via  []string
	Dev  bool
	Note string
}

// Problem is a file whose dependencies could not be read.
type Problem struct {
	File string
	// Line is 0 if the whole file is meant.
	Line int
	// Reason names the cause and the next step.
	Reason string
}

func (p Problem) String() string {
	if p.Line == 0 {
		return p.Reason
	}
	return fmt.Sprintf("line %d: %s", p.Line, p.Reason)
}

// ReadFile returns a manifest's text as UTF-8, without a byte-order mark.
func ReadFile(files tree.Tree, name string) ([]byte, error) {
	data, err := files.Read(name, MaxFileBytes)
	return text.DecodeLines(data), err
}

// IsSample reports whether a path lies among test data or other people's code,
// seen from the directory that the user named.
func IsSample(name, scope string) bool {
	for part := range strings.SplitSeq(tree.Relative(scope, path.Dir(name)), "/") {
		switch part {
		case "vendor", "testdata", "node_modules", "site-packages", "fixtures", "__fixtures__":
			return true
		}
	}
	return false
}
