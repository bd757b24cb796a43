// Package language fixes the projects of every package manager but Go's. It
// chooses versions, and a Manager carries them out with the real tool.
package language

import (
	"context"
	"time"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Manager drives the package managers of one ecosystem.
type Manager interface {
	// Needs says what a sandbox must have for the project's tool. An error marked
	// with fault.Input, such as a missing program, leaves only this project unfixed.
	Needs(ctx context.Context, files tree.Tree, project manifest.Project) (toolbox.Needs, error)
	// Releases lists, in any order, the versions of a package that the project's
	// registry serves. A fixer.Refusal says why there are none to choose from.
	Releases(ctx context.Context, files tree.Tree, project manifest.Project, name string) ([]Release, error)
	// Raise changes the bench's files so that the project no longer installs any
	// bump's From, preferably by installing its To, and alters as little else as it can.
	// No install script runs. A fixer.Refusal or sandbox.Failure says why it cannot.
	Raise(ctx context.Context, bench *Bench, project manifest.Project, bumps []fixer.Bump) error
	// Checks returns the project's usual commands. Install is the only one with a network,
	// and must fail if the lockfile does not agree with the manifests.
	Checks(files tree.Tree, project manifest.Project) proof.Project
}

// Holder is a Manager that can tell, without a sandbox, that a version cannot be raised.
type Holder interface {
	// Movable returns a fixer.Refusal for such a version.
	Movable(ctx context.Context, files tree.Tree, project manifest.Project, name, version string) error
}

// Release is a published version.
type Release struct {
	Version    string
	Prerelease bool
	// Obstacle says why it cannot be used, such as "is yanked".
	Obstacle string
	// Published is zero if the list of versions does not say.
	Published time.Time
}

// Dater is a Manager that must ask separately when a version was published. It returns the zero time if the registry does not say.
type Dater interface {
	Published(ctx context.Context, name, version string) (time.Time, error)
}
