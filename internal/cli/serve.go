package cli

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/forge/connect"
)

// processFlags are shared by serve and worker.
type processFlags struct {
	advisories, listen string
	jobs               config.Count
	logFormat          *choice
	verbose            bool
}

func addProcessFlags(cmd *cobra.Command, listenUsage string) *processFlags {
	f := &processFlags{logFormat: choiceFlag(cmd, "log-format", formatText, "how to write the log, which goes to stderr", formatText, formatJSON)}
	cmd.Flags().StringVar(&f.advisories, "advisories", "", "use the OSV records in `DIR`, laid out as <Ecosystem>/all.zip, instead of caulk's own")
	cmd.Flags().StringVar(&f.listen, "listen", "", listenUsage)
	cmd.Flags().Var(&f.jobs, "jobs", "the most fixes, repairs and hunts at a time in this process (default: fleet.jobs, or 1)")
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "also log each step of each run")
	return f
}

func (f *processFlags) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{}
	if f.verbose {
		options.Level = slog.LevelDebug
	}
	if f.logFormat.value == formatJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Keep a fleet of images and repositories fixed, by pull request",
		Long: `Scan the registries and organisations under fleet in the settings, fix what can be
proven, open one pull request for each repository, and see it through CI. caulk
never merges. Its dashboard and ` + "`caulk fleet status`" + ` show how things stand, and
` + "`caulk stop --all`" + ` ends all work at once.`,
		Example: "  caulk serve --dry-run\n  caulk serve --config fleet.yaml --log-format json",
		Args:    cobra.NoArgs,
	}
	f, format := addProcessFlags(cmd, "serve the dashboard, webhooks, health and metrics at this `HOST:PORT` (default: fleet.listen, or 127.0.0.1:8420)"), formatFlag(cmd)
	once := cmd.Flags().Bool("once", false, "do one cycle, say how things stand, and end; it listens only with --listen")
	dryRun := cmd.Flags().Bool("dry-run", false, "do one cycle on an empty database, proofs included, and show what would be opened; write to no forge, and ask no model")
	noWorker := cmd.Flags().Bool("no-worker", false, "leave all jobs to 'caulk worker' processes")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "no-worker")
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		dir, duties := a.dirs.Fleet(), fleet.Duties{Schedule: true, Work: !*noWorker, Once: *once || *dryRun}
		if !duties.Once {
			f.listen = cmp.Or(f.listen, a.settings.Fleet.Listen)
		}
		if *dryRun {
			var err error
			if dir, err = os.MkdirTemp("", "caulk-dry-run-"); err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			a.settings.Fleet.Database, a.settings.Fleet.Artifacts = config.Credential{}, config.Bucket{}
		}
		return a.runController(ctx, dir, f, duties, *dryRun, func(c *fleet.Controller) error {
			if *dryRun {
				return a.showDryRun(ctx, c.Fleet, format)
			}
			return a.showFleet(ctx, c.Fleet, format)
		})
	})
	return cmd
}

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Take jobs from a fleet's queue",
		Long:  "Take jobs from the queue of a `caulk serve` with the same settings. On another\nmachine, that needs fleet.database and fleet.artifacts.",
		Args:  cobra.NoArgs,
	}
	f := addProcessFlags(cmd, "serve health and metrics at this `HOST:PORT`")
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		return a.runController(ctx, a.dirs.Fleet(), f, fleet.Duties{Work: true}, false, nil)
	})
	return cmd
}

// runController calls conclude after a single cycle.
func (a *app) runController(ctx context.Context, dir string, f *processFlags, duties fleet.Duties, dryRun bool, conclude func(*fleet.Controller) error) (err error) {
	a.settings.Fleet.Jobs = cmp.Or(f.jobs, a.settings.Fleet.Jobs)
	c := &fleet.Controller{Operator: a.settings, Machine: machine{a, f.advisories}, Work: a.dirs.FleetWork(), Log: f.logger(a.Err), DryRun: dryRun}
	if dryRun {
		c.Log = c.Log.With("dry_run", true)
	}
	a.show = fleet.LogEvents(c.Log, dryRun)
	if c.Forges, err = connect.Open(ctx, a.settings.Forges); err != nil {
		return err
	}
	modules, err := a.goModules(ctx)
	if a.modules = &modules; err != nil {
		return err
	}
	if duties.Work {
		if err := a.checkWorker(ctx, dryRun); err != nil {
			return err
		}
	}
	if f.listen != "" {
		if duties.Listener, err = listen(ctx, f.listen); err != nil {
			return err
		}
		defer duties.Listener.Close()
	}
	if c.Fleet, err = fleet.Open(ctx, a.settings.Fleet, dir); err != nil {
		return err
	}
	defer c.Close()
	if duties.Schedule && duties.Listener != nil {
		if duties.Dashboard, err = a.dashboard(ctx, c, duties.Listener); err != nil {
			return err
		}
	}
	if err := c.Run(ctx, duties); err != nil || !duties.Once {
		return err
	}
	return conclude(c)
}

// checkWorker finds what would make every fix fail.
func (a *app) checkWorker(ctx context.Context, dryRun bool) error {
	level, _, err := addSandboxFlags(&cobra.Command{}).resolve(a.settings)
	if err == nil {
		_, err = a.sandboxes().FindEngine(level)
	}
	if err == nil && !dryRun {
		_, err = a.agency(ctx, nil, &agent.Choice{MaxCost: a.settings.Fleet.Caps.DailyCost}, append(fix.Roles(), role.CIRepairer().Definition))
	}
	return err
}
