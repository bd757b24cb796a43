package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// ownChange returns the change that a job is for, or false if that has moved on.
func (c *Controller) ownChange(ctx context.Context, job fixJob, state store.State) (store.Change, bool, error) {
	change, err := c.Store.Change(ctx, job.Change)
	return change, err == nil && change.State == state && change.Attempt == job.Attempt, err
}

// fix runs the pipeline on the head that was last scanned, and keeps what it has to offer.
func (c *Controller) fix(ctx context.Context, job *river.Job[fixJob]) error {
	change, isOwn, err := c.ownChange(ctx, job.Args, store.Fixing)
	if !isOwn {
		return err
	}
	subject, err := c.Store.Subject(ctx, repositoryOf(change))
	if errors.Is(err, store.ErrNotFound) {
		return c.abandon(ctx, []store.Change{change}, "the fleet no longer includes the repository")
	} else if err != nil {
		return err
	}
	task, remove, err := c.newTask(ctx, change.Repository, fmt.Sprintf("fix-%d-%d-%s", change.ID, change.Attempt, digest(change.Created, subject.Digest)))
	if err == nil && job.Attempt > mostAttempts {
		err = errWorkerDied
	} else if err == nil {
		err = waitOut(c.runFix(ctx, task, subject.Digest, &change), job.CreatedAt)
	}
	if err != nil && !isFinal(ctx, err, job.Attempt) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if change.Tried, change.TriedOn = time.Now().UTC(), subject.Digest; err != nil {
		cause := store.Infrastructure
		if fault.IsInput(err) {
			cause = store.Hard
		}
		if err := c.comeToNothing(ctx, &change, cause, "the run failed: "+explain(err)); err != nil {
			return err
		}
	}
	return c.finish(ctx, &change, remove)
}

// finish hands a change back to its repository's look.
func (c *Controller) finish(ctx context.Context, change *store.Change, remove func()) error {
	err := c.Store.Atomically(ctx, func(tx *store.Store) error {
		_, err := tx.Wake(ctx, repositoryOf(*change), time.Now())
		return cmp.Or(err, c.saveIn(ctx, tx, change))
	})
	if err == nil {
		remove()
	}
	return err
}

func (c *Controller) runFix(ctx context.Context, task Task, commit string, change *store.Change) error {
	checkout, err := c.checkOut(ctx, &task, commit)
	if err != nil {
		return err
	}
	var result report.Fix
	var isPenniless bool
	if err := c.withBudget(ctx, task, change.ID, func(task Task) (err error) {
		isPenniless = c.isPenniless(task)
		result, err = c.Machine.Fix(ctx, task)
		return err
	}); err != nil {
		return err
	}
	if change.Run, err = c.Shelf.KeepFolder(ctx, task.Run); err != nil {
		return outage{err}
	}
	offer, found, err := pull.OfferOf(result, c.Operator.PullRequests.DraftIncomplete)
	switch {
	case err != nil:
		return err
	case !found && isPenniless && len(result.Unfixed) > 0:
		return c.comeToNothing(ctx, change, store.Infrastructure, "no plain upgrade is proven, and today's cap on cost left no room for a model")
	case !found:
		return c.withNoOffer(ctx, change, result)
	}
	entries, err := checkout.Entries(ctx, commit, offer.Files)
	if err != nil {
		return err
	}
	if err := c.takeOffer(ctx, change, offer, digest(entries)); err != nil {
		return err
	}
	change.CI, change.Handover = store.CI{}, ""
	return nil
}

// takeOffer makes a change ready, or holds it for a person.
func (c *Controller) takeOffer(ctx context.Context, change *store.Change, offer pull.Offer, touched string) error {
	sightings, err := c.Store.Fixable(ctx, change.Repository)
	if err != nil {
		return err
	}
	reach := map[finding.Key]finding.Reachability{}
	for _, s := range sightings {
		reach[s.Key()] = s.Reachability
	}
	base := offer.Revision.Commit
	fix := store.Fix{Run: change.Run, Diff: offer.Proof.Inputs.Diff, Title: offer.Title(), ByModel: offer.ByModel(), Draft: offer.IsDraft(), Base: base, Fits: base, Touched: touched}
	for i, f := range offer.Fixed {
		offer.Fixed[i].Reachability, fix.Clears = reach[f.Key()], append(fix.Clears, [2]string{f.Package, f.ID})
	}
	offer.Format = run.Format
	encoded, err := json.Marshal(offer)
	if err == nil {
		fix.Offer, err = c.Shelf.Keep(ctx, bytes.NewReader(encoded))
	}
	if err != nil {
		return outage{err}
	}
	if change.Fix != nil {
		fix.Approved = change.Fix.Approved
	}
	change.Fix = &fix
	if change.Become(store.Ready, ""); c.needsApproval(fix) {
		change.Become(store.Held, heldReason(fix))
	}
	return nil
}

func (f *Fleet) needsApproval(fix store.Fix) bool {
	return fix.Approved != fix.Diff && (f.Settings.Approval == config.ApproveAll || f.Settings.Approval == config.ApproveModel && fix.ByModel)
}

func heldReason(fix store.Fix) string {
	if fix.ByModel {
		return "a model wrote part of it, and CI would run that with its secrets"
	}
	return "every push waits for approval"
}

func (c *Controller) withNoOffer(ctx context.Context, change *store.Change, result report.Fix) error {
	isUnsure := result.Incomplete || slices.ContainsFunc(result.NotChecked, func(n scan.NotChecked) bool { return n.Ecosystem == scan.Containers })
	if change.IsOpen() && !isUnsure && !slices.ContainsFunc(result.Unfixed, func(f finding.Explained) bool { return slices.Contains(change.Fix.Clears, [2]string{f.Package, f.ID}) }) {
		change.Become(store.Obsolete, "the base branch no longer has its findings")
		return nil
	}
	why := "neither the source nor a fresh build of it has the findings; publish a new image"
	if i := slices.IndexFunc(result.Unfixed, func(f finding.Explained) bool { return f.FixedIn != "" }); i >= 0 {
		why = fmt.Sprintf("%s. %s: %s", result.Headline(), result.Unfixed[i].Package, result.Unfixed[i].Reason)
	} else if len(result.NotChecked) > 0 {
		why = result.NotChecked[0].Path + " was not checked: " + result.NotChecked[0].Reason
	}
	return c.comeToNothing(ctx, change, store.Hard, text.Shorten(why, 2000))
}

func (c *Controller) comeToNothing(ctx context.Context, change *store.Change, cause store.Cause, why string) error {
	if change.Misses, change.Unlucky = change.Misses+1, cause == store.Infrastructure; change.IsOpen() {
		change.DropUnpushed()
		change.Handover = "The fix could not be made again on the new base, so this pull request is out of date.\n" + why
		change.Become(store.Watching, "")
	} else {
		change.Fix = nil
		change.Become(store.Unfixed, why)
	}
	return c.remember(ctx, *change, cause, "fix", why)
}
