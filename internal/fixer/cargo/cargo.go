// Package cargo raises versions in Cargo.lock.
package cargo

import (
	"context"
	"errors"
	"time"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/rusttool"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan/cargo"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Manager implements language.Manager.
type Manager struct {
	Presets *preset.Source
}

// Needs implements language.Manager.
func (Manager) Needs(ctx context.Context, _ tree.Tree, _ manifest.Project) (toolbox.Needs, error) {
	_, err := compiler(ctx)
	return toolbox.Needs{Presets: []string{"cargo"}, Rust: true, Env: []string{
		"CARGO_TERM_COLOR=never",
		// Crates that come in new should suit the project's compiler too.
		"CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback",
	}}, err
}

func compiler(ctx context.Context) (string, error) {
	version, err := rusttool.Version(ctx)
	if errors.Is(err, rusttool.ErrNoRust) {
		return "", fault.Input("%v", err)
	}
	return version, err
}

// Releases implements language.Manager.
func (m Manager) Releases(ctx context.Context, files tree.Tree, project manifest.Project, name string) ([]language.Release, error) {
	workspace, err := load(files, project)
	if err != nil {
		return nil, err
	}
	registries, err := m.registries(ctx, workspace)
	if err != nil {
		return nil, err
	}
	var newest *cargo.Package
	for _, p := range workspace.Lock.Packages {
		if p.Name == name && p.Index() != "" {
			newest = p
		}
	}
	if newest == nil {
		return nil, fixer.Refusal(project.File + " takes no " + name + " from a registry")
	}
	published, err := registries.releases(ctx, newest)
	releases := make([]language.Release, len(published))
	for i, r := range published {
		releases[i] = language.Release{Version: r.Version, Prerelease: cargo.IsPrerelease(r.Version), Obstacle: r.obstacle}
		releases[i].Published, _ = time.Parse(time.RFC3339, r.Published) // not every index has it
	}
	return releases, err
}

func load(files tree.Tree, project manifest.Project) (cargo.Workspace, error) {
	if cargo.IsVendored(files, project.Dir) {
		return cargo.Workspace{}, fixer.Refusal("the project's crates are vendored, and caulk does not renew the copies; run `cargo update` and `cargo vendor` yourself")
	}
	workspace, err := cargo.Load(files, project.Dir)
	if err != nil {
		return workspace, fixer.Refusal(err.Error())
	}
	return workspace, nil
}

// Checks implements language.Manager.
func (Manager) Checks(_ tree.Tree, project manifest.Project) proof.Project {
	return proof.Project{
		Dir: project.Dir, Tool: project.Tool,
		Install: "cargo fetch --locked --quiet",
		Build:   "cargo build --workspace --locked --offline --quiet --message-format short",
		Test:    "cargo test --workspace --locked --offline --no-fail-fast",
		// Neither is of use to a single build, and both take time and disk.
		Env: []string{"CARGO_INCREMENTAL=0", "CARGO_PROFILE_DEV_DEBUG=0"},
	}
}
