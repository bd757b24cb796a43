package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/view"
)

// allFlag lets --all stand in place of a command's one argument.
func allFlag(cmd *cobra.Command, usage string) *bool {
	all := cmd.Flags().Bool("all", false, strings.ReplaceAll(usage, "`", "'")) // pflag takes back quotes for a value's name
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *all {
			return cobra.ExactArgs(0)(cmd, args)
		}
		return cobra.ExactArgs(1)(cmd, args)
	}
	return all
}

type stoppedAll struct {
	schema
	// Fleet is "stopped", "running" or "none".
	Fleet string   `json:"fleet"`
	Runs  []string `json:"stopped_runs"`
}

func (a *app) stopAll(ctx context.Context, format *choice) error {
	result := stoppedAll{currentSchema, "none", []string{}}
	hasFleet := fleet.Exists(a.settings.Fleet, a.dirs.Fleet())
	stop := func(source *view.Source) error {
		stopped, err := source.StopAll(ctx, "")
		result.Runs = append(result.Runs, stopped...)
		return err
	}
	if err := a.withSource(ctx, hasFleet, stop); err != nil {
		return errors.Join(err, a.withSource(ctx, false, stop)) // a database that is down keeps no run going
	} else if hasFleet {
		result.Fleet = "stopped"
	}
	return a.present(format, result, func(t report.Terminal) {
		if t.Textf(report.Plain, "Stopped %s on this machine.", text.Count(len(result.Runs), "run")); result.Fleet == "none" {
			t.Textf(report.Yellow, "These settings have no fleet. To stop one, name its settings with --config.")
		} else {
			t.Textf(report.Bold, "The fleet is stopped, and all its workers are idle. `caulk resume --all` lets it go on.")
		}
	})
}

func (a *app) resumeAll(ctx context.Context, format *choice) error {
	if err := a.withFleet(ctx, func(f *fleet.Fleet) error { return f.Resume(ctx) }); err != nil {
		return err
	}
	return a.present(format, stoppedAll{currentSchema, "running", []string{}}, func(t report.Terminal) { t.Textf(report.Plain, "The fleet goes on.") })
}
