package cli

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

type runStatus struct {
	Run string `json:"run"`
	run.Manifest
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [RUN]",
		Short: "List the runs, or show how far one has come",
		Long:  "List the runs, or show one's steps and result." + runHelp,
		Args:  cobra.MaximumNArgs(1),
	}
	format := formatFlag(cmd)
	cmd.RunE = a.action(func(_ context.Context, args []string) error {
		if len(args) == 0 {
			return a.listRuns(format)
		}
		dir, err := a.runs().Find(args[0])
		if err != nil {
			return err
		}
		return a.showRun(dir, format)
	})
	return cmd
}

func stateCell(state run.State) report.Cell {
	style := map[run.State]report.Style{run.Finished: report.Green, run.Failed: report.Red, run.Interrupted: report.Yellow}[state]
	return report.Cell{Style: style, Text: string(state)}
}

func (a *app) listRuns(format *choice) error {
	runs := []runStatus{}
	rows := [][]report.Cell{report.Heading("RUN", "STATE", "STARTED", "TARGET", "OUTCOME")}
	for _, dir := range a.runs().List() {
		m := dir.Manifest
		runs = append(runs, runStatus{dir.Path, m})
		rows = append(rows, append([]report.Cell{{Text: m.ID}, stateCell(m.State)}, report.Row(humanize.Time(m.Created), m.Target, m.Outcome)...))
	}
	return a.present(format, struct {
		schema
		Runs []runStatus `json:"runs"`
	}{currentSchema, runs}, func(t report.Terminal) {
		if len(runs) == 0 {
			t.Textf(report.Plain, "There are no runs yet. `caulk fix DIR` or `caulk hunt DIR` starts one.")
			return
		}
		t.Table("", rows)
	})
}

func (a *app) showRun(dir *run.Dir, format *choice) error {
	document := struct {
		schema
		Run string `json:"run"`
		run.Manifest
		// Step is the one in progress, or the one that was cut short.
		Step   string      `json:"step,omitempty"`
		Events []run.Event `json:"events"`
		Fix    *report.Fix `json:"fix,omitempty"`
		// A hunt has its bugs and its heartbeat here while it runs.
		Hunt *report.Hunt `json:"hunt,omitempty"`
		Logs *report.Logs `json:"logs,omitempty"`
	}{schema: currentSchema, Run: dir.Path, Manifest: dir.Manifest, Events: append([]run.Event{}, dir.Events()...)}
	for _, event := range document.Events {
		if event.Kind == run.Began && dir.Manifest.State != run.Finished {
			document.Step = event.Step
		} else if event.Kind == run.Ended {
			document.Step = ""
		}
	}
	if dir.Manifest.Kind == hunt.Kind {
		result, err := hunt.Result(dir)
		if err != nil {
			return err
		}
		document.Hunt = &result
	} else if dir.Manifest.Kind == loghunt.Kind {
		result, err := loghunt.Result(dir)
		if document.Logs = &result; err != nil {
			return err
		}
	} else if result, finished := fix.Result(dir); finished {
		document.Fix = &result
	}
	return a.present(format, document, func(t report.Terminal) {
		t.Line("", report.Cell{Style: report.Bold, Text: dir.Manifest.ID}, stateCell(dir.Manifest.State), report.Cell{Text: dir.Manifest.Target})
		t.Blank()
		if dir.Manifest.State == run.Finished && document.Fix != nil {
			t.Fix(*document.Fix)
			return
		}
		switch {
		case document.Hunt != nil && len(document.Hunt.Harnesses) > 0:
			t.Hunt(*document.Hunt)
		case document.Logs != nil && len(document.Logs.Anomalies)+len(document.Logs.Incidents) > 0:
			t.Logs(*document.Logs)
		default:
			for _, event := range document.Events {
				printEvent(t, event)
			}
		}
		if document.Step != "" && document.Hunt != nil && dir.Manifest.State == run.Running {
			t.Textf(report.Plain, "… %s; the last heartbeat was %s", document.Step, humanize.Time(document.Hunt.Time))
		} else if document.Step != "" {
			t.Textf(report.Plain, "… %s", document.Step)
		}
		if dir.Manifest.State != run.Running && dir.Manifest.State != run.Finished {
			t.Blank()
			if dir.Manifest.State == run.Failed {
				t.Block("", report.Red, dir.Manifest.Outcome)
			}
			t.Textf(report.Plain, "Continue with: %s", text.ShellCommand([]string{"caulk", "resume", dir.Path}))
		}
	})
}
