package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

func (t *tending) desk() pull.Desk {
	return pull.Desk{
		Place: t.place, Settings: t.Operator.PullRequests, Base: t.Version, DryRun: t.DryRun,
		Announce: func(ctx context.Context, action, detail string) error {
			t.metrics.writes.WithLabelValues(action).Inc()
			return t.announce(ctx, action, t.Name, t.place.Write.Credential, detail)
		},
		Judge: func(ctx context.Context, edits tree.Edits) (scan.Result, error) {
			scanner, files, err := t.openCheckout(ctx, t.change.Fix.Base)
			if err != nil {
				return scan.Result{}, err
			}
			return pull.JudgeBy(scanner, files)(ctx, edits)
		},
	}
}

// offerOf reads a change's offer from the shelf.
func (f *Fleet) offerOf(ctx context.Context, change store.Change) (offer pull.Offer, _ error) {
	data, err := f.Shelf.Read(ctx, change.Fix.Offer)
	if err == nil {
		err = json.Unmarshal(data, &offer)
	}
	if err == nil && offer.Format > run.Format {
		err = fault.Input("change %d has a fix of format %d, and this caulk reads up to %d; upgrade caulk", change.ID, offer.Format, run.Format)
	}
	return offer, err
}

// publish pushes a change that is ready, and opens or updates its pull request.
func (t *tending) publish(ctx context.Context) error {
	change, now := &t.change, time.Now().UTC()
	offer, err := t.offerOf(ctx, *change)
	if errors.Is(err, fs.ErrNotExist) {
		return t.queueFix(ctx, "its run is no longer kept")
	} else if err != nil {
		return err
	}
	if t.needsApproval(*change.Fix) { // the settings may have changed
		change.Become(store.Held, heldReason(*change.Fix))
		return t.save(ctx, change)
	}
	outcome, err := t.desk().Propose(ctx, offer, !change.IsOpen())
	if err != nil {
		return t.giveWayIfRefused(ctx, err)
	}
	switch outcome.Result {
	case pull.Duplicate:
		for _, other := range outcome.Others {
			change.Others = append(change.Others, other.URL)
		}
		change.Become(store.Duplicate, "another pull request has the fix: "+strings.Join(change.Others, " "))
	case pull.Declined:
		change.Pull = &store.Pull{Number: outcome.Number, URL: outcome.URL, Branch: outcome.Branch, Ended: now}
		change.Become(store.Closed, "a person has closed a pull request for the same findings")
	case pull.Merged: // while an interrupted look had not yet recorded it
		change.Pull = &store.Pull{Number: outcome.Number, URL: outcome.URL, Branch: outcome.Branch, Ended: now, Images: t.imageDigests()}
		change.Become(store.Merged, "")
	case pull.Opened, pull.Updated, pull.Unchanged, pull.TakenOver:
		if !change.IsOpen() || change.Pull.Number != outcome.Number {
			change.Pull = &store.Pull{Number: outcome.Number, URL: outcome.URL, Branch: outcome.Branch, Opened: now, Images: t.imageDigests()}
		}
		change.Pull.TakenOver = outcome.Result == pull.TakenOver
		t.watchAnew(outcome.Head, outcome.Warning)
		if t.DryRun {
			change.Reason = string(outcome.Result)
		}
	}
	if p := change.Pull; p != nil && (!p.TakenOver || p.Fix == nil) {
		p.Fix, p.Run, p.Wanted, change.Misses = change.Fix, change.Run, change.Wanted, 0
	} else if p != nil {
		change.DropUnpushed()
	}
	if err := t.save(ctx, change); err != nil || !change.IsOpen() {
		return err
	}
	return t.poll(ctx)
}

// giveWayIfRefused frees the place under the caps of a change that the forge keeps refusing.
func (t *tending) giveWayIfRefused(ctx context.Context, err error) error {
	isRefusal := fault.IsInput(err) || slices.ContainsFunc([]error{forge.ErrDenied, forge.ErrInvalid, forge.ErrUnsupported, git.ErrRejected, git.ErrForbidden}, func(refusal error) bool {
		return errors.Is(err, refusal)
	})
	if !isRefusal || t.Failures < 2 {
		return err
	}
	return t.giveWay(ctx, "the fix is proven, and could not be published: "+explain(err))
}

func (t *tending) giveWay(ctx context.Context, why string) error {
	change := &t.change
	if change.Misses, change.Unlucky, change.Tried = change.Misses+1, true, time.Now().UTC(); change.IsOpen() {
		change.DropUnpushed()
		change.Become(store.NeedsPerson, why)
	} else {
		change.Fix = nil
		change.Become(store.Unfixed, why)
	}
	return t.save(ctx, change)
}

func (t *tending) watchAnew(head, reason string) {
	if p := t.change.Pull; p.Head != head {
		p.Head, p.Pushed = head, time.Now().UTC()
	}
	t.change.CI.Judged, t.change.CI.Failed, t.change.CI.Flaky = "", nil, false
	t.change.Become(store.Watching, reason)
}

func (t *tending) poll(ctx context.Context) error {
	if t.DryRun {
		return nil
	}
	return t.wake(ctx, t.Ref, time.Now().Add(time.Duration(t.Settings.CI.Poll)))
}

func (t *tending) imageDigests() map[string]string {
	digests := map[string]string{}
	for _, img := range t.images {
		digests[img.Name] = img.Digest
	}
	return digests
}
