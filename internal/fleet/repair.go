package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/riverqueue/river"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/text"
)

// repair hands failed checks to an agent. It writes nothing to the forge: the next look does.
func (c *Controller) repair(ctx context.Context, job *river.Job[repairJob]) error {
	change, isOwn, err := c.ownChange(ctx, job.Args.fixJob, store.Repairing)
	if !isOwn || change.CI.Rounds != job.Args.Round {
		return err
	}
	task, remove, err := c.newTask(ctx, change.Repository, fmt.Sprintf("repair-%d-%d-%.16s", change.ID, change.CI.Rounds, change.Run))
	breakage := fix.Breakage{Round: change.CI.Rounds, Earlier: change.CI.Story}
	if err == nil {
		breakage.Checks, err = c.failedChecks(ctx, change)
	}
	if err == nil && job.Attempt > mostAttempts {
		err = errWorkerDied
	} else if err == nil {
		err = c.runRepair(ctx, task, breakage, &change)
	}
	if err = waitOut(err, job.CreatedAt); err != nil && !errors.Is(err, ErrNoModel) && !errors.Is(err, fs.ErrNotExist) && !isFinal(ctx, err, job.Attempt) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err != nil {
		giveToPerson(&change, breakage, explain(err))
	}
	return c.finish(ctx, &change, remove)
}

func giveToPerson(change *store.Change, breakage fix.Breakage, why string) {
	log := ""
	if len(breakage.Checks) > 0 {
		log = breakage.Checks[0].Log
	}
	change.Handover = diagnosis(change.CI.Failed, log, why)
	change.Become(store.Watching, "")
}

func (c *Controller) failedChecks(ctx context.Context, change store.Change) (checks []fix.FailedCheck, _ error) {
	place, err := c.Forges.Find(change.Repository)
	if err != nil {
		return nil, err
	}
	err = c.respectLimit(ctx, place.Server, func() error {
		for _, check := range change.CI.Failed {
			log, err := c.logOf(ctx, place, check)
			if err != nil {
				return outage{err}
			}
			checks = append(checks, fix.FailedCheck{Name: check.Name, Summary: check.Summary, Workflow: check.Workflow, Log: log})
		}
		return nil
	})
	return checks, err
}

func (c *Controller) runRepair(ctx context.Context, task Task, breakage fix.Breakage, change *store.Change) error {
	if _, err := os.Stat(task.Run); err != nil {
		if err := c.Shelf.RestoreFolder(ctx, change.Run, task.Run); err != nil {
			return outage{err}
		}
	}
	var repair fix.CIRepair
	err := c.withBudget(ctx, task, change.ID, func(task Task) (err error) {
		if c.isPenniless(task) { // the cap may have room again
			return putOff{time.Now().Add(10 * time.Minute)}
		}
		repair, err = c.Machine.RepairCI(ctx, task, breakage)
		return err
	})
	if err != nil {
		return err
	}
	kept, err := c.Shelf.KeepFolder(ctx, task.Run)
	if err != nil {
		return outage{err}
	}
	change.Run = kept
	ci, names := &change.CI, namesOf(change.CI.Failed)
	switch repair.Verdict {
	case role.Flaky:
		ci.Flaky, ci.Story = true, append(ci.Story, fmt.Sprintf("%s was run again, since a model takes it for flaky: %s (%q)", names, repair.Summary, text.Shorten(repair.Evidence, 200)))
		change.Become(store.Watching, "")
	case role.Changed:
		return c.takeRepair(ctx, change, repair)
	default:
		giveToPerson(change, breakage, "a model says: "+repair.Summary)
	}
	return nil
}

func (c *Controller) takeRepair(ctx context.Context, change *store.Change, repair fix.CIRepair) error {
	offer, _, err := pull.OfferOf(repair.Fix, false)
	if err != nil {
		return err
	}
	task := Task{Name: change.Repository}
	var remove func()
	if task.Source, remove, err = c.scratch(); err != nil {
		return err
	}
	defer remove()
	checkout, err := c.checkOut(ctx, &task, change.Fix.Base)
	var entries string
	if err == nil {
		entries, err = checkout.Entries(ctx, change.Fix.Base, offer.Files)
	}
	if err != nil {
		return err
	}
	ci, names := &change.CI, namesOf(change.CI.Failed)
	offer.Amendment = fmt.Sprintf("Make %s pass\n\nA model wrote this. Its account is in the pull request.", text.Shorten(text.Line(names), 60))
	if err := c.takeOffer(ctx, change, offer, digest(entries)); err != nil {
		return err
	}
	if ci.Mended == nil {
		ci.Mended = map[string]string{}
	}
	ci.Mended[ci.Failed[0].Name], ci.Story = repair.Summary, append(ci.Story, fmt.Sprintf("for %s a model changed code: %s", names, repair.Summary))
	return nil
}
