package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/view"
	"github.com/caulk-project/caulk/internal/web"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report RUN",
		Short: "Show a run's report, and have a model explain each bug",
		Long: `Show a run's report. With a model, each bug of a hunt that has none first gets an
analysis: cause, memory access, reachability, impact, constraints and severity.
A grader scores it, and of two the better is kept.` + runHelp,
		Example: "  caulk report last --model anthropic/MODEL\n  caulk report last --no-model --format html >report.html",
		Args:    cobra.ExactArgs(1),
	}
	format, models := formatFlag(cmd, formatSARIF, formatMarkdown, formatHTML), addModelFlags(cmd)
	bug := cmd.Flags().String("bug", "", "explain only the bug with this `ID`, or the start of it")
	again := cmd.Flags().Bool("again", false, "write one more analysis of each bug, and keep the better")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		dir, err := a.runs().Find(args[0])
		if err != nil {
			return err
		}
		if dir.Manifest.Kind != hunt.Kind {
			if err := onlyForHunts(cmd, dir, "bug", "again"); err != nil {
				return err
			} else if format.value == formatHTML {
				return a.presentHTML(dir)
			} else if dir.Manifest.Kind == loghunt.Kind {
				return a.reportLogs(dir, format)
			}
			return a.reportFix(dir, format)
		}
		result, err := a.explain(ctx, dir, models, *bug, *again)
		if err != nil {
			return err
		}
		if format.value == formatHTML {
			return cmp.Or(a.presentHTML(dir), modelFailure(result.ModelFailure))
		}
		return cmp.Or(a.presentCrashes(format, result, struct {
			schema
			report.Hunt
		}{currentSchema, result}, func(t report.Terminal) { t.Analyses(result) }), modelFailure(result.ModelFailure))
	})
	return cmd
}

// explain only reads the run if there is no model, or if a process that is at work on it explains its bugs itself.
func (a *app) explain(ctx context.Context, dir *run.Dir, models *modelFlags, bug string, again bool) (report.Hunt, error) {
	request, err := hunt.RequestOf(dir)
	if err != nil {
		return report.Hunt{}, err
	}
	request.Agents = request.Agents.ForLater()
	agency, err := a.agency(ctx, models, &request.Agents, hunt.ReportRoles())
	switch {
	case err != nil:
		return report.Hunt{}, err
	case (again || bug != "") && !agency.HasModel():
		return report.Hunt{}, fault.Input("--again and --bug need a model; name one with --model, or under models in the settings")
	case !agency.HasModel() || dir.IsClaimed() && !again:
		return hunt.Result(dir)
	}
	level, err := sandbox.ParseLevel(a.settings.Isolation)
	if err != nil {
		return report.Hunt{}, err
	}
	request.BuildIsolation, request.Isolation = sandbox.Stronger(level, request.BuildIsolation), sandbox.Stronger(level, hunt.Floor)
	if err := a.runs().Claim(ctx, dir); err != nil {
		return report.Hunt{}, err
	}
	defer dir.Release()
	ctx, cancel := dir.UntilStopped(ctx)
	defer cancel()
	return hunt.Pipeline{Manager: a.sandboxes(), Agency: agency, Version: version(), Show: a.emit()}.Report(ctx, dir, request, bug, again)
}

func (a *app) reportLogs(dir *run.Dir, format *choice) error {
	result, err := loghunt.Result(dir)
	if err != nil {
		return err
	}
	return a.presentLogs(format, result)
}

func (a *app) reportFix(dir *run.Dir, format *choice) error {
	result, finished := fix.Result(dir)
	switch {
	case !finished:
		return fault.Input("the run has no result yet; finish it with `caulk resume %s`", dir.Path)
	case format.value == formatSARIF:
		return fault.Input("the run of a fix has no SARIF; `caulk scan --format sarif` writes that")
	case format.value == formatMarkdown:
		_, err := inert(a.Out).Write(result.Markdown())
		return err
	}
	return a.presentFix(format, result, nil)
}

// presentHTML spares a terminal the markup, and writes a file instead.
func (a *app) presentHTML(dir *run.Dir) error {
	a.progress.close()
	write := func(w io.Writer) error { return web.Report(w, view.RecordOf(dir)) }
	if _, isTerminal := terminalWidth(a.Out); !isTerminal {
		return write(a.Out)
	}
	file := dir.File("report.html")
	if err := disk.Stream(file, write); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.Out, text.Line(file))
	return err
}
