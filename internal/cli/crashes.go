package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/tree"
)

func (a *app) triageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "triage LOG|DIR...",
		Short: "Group the crashes in logs into distinct bugs",
		Long: `Group the crashes in logs by function and cause. It reads the reports of ASan,
UBSan, MSan, TSan, LSan and libFuzzer, Go's panics and races, and Rust's panics,
also with colour codes or a CI system's timestamps. A LOG of - is standard input.

It runs nothing. The exit status is 1 if there is a bug.`,
		Example: "  caulk triage crashes/\n  go test -race ./... 2>&1 | caulk triage -",
		Args:    cobra.MinimumNArgs(1),
	}
	format := formatFlag(cmd, formatSARIF, formatMarkdown)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		result, err := hunt.Triage(ctx, args, a.In)
		if err != nil {
			return err
		}
		err = a.presentCrashes(format, result, struct {
			schema
			report.Triage
		}{currentSchema, result}, func(t report.Terminal) { t.Triage(result) })
		switch {
		case err != nil:
			return err
		case len(result.Bugs) > 0:
			return exitFindings
		case len(result.Unread) > 0:
			return exitInput
		}
		return nil
	})
	return cmd
}

// readIfNamed returns nil only if no file is named.
func readIfNamed(name string, limit int64) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	return config.ReadFile(name, config.Size(limit))
}

func (a *app) reproCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repro RUN",
		Short: "Run a bug's reproducer in a fresh sandbox",
		Long:  "Run a bug's reproducer in a fresh sandbox, and print what it says. The exit status is 1\nif it crashes." + runHelp,
		Args:  cobra.ExactArgs(1),
	}
	f := addRunFlags(cmd)
	var replay hunt.Replay
	cmd.Flags().StringVar(&replay.Bug, "bug", "", "the bug's `ID`, or the start of it")
	shell := cmd.Flags().Bool("shell", false, "open a shell there instead, with commands to run and to debug the input")
	diffFile := cmd.Flags().String("diff", "", "apply the patch in this `file` first")
	inputFile := cmd.Flags().String("input", "", "try this `file` in place of the reproducer")
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		if replay.Diff, err = readIfNamed(*diffFile, tree.EditLimits.Bytes); err != nil {
			return err
		}
		if replay.Input, err = readIfNamed(*inputFile, fuzz.MaxInputBytes); err != nil {
			return err
		}
		if *shell {
			replay.Shell = &hunt.Terminal{In: a.In, Out: inert(a.Out)}
		}
		return a.repro(ctx, args[0], replay, f)
	})
	return cmd
}

func (a *app) repro(ctx context.Context, name string, replay hunt.Replay, f *runFlags) error {
	dir, err := a.runs().Find(name)
	if err != nil {
		return err
	}
	if dir.Manifest.Kind == loghunt.Kind && (replay.Shell != nil || replay.Input != nil) {
		return fault.Input("--shell and --input are for a crash; leave them out")
	} else if dir.Manifest.Kind == loghunt.Kind {
		return a.reproIncident(ctx, dir.Path, replay.Bug, replay.Diff, f)
	}
	pipeline, request, err := a.reopenHunt(ctx, dir, f, nil)
	if err != nil {
		return err
	}
	result, err := pipeline.Repro(ctx, dir, request, replay)
	if err != nil || replay.Shell != nil {
		return err
	}
	return a.presentRepro(f.format, result)
}

func (a *app) presentRepro(format *choice, result report.Reproduced) error {
	err := a.present(format, struct {
		schema
		report.Reproduced
	}{currentSchema, result}, func(t report.Terminal) { t.Reproduced(result) })
	if err == nil && (result.Reproduced || len(result.Crashes) > 0) {
		return exitFindings
	}
	return err
}
