package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/rusttool"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const (
	goRootInGuest    = "/opt/go"
	rustInGuest      = "/opt/rust"
	cargoFuzzInGuest = "/opt/cargo-fuzz"
	// cargo reads the settings of every directory above the one that it runs in.
	cargoSettingsInGuest = "/.cargo/config.toml"
)

// addGo shows the Go on the operator's PATH.
func (v *view) addGo(ctx context.Context) {
	dir := gotool.Root(ctx)
	if dir == "" {
		return
	}
	switch {
	case !isSystemPath(dir):
		v.show(dir, v.placeFor(goRootInGuest))
		dir = v.placeFor(goRootInGuest)
	case !v.onHost:
		// Distributions keep Go's sources elsewhere, behind relative links.
		if sources, err := filepath.EvalSymlinks(dir + "/src"); err == nil && filepath.Dir(sources) != dir && isSystemPath(filepath.Dir(sources)) {
			v.show(filepath.Dir(sources), v.placeFor(filepath.Dir(sources)))
		}
		v.show(dir, v.placeFor(dir))
		dir = v.placeFor(dir)
	}
	v.toolDirs = append(v.toolDirs, dir+"/bin", wire.HomeDir+"/go/bin")
}

// addRust points cargo at the operator's mirror, and shows their cargo-fuzz
// and, unless the root has one, their toolchain.
func (v *view) addRust(ctx context.Context, rootHasRust bool) error {
	// Without a usable mirror vendored crates still build, and the preset says what is wrong.
	if mirror, _ := rusttool.Mirror(ctx); mirror != nil {
		v.Files[cargoSettingsInGuest] = rusttool.MirrorSettings(mirror)
	}
	if program, err := exec.LookPath("cargo-fuzz"); err == nil {
		v.show(program, v.placeFor(cargoFuzzInGuest)+"/cargo-fuzz")
		v.toolDirs = append(v.toolDirs, v.placeFor(cargoFuzzInGuest))
	}
	if rootHasRust {
		return nil
	}
	switch sysroot, err := rusttool.Sysroot(ctx); {
	case errors.Is(err, rusttool.ErrNoRust):
	case err != nil:
		return fmt.Errorf("finding the Rust toolchain: %w", err)
	case sysroot != "/usr":
		// A sysroot may be a prefix with other things in it.
		for _, part := range []string{"/bin", "/lib", "/libexec"} {
			v.show(sysroot+part, v.placeFor(rustInGuest)+part)
		}
		v.toolDirs = append(v.toolDirs, v.placeFor(rustInGuest)+"/bin", wire.HomeDir+"/.cargo/bin")
	case !v.onHost:
		return fault.Input("the root has no Rust, and the host's is part of its system; add cargo to the root, or install Rust with rustup")
	}
	return nil
}
