package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// completeRuns has a shell offer the runs wherever one is named, and that one's bugs for --bug.
func completeRuns(cmd *cobra.Command) {
	for _, inner := range cmd.Commands() {
		completeRuns(inner)
	}
	if !strings.Contains(cmd.Use, "RUN") || cmd.Parent().Name() == "fleet" {
		return
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) (offered []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) == 0 {
			offered = append(offered, "last")
			for _, dir := range ownRuns().List() {
				offered = append(offered, cobra.CompletionWithDesc(dir.Manifest.ID, text.Line(dir.Manifest.Kind+" of "+dir.Manifest.Target)))
			}
		}
		return offered, cobra.ShellCompDirectiveDefault
	}
	// It fails for a command without that flag.
	_ = cmd.RegisterFlagCompletionFunc("bug", func(_ *cobra.Command, args []string, _ string) (offered []cobra.Completion, _ cobra.ShellCompDirective) {
		if dir, err := ownRuns().Find(append(args, "last")[0]); err == nil {
			result, _ := hunt.Result(dir)
			for _, bug := range result.Bugs {
				offered = append(offered, cobra.CompletionWithDesc(text.Line(bug.ID), text.Line(bug.Title())))
			}
		}
		return offered, cobra.ShellCompDirectiveNoFileComp
	})
}

func ownRuns() run.Store {
	dirs, _ := config.FindDirs(os.Getenv) // then there are none
	return run.Store{Dir: dirs.Runs()}
}
