package fuzz

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// Workshop is how the operator lets code be built.
type Workshop struct {
	Manager   *sandbox.Manager
	Level     sandbox.Level
	Limits    sandbox.Limits
	Root      sandbox.Root
	Access    preset.Access
	LogEgress func(egress.Decision)
	// Proving means that tests or coverage will be compiled, and not only harnesses.
	Proving bool
}

// Box is a sandbox in which a target is built or tested.
type Box struct {
	*sandbox.Sandbox
	// Online is the environment for a command that needs the network.
	Online []string
}

// Close ends the sandbox. What cannot be removed now is swept by the next one.
func (b *Box) Close() { _ = b.Sandbox.Close() }

// Open returns a sandbox with the target's files and the network that the operator allows.
func (w Workshop) Open(ctx context.Context, t Target, rust bool) (*Box, error) {
	gate := egress.NewGate(w.Access.Policy, egress.HostNetwork(), w.LogEgress)
	started, err := w.Manager.Start(ctx, sandbox.Spec{Level: w.Level, Limits: w.Limits, Root: w.Root, Rust: rust, Name: t.Name, Gate: gate, Env: w.Access.Env})
	if err != nil {
		return nil, err
	}
	box := &Box{Sandbox: started}
	if err := box.Put(t.Files.Edits()); err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

// Env returns the variables of the target's settings.
func (t Target) Env() []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(t.Settings.Env)) {
		env = append(env, name+"="+t.Settings.Env[name])
	}
	return env
}

// Run runs a command and logs its output. An exit status other than 0 is a Failure.
func Run(box *sandbox.Sandbox, what string, command sandbox.Command, log io.Writer) error {
	fmt.Fprintf(log, "# %s\n", what)
	tail := text.NewTail(32 << 10)
	if command.Stdout == nil {
		command.Stdout = io.MultiWriter(log, tail)
	} else {
		command.Stderr = io.MultiWriter(log, tail)
	}
	status, err := box.Exec(command)
	networkErr := box.NetworkFailure()
	switch {
	case err != nil || status == 0:
		return err
	case networkErr != nil:
		return fmt.Errorf("%s could not download: %w; check the network and the tool's registry", what, networkErr)
	}
	return sandbox.Failure{What: what, Output: complaint(string(tail.Bytes()), status)}
}

// complaint picks the first errors in a build's output, or else its last lines.
func complaint(output string, status int) string {
	const most = 6
	lines := strings.Split(strings.TrimSpace(output), "\n")
	first := slices.IndexFunc(lines, func(line string) bool {
		return strings.Contains(line, "error:") || strings.Contains(line, "undefined reference") || strings.HasPrefix(line, "error[")
	})
	if first < 0 {
		first = max(len(lines)-most, 0)
	}
	lines = lines[first:min(first+most, len(lines))]
	for i, line := range lines {
		lines[i] = text.Shorten(line, 300)
	}
	if output == "" {
		return fmt.Sprintf("exit status %d", status)
	}
	return strings.Join(lines, "\n")
}

// ToolchainOf returns the version of a language's compiler in a sandbox that has built the target, or "".
func ToolchainOf(box *sandbox.Sandbox, language Language, t Target) string {
	var version text.Excerpt
	_, _ = box.Exec(sandbox.Command{Args: sandbox.Shell(language.VersionCommand()), Dir: t.Scope, Stdout: &version}) // the next command reports a sandbox that has ended
	first, _, _ := strings.Cut(version.String(), "\n")
	return first
}
