package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

func (a *app) withFleet(ctx context.Context, work func(*fleet.Fleet) error) error {
	if !fleet.Exists(a.settings.Fleet, a.dirs.Fleet()) {
		return fault.Input("there is no fleet here yet; start one with `caulk serve`, or name its settings with --config")
	}
	f, err := fleet.Open(ctx, a.settings.Fleet, a.dirs.Fleet())
	if err != nil {
		return err
	}
	defer f.Close()
	return work(f)
}

// fleetAction is a command that works on the fleet's database.
type fleetAction func(ctx context.Context, f *fleet.Fleet, args []string, format *choice) error

func (a *app) onFleet(use, short string, args cobra.PositionalArgs, do fleetAction) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	format := formatFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		return a.withFleet(ctx, func(f *fleet.Fleet) error { return do(ctx, f, args, format) })
	})
	return cmd
}

func number(word string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimPrefix(word, "#"), 10, 64)
	if err != nil {
		return 0, fault.Input("%.40q is not a number; take one from the list's first column", word)
	}
	return n, nil
}

func (a *app) fleetCommand() *cobra.Command {
	decision := func(use, short string, args int, decide func(context.Context, *fleet.Fleet, int64, []string) (store.Change, error)) *cobra.Command {
		return a.onFleet(use, short, cobra.ExactArgs(args), func(ctx context.Context, f *fleet.Fleet, args []string, format *choice) error {
			id, err := number(args[0])
			var change store.Change
			if err == nil {
				change, err = decide(ctx, f, id, args)
			}
			if err != nil {
				return err
			}
			return a.showChanges(format, []store.PublicChange{change.Public()})
		})
	}
	return group("fleet", "See and steer what `caulk serve` does",
		a.onFleet("status", "Say how the fleet stands, and what waits for a person", cobra.NoArgs, func(ctx context.Context, f *fleet.Fleet, _ []string, format *choice) error {
			return a.showFleet(ctx, f, format)
		}),
		a.changesCommand(), a.findingsCommand(), a.auditCommand(),
		a.onFleet("images", "List the images, and the source of each", cobra.NoArgs, a.subjectLister(store.Image)),
		a.onFleet("repositories", "List the repositories", cobra.NoArgs, a.subjectLister(store.Repository)),
		a.onFleet("hunts", "List the bugs of each target's last scheduled hunt", cobra.NoArgs, a.showHunts),
		a.onFleet("show CHANGE", "Show a change, with its diff", cobra.ExactArgs(1), a.showChange),
		a.onFleet("fetch RUN DIR", "Copy a change's or a hunt's run into a new directory, for verify, repro or patch", cobra.ExactArgs(2), a.fetchRun),
		a.onFleet("cycle", "Have the next cycle begin now", cobra.NoArgs, func(ctx context.Context, f *fleet.Fleet, _ []string, format *choice) error {
			if err := f.CycleNow(ctx); err != nil {
				return err
			}
			return a.present(format, currentSchema, func(t report.Terminal) { t.Textf(report.Plain, "`caulk serve` begins a cycle now, if it is running.") })
		}),
		decision("approve CHANGE DIFF", "Let a held change be pushed; show gives the whole command", 2, func(ctx context.Context, f *fleet.Fleet, id int64, args []string) (store.Change, error) {
			return f.Approve(ctx, id, args[1])
		}),
		decision("refuse CHANGE", "Drop a held change, until its findings differ", 1, func(ctx context.Context, f *fleet.Fleet, id int64, _ []string) (store.Change, error) {
			return f.Refuse(ctx, id)
		}),
		decision("retry CHANGE", "Have a change fixed anew", 1, func(ctx context.Context, f *fleet.Fleet, id int64, _ []string) (store.Change, error) {
			return f.Retry(ctx, id)
		}),
	)
}

func limitFlag(cmd *cobra.Command, limit *config.Count) {
	*limit = 100
	cmd.Flags().Var(limit, "limit", "list at most so many")
}

func (a *app) changesCommand() *cobra.Command {
	var state *choice
	var limit config.Count
	cmd := a.onFleet("changes", "List the changes, the most urgent first", cobra.NoArgs, func(ctx context.Context, f *fleet.Fleet, _ []string, format *choice) error {
		changes, _, err := f.Store.SearchChanges(ctx, store.ChangeSearch{States: store.StatesNamed(state.value)}, store.Window{Limit: int(limit)})
		if err != nil {
			return err
		}
		return a.showChanges(format, store.Public(changes))
	})
	state = choiceFlag(cmd, "state", "", "list only those in this `state`, or those that are waiting or stuck", append(store.States(), store.Waiting, store.Stuck)...)
	limitFlag(cmd, &limit)
	return cmd
}

func (a *app) findingsCommand() *cobra.Command {
	search := store.Search{Open: true}
	var limit config.Count
	cmd := a.onFleet("findings [ID]", "List the open findings, or where one vulnerability is", cobra.MaximumNArgs(1), func(ctx context.Context, f *fleet.Fleet, args []string, format *choice) error {
		search.ID, search.Subject, search.Limit = strings.TrimSpace(append(args, "")[0]), strings.ToLower(search.Subject), int(limit)
		found, err := f.Store.Findings(ctx, search)
		if err != nil {
			return err
		}
		return a.showSightings(format, found, search.Limit)
	})
	cmd.Flags().StringVar(&search.Subject, "in", "", "list only those in the image or repository of this `name`")
	cmd.Flags().BoolVar(&search.Closed, "closed", false, "list closed ones too")
	limitFlag(cmd, &limit)
	return cmd
}

func (a *app) auditCommand() *cobra.Command {
	var limit config.Count
	cmd := a.onFleet("audit [NAME]", "Show which role did what with which credential", cobra.MaximumNArgs(1), func(ctx context.Context, f *fleet.Fleet, args []string, format *choice) error {
		entries, err := f.Store.AuditLog(ctx, strings.ToLower(append(args, "")[0]), int(limit))
		if err != nil {
			return err
		}
		return a.showAudit(format, entries)
	})
	limitFlag(cmd, &limit)
	return cmd
}

// fetchRun takes a change's number, or the key of a run.
func (a *app) fetchRun(ctx context.Context, f *fleet.Fleet, args []string, format *choice) error {
	key := args[0]
	if id, err := number(strings.TrimPrefix(key, "change-")); err == nil {
		change, err := f.Change(ctx, id)
		if key = change.Run; err != nil {
			return err
		}
	}
	dir, err := filepath.Abs(args[1])
	if _, missing := os.Lstat(dir); missing == nil || err != nil {
		return fault.Input("%s exists already; name a new directory", args[1])
	}
	if err := f.Shelf.RestoreFolder(ctx, key, dir); errors.Is(err, fs.ErrNotExist) {
		return fault.Input("no such run is kept; name a change that has had one, or a key from `caulk fleet hunts`")
	} else if err != nil {
		return err
	}
	fetched, err := run.Open(dir)
	if err != nil {
		return err
	}
	return a.showRun(fetched, format)
}
