// Package toolbox starts sandboxes in which a language's package manager works.
package toolbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// HomeDir is the sandbox's home directory, where tools can be installed.
const HomeDir = wire.HomeDir

// Needs is what a package manager must find in its sandbox.
type Needs struct {
	Presets    []string
	Toolchains []sandbox.Toolchain
	Rust       bool
	Env        []string
	// Home holds files for the home directory.
	Home tree.Edits
}

// With returns the needs of both.
func (n Needs) With(other Needs) Needs {
	home := tree.Edits{}
	maps.Copy(home, n.Home)
	maps.Copy(home, other.Home)
	return Needs{slices.Concat(n.Presets, other.Presets), slices.Concat(n.Toolchains, other.Toolchains), n.Rust || other.Rust, slices.Concat(n.Env, other.Env), home}
}

// Boxes starts sandboxes for package managers.
type Boxes struct {
	Manager *sandbox.Manager
	// Spec is what every sandbox starts from.
	Spec      sandbox.Spec
	Presets   *preset.Source
	LogEgress func(egress.Decision)
}

// Box is a sandbox whose commands reach the registries, with Online as their environment, until Disconnect.
type Box struct {
	*sandbox.Sandbox
	Online []string
}

// Start returns a sandbox with edits in its workspace. It must be closed.
func (b Boxes) Start(ctx context.Context, edits tree.Edits, needs Needs) (*Box, error) {
	access, err := b.Presets.For(ctx, needs.Presets...)
	if err != nil {
		return nil, err
	}
	spec := b.Spec
	spec.Toolchains, spec.Rust = needs.Toolchains, needs.Rust
	spec.Env = slices.Concat(access.Env, sandbox.NoProxyEnv(), []string{"CI=true"}, spec.Env, needs.Env)
	spec.Gate = egress.NewGate(access.Policy, egress.HostNetwork(), b.LogEgress)
	started, err := b.Manager.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	box := &Box{Sandbox: started, Online: slices.Concat(access.Env, sandbox.ProxyEnv(), needs.Env)}
	if err = box.Put(edits); err == nil {
		err = box.PutIn(HomeDir, Needs{Home: access.Home}.With(needs).Home)
	}
	if err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

// Close ends the sandbox. What cannot be removed now is swept by the next one.
func (b *Box) Close() { _ = b.Sandbox.Close() }

// Run runs a command in dir, with the network, logs it with its output, and returns its standard output.
func (b *Box) Run(log io.Writer, dir string, args ...string) ([]byte, error) {
	shown := text.Shorten(text.ShellCommand(args), 300)
	fmt.Fprintf(log, "%s$ %s\n", strings.TrimPrefix(dir+" ", ". "), shown)
	var stdout bytes.Buffer
	var said, complained text.Excerpt
	status, err := b.Exec(sandbox.Command{Args: args, Dir: dir, Env: b.Online, Stdout: io.MultiWriter(log, &stdout, &said), Stderr: io.MultiWriter(log, &complained)})
	networkErr := b.NetworkFailure()
	switch {
	case err != nil || status == 0:
		return stdout.Bytes(), err
	case networkErr != nil:
		return nil, fmt.Errorf("`%s` could not download: %w; check the network and the tool's registry", shown, networkErr)
	}
	return stdout.Bytes(), sandbox.Failed(shown, strings.TrimSpace(complained.String()+"\n"+said.String()))
}
