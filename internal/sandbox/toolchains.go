package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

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
	if program, err := exec.LookPath("cargo-fuzz"); err == nil && runtime.GOOS == "linux" {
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

// Toolchain is an interpreter or compiler that is installed on the host.
type Toolchain struct {
	// Prefix is where, such as /usr or a version manager's directory.
	Prefix string
	// Parts are its directories that hold no settings. The default is bin, lib and their like.
	Parts []string
}

// addToolchain shows a toolchain at its own path, since its programs may have that compiled in.
func (v *view) addToolchain(t Toolchain) {
	if home, _ := os.UserHomeDir(); t.Parts == nil && (t.Prefix == home || t.Prefix == filepath.Join(home, ".local")) {
		t.Parts = []string{"bin/node", "bin/python3", "lib/node_modules/npm"} // the rest there is the user's own
	} else if t.Parts == nil {
		t.Parts = []string{"bin", "lib", "lib64", "libexec", "include"}
	}
	if t.Prefix == "/usr" || slices.Contains(v.toolDirs, t.Prefix+"/bin") {
		return
	}
	if !isSystemPath(t.Prefix) {
		for _, part := range t.Parts {
			v.show(filepath.Join(t.Prefix, part), filepath.Join(t.Prefix, part))
		}
	}
	v.toolDirs = append(v.toolDirs, t.Prefix+"/bin")
}
