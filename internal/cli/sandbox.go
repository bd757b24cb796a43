package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// The statuses of a command that a limit ended: as from timeout(1), and as after SIGKILL.
const (
	exitTimedOut exitStatus = 124
	exitKilled   exitStatus = 137
)

type sandboxRunFlags struct {
	sandbox   *sandboxFlags
	egress    *egressFlags
	root      *rootFlags
	env       []string
	egressLog string
}

func addSandboxRunFlags(cmd *cobra.Command) *sandboxRunFlags {
	cmd.Flags().SetInterspersed(false)
	f := &sandboxRunFlags{sandbox: addSandboxFlags(cmd), egress: addEgressFlags(cmd), root: addRootFlags(cmd)}
	cmd.Flags().StringArrayVar(&f.env, "env", nil, "set `NAME=VALUE` for the command (repeatable)")
	return f
}

func (a *app) sandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command in a sandbox, on a copy of the current directory",
		Long: `Run a command in a sandbox, on a copy of the current directory without .git,
ignored files or untracked .env files. It has no network unless allowed one, and
nothing that it writes comes back.

The exit status is the command's: 124 after the time limit, 137 after another.`,
		Example: "  caulk sandbox run --preset go -- go test ./...\n  caulk sandbox run --isolation gvisor --memory 512MiB -- ./untrusted\n  caulk sandbox run --isolation microvm -- docker build .",
		Args:    cobra.MinimumNArgs(1),
	}
	f := addSandboxRunFlags(cmd)
	cmd.Flags().StringVar(&f.egressLog, "egress-log", "", "append each egress decision to this `file`, as a line of JSON")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		err := a.sandboxRun(ctx, args, f)
		limit, reached := errors.AsType[sandbox.LimitError](err)
		if !reached {
			return err
		}
		terminalFor(a.Err).Textf(report.Plain, "caulk: %v", limit)
		if limit.Limit == sandbox.Timeout {
			return exitTimedOut
		}
		return exitKilled
	})
	return group("sandbox", "Use a sandbox directly", cmd)
}

func (a *app) sandboxRun(ctx context.Context, args []string, f *sandboxRunFlags) error {
	access, err := f.egress.access(ctx, a.settings.Egress)
	if err != nil {
		return err
	}
	keep := func(egress.Decision) {}
	if f.egressLog != "" {
		log, err := os.OpenFile(f.egressLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return fault.Input("--egress-log: %w", err)
		}
		defer log.Close()
		keep = func(d egress.Decision) { _ = json.NewEncoder(log).Encode(d) }
	}
	return a.runInSandbox(ctx, args, f, access, keep, a.Out)
}

// runInSandbox returns the command's exitStatus.
func (a *app) runInSandbox(ctx context.Context, args []string, f *sandboxRunFlags, access preset.Access, keep func(egress.Decision), stdout io.Writer) error {
	level, limits, err := f.sandbox.resolve(a.settings)
	if err != nil {
		return err
	}
	gate := egress.NewGate(access.Policy, egress.HostNetwork(), egress.Journal(keep, func(message string) {
		if !access.Policy.Learning { // which lists them at the end
			a.emit().Warnf("%s", message)
		}
	}))
	defer gate.Close()
	roots := a.roots(access)
	roots.Level, roots.Limits, roots.LogEgress = level, limits, egress.Journal(keep, func(string) {}) // a refusal shows in the error
	list := sync.OnceValues(func() (tree.Tree, error) { return git.Files(ctx, ".") })
	go func() { _, _ = list() }() // while the sandbox starts
	root, err := f.root.prepare(ctx, roots, list)
	if err != nil {
		return err
	}
	here, _ := os.Getwd() // listing it reports a failure
	rust := slices.ContainsFunc(slices.Concat(a.settings.Egress.Presets, f.egress.Presets), func(name string) bool { return strings.EqualFold(name, "cargo") })
	spec := sandbox.Spec{
		Name: here, Level: level, Limits: limits, Root: root, Gate: gate, Env: append(access.Env, f.env...),
		Rust: rust || args[0] == "cargo" || args[0] == "rustc",
	}
	if level == sandbox.MicroVM {
		files, _ := list() // a failure is reported below
		spec.Images = dockerfile.ImagesIn(files)
	}
	box, err := a.sandboxes().Start(ctx, spec)
	if err != nil {
		return err
	}
	defer box.Close()
	files, err := list()
	if err != nil {
		return err
	}
	if err := box.Put(files.Edits()); err != nil {
		return err
	}
	status, err := box.Exec(sandbox.Command{Args: args, Stdin: unlessTerminal(a.In), Stdout: inert(stdout), Stderr: inert(a.Err)})
	if err != nil {
		return err
	}
	return exitStatus(status)
}

// unlessTerminal keeps what the user types next away from the sandbox.
func unlessTerminal(r io.Reader) io.Reader {
	if file, isFile := r.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return r
}

// inert keeps a command from sending escape sequences to a terminal. A pipe gets every byte.
func inert(w io.Writer) io.Writer {
	if _, isTerminal := terminalWidth(w); isTerminal {
		return text.TerminalWriter(w)
	}
	return w
}
