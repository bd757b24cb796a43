package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/text"
)

// As returns the fleet for a person, whom the audit log then names.
func (f *Fleet) As(person string) *Fleet {
	theirs := *f
	theirs.person = person
	return &theirs
}

// byPerson does what a person asks for, and logs it in the same transaction.
func (f *Fleet) byPerson(ctx context.Context, action string, work func(tx *store.Store) (subject, detail string, _ error)) error {
	who := "unknown"
	if u, err := user.Current(); err == nil {
		who = cmp.Or(os.Getenv("SUDO_USER"), u.Username)
	}
	return f.Store.Atomically(ctx, func(tx *store.Store) error {
		subject, detail, err := work(tx)
		if err != nil {
			return err
		}
		return tx.Audit(ctx, store.Entry{Process: f.Process, Role: personRole, Action: action, Subject: subject, Credential: cmp.Or(f.person, "the login "+who), Detail: detail})
	})
}

// Halt forbids every forge write at once, and waits until all workers have ended their jobs. It holds until Resume.
func (f *Fleet) Halt(ctx context.Context) error {
	err := f.byPerson(ctx, "stop", func(tx *store.Store) (string, string, error) {
		return "all", "", tx.SetMoment(ctx, store.Stopped, time.Now())
	})
	for err == nil {
		var workers []string
		if workers, err = f.Store.Workers(ctx, time.Duration(f.Settings.WorkerTimeout)); len(workers) == 0 {
			break
		} else if !pause(ctx, 100*time.Millisecond) {
			err = fmt.Errorf("the fleet is stopped, and %s may still be ending its jobs: %w", text.List(workers, 3), ctx.Err())
		}
	}
	return err
}

// Resume undoes Halt.
func (f *Fleet) Resume(ctx context.Context) error {
	return f.byPerson(ctx, "resume", func(tx *store.Store) (string, string, error) {
		return "all", "", tx.SetMoment(ctx, store.Stopped, time.Time{})
	})
}

// CycleNow has the next cycle begin at once.
func (f *Fleet) CycleNow(ctx context.Context) error {
	return f.byPerson(ctx, "cycle", func(tx *store.Store) (string, string, error) {
		return "all", "", tx.SetMoment(ctx, store.Cycle, time.Time{})
	})
}

// Change reads one.
func (f *Fleet) Change(ctx context.Context, id int64) (store.Change, error) {
	return changeIn(ctx, f.Store, id)
}

func changeIn(ctx context.Context, s *store.Store, id int64) (store.Change, error) {
	change, err := s.Change(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.Input("there is no change %d; `caulk fleet changes` lists them", id)
	}
	return change, err
}

// Offer returns what a change would push or has pushed, or false.
func (f *Fleet) Offer(ctx context.Context, change store.Change) (pull.Offer, bool, error) {
	if change.Fix == nil {
		return pull.Offer{}, false, nil
	}
	offer, err := f.offerOf(ctx, change)
	if errors.Is(err, fs.ErrNotExist) {
		return offer, false, nil
	}
	return offer, err == nil, err
}

func (f *Fleet) decide(ctx context.Context, action string, id int64, edit func(*store.Store, *store.Change) error) (change store.Change, _ error) {
	err := f.byPerson(ctx, action, func(tx *store.Store) (_, detail string, err error) {
		if change, err = changeIn(ctx, tx, id); err == nil {
			err = edit(tx, &change)
		}
		if err == nil {
			_, err = tx.Wake(ctx, repositoryOf(change), time.Now())
		}
		if err == nil {
			err = tx.SaveChange(ctx, &change)
		}
		if detail = fmt.Sprint("change ", id); change.Fix != nil {
			detail += ", diff " + change.Fix.Diff
		}
		return change.Repository, detail, err
	})
	return change, err
}

func checkHeld(change *store.Change) error {
	if change.State != store.Held {
		return fault.Input("change %d is %s, and waits for nobody; `caulk fleet changes --state held` lists those that do", change.ID, change.State)
	}
	return nil
}

// ShortDiff is what names a diff in an approval.
func ShortDiff(fix store.Fix) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(fix.Diff, "sha256:"))
}

// Approve lets a held change be pushed. The diff is named, since it may have been redone after it was read.
func (f *Fleet) Approve(ctx context.Context, id int64, diff string) (store.Change, error) {
	return f.decide(ctx, "approve", id, func(_ *store.Store, change *store.Change) error {
		if err := checkHeld(change); err != nil {
			return err
		}
		named := strings.TrimPrefix(strings.ToLower(diff), "sha256:")
		if !strings.HasPrefix(named, ShortDiff(*change.Fix)) || !strings.HasPrefix(strings.TrimPrefix(change.Fix.Diff, "sha256:"), named) {
			return fault.Input("that is not the diff that change %d has now; read it with `caulk fleet show %[1]d`", id)
		}
		change.Fix.Approved = change.Fix.Diff
		if change.Become(store.Ready, ""); !change.IsOpen() {
			change.Become(store.Queued, "it is approved, and waits for room under the caps")
		}
		return nil
	})
}

// Refuse drops a held change until its findings differ. A pull request that is open stays as it is.
func (f *Fleet) Refuse(ctx context.Context, id int64) (store.Change, error) {
	return f.decide(ctx, "refuse", id, func(_ *store.Store, change *store.Change) error {
		if err := checkHeld(change); err != nil {
			return err
		}
		if change.Become(store.Refused, "a person has refused it"); change.IsOpen() {
			change.DropUnpushed()
			change.Misses, change.Unlucky = change.Misses+1, false
			change.CI.Rounds = max(change.CI.Rounds, int(*f.Settings.CI.Rounds))
			change.Become(store.NeedsPerson, "a person has refused its next commit")
		}
		return nil
	})
}

// Retry has a repository's last change fixed anew.
func (f *Fleet) Retry(ctx context.Context, id int64) (store.Change, error) {
	return f.decide(ctx, "retry", id, func(tx *store.Store, change *store.Change) error {
		all, err := tx.ChangesOf(ctx, change.Repository)
		switch {
		case err != nil:
			return err
		case all[len(all)-1].ID != id:
			return fault.Input("change %d has followed this one; retry that", all[len(all)-1].ID)
		case change.State.In(store.Fixing, store.Repairing, store.Merged, store.Shipped, store.Obsolete):
			return fault.Input("change %d is %s, so there is nothing to retry", id, change.State)
		case change.State == store.Closed:
			return fault.Input("a person has closed the pull request of change %d; reopen it on the forge", id)
		case !change.IsOpen():
			change.Fix = nil
		}
		change.Misses, change.Others = 0, nil
		change.Become(store.Queued, "a person has asked for it")
		return nil
	})
}
