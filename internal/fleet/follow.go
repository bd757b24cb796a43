package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
)

// follow looks after an open pull request.
func (t *tending) follow(ctx context.Context) error {
	if t.DryRun {
		return nil
	}
	change := &t.change
	current, err := t.noticeEnd(ctx)
	if err != nil || !change.IsOpen() {
		return err
	}
	if change.State == store.Ready && t.Failures < mostAttempts && current.Base == t.Version {
		return t.publish(ctx)
	}
	if err := t.noticeNews(ctx, current); err != nil {
		return err
	}
	if change.State == store.Obsolete {
		if err := t.desk().Withdraw(ctx, current, "The base branch no longer has these findings."); err != nil {
			return err
		}
		return t.ended(ctx, store.Obsolete, change.Reason)
	}
	if !change.Pull.TakenOver {
		if why, err := t.whyAgain(ctx); err != nil {
			return err
		} else if why != "" {
			return t.queueFix(ctx, why)
		}
	}
	switch {
	case change.State.In(store.Queued, store.Held):
		return nil
	case change.State == store.Ready:
		return t.publish(ctx)
	case change.Handover != "":
		return t.handOver(ctx, change.Handover)
	}
	return t.watch(ctx)
}

// noticeEnd reads the pull request, and ends the change if that has ended.
func (t *tending) noticeEnd(ctx context.Context) (forge.Pull, error) {
	current, err := t.place.Read.Pull(ctx, t.place.Path, t.change.Pull.Number)
	switch {
	case errors.Is(err, forge.ErrNotFound):
		err = t.ended(ctx, store.Closed, "its pull request was deleted")
	case err != nil || current.State == forge.Open:
	case current.State == forge.Merged && len(t.images) > 0:
		err = t.ended(ctx, store.Merged, "its findings stay open until a new image scans clean")
	case current.State == forge.Merged:
		err = t.ended(ctx, store.Merged, "")
	case t.change.State == store.Obsolete:
		err = t.ended(ctx, store.Obsolete, t.change.Reason)
	default:
		err = t.ended(ctx, store.Closed, "a person has closed it")
	}
	return current, err
}

func (t *tending) ended(ctx context.Context, state store.State, reason string) error {
	t.change.DropUnpushed()
	t.change.Pull.Ended, t.change.Wanted = time.Now().UTC(), t.change.Pull.Wanted
	t.change.Become(state, reason)
	// A merge may be newer than the head that this look has scanned.
	return cmp.Or(t.save(ctx, &t.change), t.wake(ctx, t.Ref, time.Now()))
}

// noticeNews keeps up with the branch's commits, and with the images that are shipped before the merge.
func (t *tending) noticeNews(ctx context.Context, current forge.Pull) error {
	p := t.change.Pull
	was := digest(t.change)
	if p.Images = t.imageDigests(); current.Head != p.Head {
		head, isOwn, err := t.desk().Tip(ctx, p.Branch)
		if err != nil {
			return err
		}
		if head != p.Head && head != "" { // or the forge's API lags behind the push
			p.TakenOver = !isOwn
			if t.change.State.In(store.Queued, store.Held, store.Ready, store.Obsolete) && isOwn {
				p.Head = head
			} else {
				t.watchAnew(head, "")
			}
		}
	}
	if current.Base != t.Version && !p.TakenOver {
		p.TakenOver = true
		t.watchAnew(p.Head, "its base is no longer the default branch")
	}
	if p.TakenOver {
		t.change.DropUnpushed()
	}
	if digest(t.change) == was {
		return nil
	}
	return t.save(ctx, &t.change)
}

// noticeReopening takes up a closed pull request that a person has opened again.
func (t *tending) noticeReopening(ctx context.Context) error {
	current, err := t.place.Read.Pull(ctx, t.place.Path, t.change.Pull.Number)
	if errors.Is(err, forge.ErrNotFound) || err == nil && current.State == forge.Closed {
		return nil
	} else if err != nil {
		return err
	}
	t.change.Pull.Ended = time.Time{}
	t.watchAnew(t.change.Pull.Head, "")
	return cmp.Or(t.save(ctx, &t.change), t.wake(ctx, t.Ref, time.Now()))
}
