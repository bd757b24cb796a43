package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/starter"
	"github.com/caulk-project/caulk/internal/text"
)

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a project's caulk.yaml, and a first harness",
		Long: `init reads a C, C++, Go or Rust project and writes the caulk.yaml that a hunt
needs. It runs none of the project's code.`,
		Example: "  caulk init\n  caulk init --harness parse_packet",
		Args:    cobra.MaximumNArgs(1),
	}
	request := starter.Request{Dir: "."}
	cmd.Flags().StringVar(&request.Function, "harness", "", "write a harness for a `FUNCTION` that takes bytes or a string")
	cmd.Flags().BoolVar(&request.Force, "force", false, "replace the harness if --harness is given, and else caulk.yaml")
	format, system := formatFlag(cmd), choiceFlag(cmd, "build-system", "", "use this one, where the project has several", starter.Systems()...)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		if request.System = system.value; len(args) > 0 {
			request.Dir = args[0]
		}
		if cmd.Flags().Changed("harness") && strings.TrimSpace(request.Function) == "" {
			return fault.Input("--harness needs the name of a function; without it, `caulk init` suggests some")
		}
		result, err := starter.Run(ctx, request)
		if err != nil {
			return err
		}
		return a.present(format, struct {
			schema
			starter.Result
		}{currentSchema, result}, func(t report.Terminal) { showInit(t, result, text.ShellWord(request.Dir)) })
	})
	return cmd
}

func showInit(t report.Terminal, result starter.Result, dir string) {
	system := result.System
	if len(result.Alternatives) > 0 {
		system += " (--build-system also takes " + strings.Join(result.Alternatives, ", ") + ")"
	}
	rows := [][]report.Cell{{{Style: report.Bold, Text: "build"}, {Text: system}}}
	for _, file := range result.Files {
		rows = append(rows, []report.Cell{{Style: report.Bold, Text: string(file.Action)}, {Text: file.Path}})
	}
	for _, harness := range result.Harnesses {
		rows = append(rows, []report.Cell{{Style: report.Bold, Text: "harness"}, {Text: harness.Name + " (" + harness.Source + ")"}})
	}
	t.Table("", rows)
	for _, note := range result.Notes {
		t.Textf(report.Yellow, "note: %s", note)
	}
	switch t.Blank(); {
	case len(result.Harnesses) > 0:
		t.Textf(report.Bold, "Next: caulk hunt %s", dir)
	case len(result.Candidates) == 0:
		t.Textf(report.Yellow, "The project has no harness, and no function that evidently takes bytes or a string. Write one by hand.")
	default:
		t.Textf(report.Yellow, "The project has no harness yet. These functions look like a good start:")
		rows = nil
		for _, function := range result.Candidates {
			rows = append(rows, []report.Cell{{Style: report.Bold, Text: function.Name}, {Text: fmt.Sprintf("%s:%d", function.File, function.Line)}})
		}
		t.Table("  ", rows)
		t.Blank()
		t.Textf(report.Bold, "Next: caulk init %s --harness %s", dir, text.ShellWord(result.Candidates[0].Name))
	}
}
