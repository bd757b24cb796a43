package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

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
	if !isSystemPath(dir) {
		v.show(dir, goRootInGuest)
		dir = goRootInGuest
	}
	v.toolDirs = append(v.toolDirs, dir+"/bin", wire.HomeDir+"/go/bin")
}

// addRust shows the Rust on the operator's PATH, and points cargo at their mirror.
func (v *view) addRust(ctx context.Context) error {
	if program, err := exec.LookPath("cargo-fuzz"); err == nil {
		v.show(program, cargoFuzzInGuest+"/cargo-fuzz")
		v.toolDirs = append(v.toolDirs, cargoFuzzInGuest)
	}
	sysroot, err := rusttool.Sysroot(ctx)
	if errors.Is(err, rusttool.ErrNoRust) {
		return nil
	} else if err != nil {
		return fmt.Errorf("finding the Rust toolchain: %w", err)
	}
	if sysroot != "/usr" {
		// A sysroot may be a prefix with other things in it.
		for _, part := range []string{"/bin", "/lib", "/libexec"} {
			v.show(sysroot+part, rustInGuest+part)
		}
		v.toolDirs = append(v.toolDirs, rustInGuest+"/bin", wire.HomeDir+"/.cargo/bin")
	}
	// Without a usable mirror vendored crates still build, and the preset says what is wrong.
	if mirror, _ := rusttool.Mirror(ctx); mirror != nil {
		v.Files[cargoSettingsInGuest] = rusttool.MirrorSettings(mirror)
	}
	return nil
}
