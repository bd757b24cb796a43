// Package cli is the command line: it takes a request, calls a pipeline and
// shows the result. Results go to stdout, and progress to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/doctor/conformance"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox/guest"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
	"github.com/caulk-project/caulk/internal/scan/reach"
	"github.com/caulk-project/caulk/internal/text"
)

// exitStatus ends a command that has said all there is to say.
type exitStatus int

const (
	exitClean       exitStatus = 0
	exitFindings    exitStatus = 1
	exitInput       exitStatus = 2
	exitMachine     exitStatus = 3
	exitInterrupted exitStatus = 130
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Streams are a program's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Main runs the process and returns its exit status.
func Main(args []string) int {
	if len(args) > 0 && args[0] == wire.GuestCommand {
		return guest.Main()
	}
	if len(args) > 0 && args[0] == conformance.Command {
		return conformance.Main(args[1:])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	if len(args) > 0 && args[0] == reach.Command {
		return reach.Main(ctx, os.Stdin, os.Stdout, os.Stderr)
	}
	if len(args) > 0 && args[0] == logs.Command {
		return logs.Main(ctx, args[1:], os.Stdin, os.Stdout)
	}
	return Run(ctx, args, Streams{os.Stdin, os.Stdout, os.Stderr})
}

// Run runs one command line and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	a := &app{Streams: streams, progress: newProgress(streams.Err)}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	a.progress.close()
	status, said := errors.AsType[exitStatus](err)
	message := ""
	switch {
	case err == nil || said:
		return int(status)
	case errors.Is(err, run.ErrStopped):
		status, message = exitInterrupted, "stopped"
	case ctx.Err() != nil:
		status, message = exitInterrupted, "interrupted"
	case !a.started:
		status, message = exitInput, fmt.Sprintf("%v\nrun `%s --help` for usage", err, cmd.CommandPath())
	case fault.IsInput(err):
		status, message = exitInput, err.Error()
	default:
		status, message = exitMachine, err.Error()+a.adviceOnDisk(err)
	}
	fmt.Fprintln(streams.Err, "caulk:", text.Block(message+a.afterError))
	return int(status)
}

// Commands returns the command line, for its reference to be written from.
func Commands() *cobra.Command { return (&app{}).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "caulk",
		Short: "Find security holes in your software, fix them, and prove each fix",
		Long: `caulk clears known vulnerabilities from container images and from Go, npm, Python,
Rust and Java projects with the smallest upgrade. It hunts unknown crashes in Go,
C, C++ and Rust, and proves each fix in a fresh sandbox. A person merges.

Exit status: 0 clean or done; 1 findings remain, or a proof did not hold;
2 wrong usage, settings or input; 3 the environment failed.`,
		Example:       "  caulk scan .\n  caulk fix . --apply\n  caulk hunt . --time 10m",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.PersistentFlags().StringVar(&a.configFile, "config", "", "the operator's settings `file` (default: config.yaml in caulk's config directory)")
	root.PersistentFlags().BoolVar(&a.offline, "offline", false, "reach no public address: use stored advisories, and mirrors and models on your own network")
	root.AddCommand(
		a.initCommand(), a.scanCommand(), a.fixCommand(), a.huntCommand(), a.logsCommand(), a.triageCommand(), a.reproCommand(), a.stopCommand(),
		a.patchCommand(), a.reportCommand(), a.verifyCommand(), a.statusCommand(), a.resumeCommand(), a.evalCommand(),
		a.serveCommand(), a.workerCommand(), a.fleetCommand(), a.lessonsCommand(), a.uiCommand(), a.skillsCommand(), a.mcpCommand(),
		a.dbCommand(), a.sandboxCommand(), a.policyCommand(), a.doctorCommand(), a.gcCommand(),
		&cobra.Command{Use: "version", Short: "Print caulk's version", Args: cobra.NoArgs, Run: func(*cobra.Command, []string) { fmt.Fprintln(a.Out, "caulk version", version()) }},
	)
	completeRuns(root)
	return root
}

// group is a command that only has sub-commands, and refuses an unknown one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
