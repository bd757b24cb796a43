// Package gobox starts sandboxes in which the go command works. They share one
// module cache, which only sandboxes that run no repository's code can fill.
package gobox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const cacheName = "go"

// Packages are what go needs in a Debian root, for cgo and the stand-in repository.
func Packages() []string { return []string{"gcc", "g++", "libc6-dev", "make", "pkg-config", "git"} }

// Boxes starts sandboxes for Go.
type Boxes struct {
	Manager *sandbox.Manager
	Level   sandbox.Level
	Limits  sandbox.Limits
	// Root is what builders and checkers run on. A fetcher runs on the host's
	// system, since a repository chose the programs of any other.
	Root sandbox.Root
	// Name is that of the checkout's directory.
	Name string
	// Images are as in a sandbox's Spec.
	Images []string
	Go     gotool.Env
	// Access must include the go preset.
	Access    preset.Access
	LogEgress func(egress.Decision)
}

// Box is a sandbox for Go.
type Box struct {
	*sandbox.Sandbox
	// withheld are the symlinks that lead out of a fetcher's workspace.
	withheld tree.Edits
	// Online is the environment for a command that needs the network.
	Online []string
}

// Fetcher returns a sandbox with files, the network and a writable module
// cache. It alone reaches private repositories, and only go commands that
// compile nothing may run in it.
func (b Boxes) Fetcher(ctx context.Context, files tree.Tree) (*Box, error) {
	// Through a go.sum that is a symlink, say, go would write into the cache.
	edits, withheld := files.Edits(), tree.Edits{}
	for name, file := range edits {
		if file.Mode != tree.Symlink {
			continue
		}
		if _, inside := files.Resolve(name); !inside {
			withheld[name] = file
			delete(edits, name)
		}
	}
	box, err := b.fetcher(ctx, edits, b.privateModulesIn(files))
	if err == nil {
		box.withheld = withheld
	}
	return box, err
}

// Collect returns the workspace as if the withheld symlinks had been there.
func (b *Box) Collect(base tree.Tree) (tree.Tree, error) {
	files, err := b.Sandbox.Collect(base)
	if err != nil {
		return files, err
	}
	maps.DeleteFunc(b.withheld, func(name string, _ *tree.File) bool { return files.File(name) != nil })
	return files.With(b.withheld)
}

// Builder returns an offline sandbox with files, which can be saved as a snapshot.
func (b Boxes) Builder(ctx context.Context, files tree.Tree) (*Box, error) {
	return b.start(ctx, sandbox.Spec{Root: b.Root, Env: b.offlineEnv()}, false, files.Edits())
}

// Checker returns a sandbox that starts from a snapshot with edits. If it is
// online, commands that use Box.Online reach the network until Disconnect.
func (b Boxes) Checker(ctx context.Context, from sandbox.Snapshot, edits tree.Edits, online bool) (*Box, error) {
	return b.start(ctx, sandbox.Spec{Root: b.Root, From: from, Env: b.offlineEnv()}, online, edits)
}

// CheckerSpec describes such a sandbox, for a caller that gives it a gate of its own.
func (b Boxes) CheckerSpec(from sandbox.Snapshot) sandbox.Spec {
	return b.complete(sandbox.Spec{Root: b.Root, From: from, Env: b.offlineEnv()})
}

// offlineEnv skips the checksum database, which vouched for all that is in the cache.
func (b Boxes) offlineEnv() []string {
	return slices.Concat(b.Access.Env, sandbox.NoProxyEnv(), []string{"GOPROXY=off", "GONOSUMDB=*"})
}

func (b Boxes) complete(spec sandbox.Spec) sandbox.Spec {
	toolchain := "local"
	if b.Go.MayDownloadToolchains() {
		toolchain = "auto"
	}
	spec.Level, spec.Limits, spec.Name, spec.Images, spec.Cache = b.Level, b.Limits, b.Name, b.Images, cacheName
	spec.Env = slices.Concat(spec.Env, []string{"GOMODCACHE=" + sandbox.CacheDir + "/mod", "GOFLAGS=-modcacherw -buildvcs=false", "GOTOOLCHAIN=" + toolchain, "CI=true"})
	return spec
}

func (b Boxes) start(ctx context.Context, spec sandbox.Spec, online bool, edits tree.Edits) (*Box, error) {
	spec = b.complete(spec)
	policy := b.Access.Policy
	if !online {
		policy = egress.Policy{Advice: "builds and tests run offline; fetch what they need in `setup`, from hosts under egress.allow"}
	}
	spec.Gate = egress.NewGate(policy, egress.HostNetwork(), b.LogEgress)
	started, err := b.Manager.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	box := &Box{Sandbox: started, Online: slices.Concat(b.Access.Env, sandbox.ProxyEnv())}
	if err := box.Put(edits); err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

// Close ends the sandbox. What cannot be removed now is swept by the next one.
func (b *Box) Close() { _ = b.Sandbox.Close() }

// Go runs the go command in dir, and logs it with its output.
func (b *Box) Go(log io.Writer, dir string, env []string, args ...string) error {
	command := append([]string{"go"}, args...)
	shown := text.ShellCommand(command)
	fmt.Fprintf(log, "%s$ %s\n", strings.TrimPrefix(dir+" ", ". "), shown)
	var excerpt text.Excerpt
	return b.run(shown, sandbox.Command{Args: command, Dir: dir, Env: env, Stdout: io.MultiWriter(log, &excerpt)}, &excerpt)
}

// run tells a failure of the command, which excerpt then describes, from one of the network.
func (b *Box) run(shown string, command sandbox.Command, excerpt *text.Excerpt) error {
	status, err := b.Exec(command)
	networkErr := b.NetworkFailure()
	switch {
	case err != nil || status == 0:
		return err
	case errors.Is(networkErr, egress.ErrLogin):
		return fmt.Errorf("`%s` could not download: %w", shown, networkErr)
	case networkErr != nil:
		return fmt.Errorf("`%s` could not download: %w; check the network and GOPROXY", shown, networkErr)
	case status == sandbox.StatusNotFound:
		return gotool.ErrNoGo
	}
	return sandbox.Failed(shown, excerpt.String())
}

// Download fills the module cache with what the packages below dir and their
// tests import. Unlike `go mod download`, it passes over the rest of the graph.
func (b *Box) Download(log io.Writer, dir string, env []string) error {
	return b.Go(log, dir, env, "list", "-deps", "-test", "-f", "{{with .Error}}{{.}}{{end}}", "./...")
}

// Version returns the release that the go command runs as in dir, such as go1.26.8.
func (b *Box) Version(dir string, env []string) (string, error) {
	var out text.Excerpt
	status, err := b.Exec(sandbox.Command{Args: []string{"go", "env", "GOVERSION"}, Dir: dir, Env: env, Stdout: &out, Stderr: io.Discard})
	if err != nil || status != 0 {
		return "", err
	}
	return out.String(), nil
}
