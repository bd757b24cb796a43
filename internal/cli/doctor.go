package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/doctor"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try each sandbox level, and say how to mend what is missing",
		Args:  cobra.NoArgs,
	}
	format, only := formatFlag(cmd), isolationFlag(cmd, "try only this level (default: container, gvisor, and microvm if the settings ask for it)")
	deep := cmd.Flags().Bool("deep", false, "also check every sandbox guarantee, against servers of caulk's own on loopback")
	with := cmd.Flags().StringSlice("with", nil, "also require these `tools`: clang, for hunting in C, C++ and Rust; buildah, for Dockerfiles")
	_ = cmd.RegisterFlagCompletionFunc("with", cobra.FixedCompletions([]string{"clang", "buildah"}, cobra.ShellCompDirectiveNoFileComp))
	install := cmd.Flags().Bool("install", false, "install what is missing, saying first what will be run")
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		d := doctor.Doctor{Manager: a.sandboxes(), Levels: a.levelsInUse(), Deep: *deep, Emit: a.emit()}
		for _, tool := range *with {
			switch strings.ToLower(tool) {
			case "clang":
				d.Clang = true
			case "buildah":
				d.Buildah = true
			default:
				return fault.Input("--with %q: choose from clang, buildah", tool)
			}
		}
		if only.value != "" {
			d.Levels = []sandbox.Level{sandbox.Level(only.value)}
		}
		checks := d.Examine(ctx)
		if *install {
			installed, err := doctor.Install(ctx, checks, a.In, a.Err, a.emit())
			if err != nil {
				return err
			}
			if installed {
				checks = d.Examine(ctx)
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return a.presentChecks(checks, format)
	})
	return cmd
}

// levelsInUse leaves virtual machines out unless they are asked for: the first one takes a download.
func (a *app) levelsInUse() []sandbox.Level {
	named := []string{a.settings.Isolation}
	for _, role := range a.settings.Agents.Roles {
		named = append(named, role.Isolation)
	}
	if slices.ContainsFunc(named, func(name string) bool { return strings.EqualFold(name, string(sandbox.MicroVM)) }) {
		return sandbox.Levels()
	}
	return sandbox.ContainerLevels()
}

func (a *app) presentChecks(checks []doctor.Check, format *choice) error {
	healthy := !slices.ContainsFunc(checks, func(c doctor.Check) bool { return !c.OK && !c.Optional })
	err := a.present(format, struct {
		schema
		OK     bool           `json:"ok"`
		Checks []doctor.Check `json:"checks"`
	}{currentSchema, healthy, checks}, func(t report.Terminal) {
		for _, check := range checks {
			status := proof.Failed
			if check.OK {
				status = proof.Passed
			} else if check.Optional {
				status = proof.Skipped
			}
			t.Line("", report.Mark(status), report.Cell{Style: report.Bold, Text: check.Name + ":"}, report.Cell{Text: check.Detail})
			t.Block("    ", report.Yellow, check.Remedy)
		}
	})
	if err == nil && !healthy {
		return exitMachine
	}
	return err
}
