package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

func (a *app) logsCommand() *cobra.Command {
	return group("logs", "Find in an application's logs whether it was attacked, and through what", a.logsHuntCommand(), a.logsQueryCommand(), a.logsConfirmCommand())
}

func (a *app) logsHuntCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hunt [DIR] --logs PATH",
		Short: "Rank what is unusual in logs, and have a model trace it to the faulty code",
		Long: `Index the access and application logs of the web application in DIR, and rank their
anomalies. With a model, hunters follow those into the source. What they say has
worked is replayed on a throw-away copy of the application, in a sandbox with no
network, which ` + "`app`" + ` in caulk.yaml describes. No request goes anywhere else.

The exit status is 1 if there is an incident.`,
		Example: "  caulk logs hunt . --logs /var/log/nginx\n  caulk logs hunt . --logs logs --timezone 'app*.log=Europe/Berlin' --model anthropic/MODEL",
		Args:    cobra.MaximumNArgs(1),
	}
	f := addRunFlags(cmd, formatSARIF, formatMarkdown).withModel(cmd)
	paths := cmd.Flags().StringArray("logs", nil, "a directory of logs, or one log, at this `path`; plain or gzipped (repeatable)")
	zones := cmd.Flags().StringArray("timezone", nil, "the `zone` of times that name none, or PATTERN=ZONE for some files (repeatable; default UTC)")
	hunters := cmd.Flags().Uint8("hunters", 5, "the `number` of clients that get a hunter of their own; one more takes the rest")
	out := cmd.Flags().String("out", "", "write the run to this new or empty `directory`")
	background := cmd.Flags().Bool("background", false, "return at once; follow the run with 'caulk status'")
	_ = cmd.MarkFlagRequired("logs")
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		request := loghunt.Request{Hunters: int(*hunters)}
		if request.Logs, err = logs.Find(*paths, *zones); err != nil {
			return err
		}
		pipeline, err := a.logsPipeline(ctx, f, &request, loghunt.Roles())
		if err != nil {
			return err
		}
		files, err := request.Take(ctx, append(args, ".")[0], a.settings)
		if err != nil {
			return err
		}
		dir, err := a.runs().Create(ctx, *out, run.Manifest{Kind: loghunt.Kind, Target: filepath.Join(request.Root, request.Scope), Caulk: version()}, request)
		if err != nil {
			return err
		}
		defer dir.Release()
		if err := dir.KeepSource(files); err != nil {
			return err
		} else if *background {
			return a.detach(ctx, cmd, dir, f.format)
		}
		return a.finishLogs(ctx, pipeline, dir, request, f.format)
	})
	return cmd
}

// logsPipeline asks for no sandbox, since ranking needs none.
func (a *app) logsPipeline(ctx context.Context, f *runFlags, request *loghunt.Request, roles []role.Definition) (p loghunt.Pipeline, _ error) {
	level, err := a.settle(f, &request.Limits, &request.Protected)
	if err != nil {
		return p, err
	}
	if request.Isolation, err = a.atLeast(loghunt.Floor, f, level, request.Isolation); err != nil {
		return p, err
	}
	request.WasWeak = request.WasWeak || request.IsWeak()
	p = loghunt.Pipeline{Manager: a.sandboxes(), Reading: level, Version: version(), Show: a.emit()}
	if _, err := p.Manager.FindEngine(level); err != nil {
		p.Reading = request.Isolation // the stronger engine will do
	}
	if p.Agency, err = a.agency(ctx, f.models, &request.Agents, roles); err != nil {
		return p, err
	}
	if p.Presets, err = a.presets(ctx, f.egress); err == nil {
		p.Roots = a.roots(p.Presets.Base)
	}
	return p, err
}

// atLeast returns the level for hostile input: the floor, unless the operator asks for more, or waives it. A run's record can only raise it.
func (a *app) atLeast(floor sandbox.Level, f *runFlags, level, recorded sandbox.Level) (sandbox.Level, error) {
	switch {
	case f.weak:
		if level.Below(floor) {
			a.emit().Warnf("hostile input will be run on the host's kernel; the run's record says so")
		}
		return level, nil
	case f.sandbox.isolation.value != "" && level.Below(floor):
		return level, fault.Input("hostile input is run at %s level or above, which keeps it off the host's kernel; leave --isolation out, or add --dangerously-weak-isolation", floor)
	}
	return sandbox.Stronger(sandbox.Stronger(level, floor), recorded), nil
}

func (a *app) reopenLogs(ctx context.Context, dir *run.Dir, f *runFlags, roles []role.Definition) (loghunt.Pipeline, loghunt.Request, error) {
	request, err := loghunt.RequestOf(dir)
	if err != nil {
		return loghunt.Pipeline{}, request, err
	}
	pipeline, err := a.logsPipeline(ctx, f, &request, roles)
	return pipeline, request, err
}

func (a *app) resumeLogs(ctx context.Context, cmd *cobra.Command, dir *run.Dir, f *runFlags, background bool) error {
	if err := onlyForHunts(cmd, dir, "time", "jobs", "bisect", "novelty"); err != nil {
		return err
	} else if f.apply || f.branch != "" {
		return errNothingToDeliver
	}
	pipeline, request, err := a.reopenLogs(ctx, dir, f, loghunt.Roles())
	if err == nil {
		err = dir.Save(run.RequestFile, request)
	}
	if err != nil {
		return err
	} else if background {
		return a.detach(ctx, cmd, dir, f.format)
	}
	return a.finishLogs(ctx, pipeline, dir, request, f.format)
}

func (a *app) finishLogs(ctx context.Context, pipeline loghunt.Pipeline, dir *run.Dir, request loghunt.Request, format *choice) error {
	a.emit().Notef("run %s", dir.Path)
	result, err := pipeline.Run(ctx, dir, request)
	return a.endHunt(dir, err, func() error { return a.presentLogs(format, result) }, len(result.Incidents), result.ModelFailure)
}

func (a *app) presentLogs(format *choice, result report.Logs) error {
	return a.presentCrashes(format, result, struct {
		schema
		report.Logs
	}{currentSchema, result}, func(t report.Terminal) { t.Logs(result) })
}

func (a *app) logsQueryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "query RUN SQL",
		Short:   "Ask a run's index of the logs, with one SELECT",
		Long:    "Ask a run's index of the logs, with one SELECT in SQLite's words.\n\n" + logs.Schema + runHelp[1:],
		Example: `  caulk logs query last "SELECT time, status, target FROM lines WHERE client = '192.0.2.7' ORDER BY time"`,
		Args:    cobra.ExactArgs(2),
	}
	var limit config.Count
	format := formatFlag(cmd)
	limitFlag(cmd, &limit)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		dir, err := a.runs().Find(args[0])
		if err != nil {
			return err
		}
		index, err := loghunt.OpenIndex(ctx, dir)
		if err != nil {
			return err
		}
		defer index.Close()
		signal.Reset(os.Interrupt, syscall.SIGTERM) // the driver cannot stop between two rows, and nothing needs tidying
		table, err := index.Query(ctx, args[1], int(limit))
		if err != nil {
			return err
		}
		return a.present(format, struct {
			schema
			logs.Table
		}{currentSchema, table}, func(t report.Terminal) {
			rows := make([][]report.Cell, len(table.Rows))
			for i, row := range table.Rows {
				rows[i] = report.Row(row...)
			}
			if listing(t, rows, "No line fits.", table.Columns...); table.Cut {
				t.Textf(report.Dim, "There are more; raise --limit.")
			}
		})
	})
	return cmd
}

func (a *app) logsConfirmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "confirm RUN FILE",
		Short: "Put an incident of your own to the test that a hunter's gets",
		Long: `Look up each line that the incident in FILE cites, and replay its requests on a
throw-away copy of the application. One that holds can be patched and verified.
docs/logs.md has the file's form. The exit status is 1 if it is rejected.` + runHelp,
		Args: cobra.ExactArgs(2),
	}
	f := addRunFlags(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		var claim role.Incident
		if err := config.DecodeFile(args[1], &claim); err != nil {
			return err
		}
		claim.Outcome, claim.Effect = strings.ToLower(cmp.Or(claim.Outcome, role.Worked)), strings.ToLower(claim.Effect)
		return a.withStoppableRun(ctx, args[0], func(ctx context.Context, dir *run.Dir) error {
			pipeline, request, err := a.reopenLogs(ctx, dir, f, nil)
			if err != nil {
				return err
			}
			incident, err := pipeline.Confirm(ctx, dir, request, claim)
			if err == nil {
				err = a.present(f.format, struct {
					schema
					report.Incident
				}{currentSchema, incident}, func(t report.Terminal) { t.Incident(incident) })
			}
			if err == nil && incident.Status == report.Rejected {
				return exitFindings
			}
			return err
		})
	})
	return cmd
}

func (a *app) reproIncident(ctx context.Context, name, id string, diff []byte, f *runFlags) error {
	return a.withStoppableRun(ctx, name, func(ctx context.Context, dir *run.Dir) error {
		pipeline, request, err := a.reopenLogs(ctx, dir, f, nil)
		if err != nil {
			return err
		}
		result, err := pipeline.Repro(ctx, dir, request, id, diff)
		if err != nil {
			return err
		}
		return a.presentRepro(f.format, result)
	})
}
