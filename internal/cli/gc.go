package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
)

type collected struct {
	schema
	Runs      []string `json:"runs"`
	Sandboxes int      `json:"sandboxes"`
	Snapshots int      `json:"snapshots"`
	Indexes   int      `json:"indexes"`
	Caches    bool     `json:"caches"`
}

func (a *app) gcCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove old runs, and what interrupted ones left behind",
		Long: `Remove old runs from caulk's state directory, and the sandboxes, snapshots and
indexes that nothing uses. A run at work, or one placed with --out, is never removed.`,
		Args: cobra.NoArgs,
	}
	format, age := formatFlag(cmd), config.Duration(30*24*time.Hour)
	cmd.Flags().Var(&age, "older-than", "remove runs that have not changed for this long")
	caches := cmd.Flags().Bool("caches", false, "also remove downloaded modules, roots, virtual machines and repositories, and advisory indexes")
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		removed, err := a.collect(ctx, time.Duration(age), *caches)
		if err != nil {
			return err
		}
		return a.present(format, removed, func(t report.Terminal) {
			t.Textf(report.Plain, "Removed %s, %s, %s and %s.", text.Count(len(removed.Runs), "run"), text.Count(removed.Snapshots, "snapshot"),
				text.Count(removed.Sandboxes, "leftover sandbox folder"), text.Count(removed.Indexes, "index file"))
			if removed.Caches {
				t.Textf(report.Plain, "Emptied the caches.")
			}
		})
	})
	return cmd
}

func (a *app) collect(ctx context.Context, age time.Duration, caches bool) (collected, error) {
	runs, manager := a.runs(), a.sandboxes()
	removed := collected{schema: currentSchema, Runs: []string{}, Sandboxes: manager.Sweep(ctx) + manager.SweepScratch(ctx)}
	snapshots := manager.Snapshots() // before the runs, so that a new run's is not among them
	inUse := map[string]bool{}
	for _, dir := range runs.List() {
		if dir.IsClaimed() {
			inUse[dir.Key()] = true
		} else if runs.Owns(dir) && time.Since(dir.Manifest.Updated) >= age {
			if err := runs.Remove(ctx, dir); err != nil {
				return removed, err
			}
			removed.Runs = append(removed.Runs, dir.Path)
		}
	}
	runs.ForgetMissing()
	for _, snapshot := range snapshots {
		if key, _, _ := strings.Cut(string(snapshot), "-"); !inUse[key] {
			if err := manager.RemoveSnapshot(snapshot); err != nil {
				return removed, err
			}
			removed.Snapshots++
		}
	}
	removed.Indexes = advisory.SweepIndexes(a.dirs.Indexes())
	if !caches {
		return removed, nil
	}
	err := disk.ErrLocked
	if len(inUse) == 0 {
		err = manager.RemoveCaches()
	}
	if errors.Is(err, disk.ErrLocked) {
		a.emit().Warnf("the caches are in use, and stay; try again when no run is at work")
		return removed, nil
	}
	removed.Caches = true
	_, rootsErr := manager.RemoveRoots()
	return removed, errors.Join(err, rootsErr, manager.RemoveMachines(ctx), disk.RemoveAll(a.dirs.Mirrors()), disk.RemoveAll(a.dirs.Indexes()), disk.RemoveAll(a.dirs.GoManifests()),
		disk.RemoveAll(a.dirs.POMs()), disk.RemoveAll(a.dirs.Downloads()), disk.RemoveAll(a.dirs.Layers()), disk.RemoveAll(a.dirs.Blobs()), disk.RemoveAll(a.dirs.Viewed()))
}
