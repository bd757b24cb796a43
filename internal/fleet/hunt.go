package fleet

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

func targetOf(h config.ScheduledHunt) string { return path.Join(connect.NameOf(h.Repository), h.Dir) }

func (c *Controller) dueHunts(ctx context.Context, now time.Time) ([]river.InsertManyParams, error) {
	past, err := c.Store.Hunts(ctx)
	due := map[string]river.InsertManyParams{}
	for _, h := range c.Settings.Hunts {
		if !c.DryRun && !slices.ContainsFunc(past, func(p store.Hunt) bool {
			return p.Target == targetOf(h) && now.Sub(p.Ended) < time.Duration(h.Every) && (p.Trouble == "" || now.Sub(p.Ended) < 6*time.Hour)
		}) {
			due[targetOf(h)] = placed(huntJob{targetOf(h)}, sandboxesQueue, last)
		}
	}
	return slices.Collect(maps.Values(due)), err
}

// hunt keeps its bugs private: they go to no forge, and a notice only counts them.
func (c *Controller) hunt(ctx context.Context, job *river.Job[huntJob]) error {
	target := job.Args.Target
	i := slices.IndexFunc(c.Settings.Hunts, func(h config.ScheduledHunt) bool { return targetOf(h) == target })
	if i < 0 {
		return nil
	}
	settings, catch := c.Settings.Hunts[i], store.Catch{Bugs: []store.Bug{}}
	// The corpus is kept by the checkout's path, so that stays the same.
	task, remove, err := c.newTask(ctx, connect.NameOf(settings.Repository), "hunt-"+digest(target))
	defer remove()
	if err == nil && job.Attempt > mostAttempts {
		err = errWorkerDied
	} else if err == nil {
		err = waitOut(c.runHunt(ctx, task, settings, &catch), job.CreatedAt)
	}
	if err != nil && !isFinal(ctx, err, job.Attempt) {
		return err
	} else if err != nil {
		catch.Trouble = explain(err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return c.Store.Atomically(ctx, func(tx *store.Store) error {
		past, err := tx.Hunts(ctx)
		if i := slices.IndexFunc(past, func(p store.Hunt) bool { return p.Target == target }); i >= 0 && catch.Trouble != "" {
			catch.Commit, catch.Run, catch.Bugs = past[i].Commit, past[i].Run, past[i].Bugs
		}
		fresh := slices.DeleteFunc(slices.Clone(catch.Bugs), func(b store.Bug) bool {
			return slices.ContainsFunc(past, func(p store.Hunt) bool {
				return p.Target == target && slices.ContainsFunc(p.Bugs, func(old store.Bug) bool { return old.ID == b.ID })
			})
		})
		if err == nil && len(fresh) > 0 {
			err = c.tell(ctx, tx, Notice{
				ID: digest(target, catch.Run), Event: bugsEvent, Repository: task.Name, Title: "A hunt has confirmed " + text.Count(len(fresh), "new bug"), Detail: "`caulk fleet hunts` lists them",
			})
		}
		return cmp.Or(err, tx.SaveHunt(ctx, target, catch, time.Now()))
	})
}

func (c *Controller) runHunt(ctx context.Context, task Task, settings config.ScheduledHunt, catch *store.Catch) error {
	if err := disk.RemoveAll(task.Run); err != nil {
		return err
	}
	checkout, err := c.checkOut(ctx, &task, "")
	if err == nil {
		catch.Commit, err = checkout.Resolve(ctx, "HEAD")
	}
	if err != nil {
		return err
	}
	root, _ := filepath.EvalSymlinks(task.Source)
	if task.Source, err = filepath.EvalSymlinks(filepath.Join(root, settings.Dir)); err != nil || !tree.Within(task.Source, root) {
		return fault.Input("the repository has no directory %s; correct it under fleet.hunts", settings.Dir)
	}
	task.Show = nil // its events name the bugs
	err = c.withBudget(ctx, task, 0, func(task Task) error {
		result, err := c.Machine.Hunt(ctx, task, time.Duration(settings.Time))
		for _, bug := range result.Bugs {
			catch.Bugs = append(catch.Bugs, store.Bug{ID: bug.ID, Title: bug.Title(), Severity: bug.Severity})
		}
		return cmp.Or(ctx.Err(), err)
	})
	if err == nil {
		catch.Run, err = c.Shelf.KeepFolder(ctx, task.Run)
	}
	return err
}
