// Package rusttool asks the host's rustc and cargo how they are set up.
package rusttool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// ErrNoRust means that there is no Rust toolchain.
var ErrNoRust = errors.New("cargo and rustc are not on PATH; install Rust 1.70 or newer")

// run runs a program where no repository's rust-toolchain file or .cargo
// directory can steer it. An error holds what the program said.
func run(ctx context.Context, env []string, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = append(append(os.Environ(), "RUSTUP_AUTO_INSTALL=0", "CARGO_TERM_COLOR=never"), env...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, ErrNoRust
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s (%w)", program, strings.TrimSpace(stderr.String()), err)
	}
	return out, nil
}

// Sysroot returns the directory of the toolchain that rustc on PATH stands for.
func Sysroot(ctx context.Context) (string, error) {
	out, err := run(ctx, nil, "rustc", "--print", "sysroot")
	return strings.TrimSpace(string(out)), err
}

// Version returns the release of rustc on PATH, such as 1.85.0.
func Version(ctx context.Context) (string, error) {
	out, err := run(ctx, nil, "rustc", "--version")
	release := strings.TrimPrefix(string(out), "rustc ")
	if end := strings.IndexAny(release, " -\n"); end >= 0 {
		release = release[:end]
	}
	return release, err
}
