package fleet

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/git"
)

// tending is one look at a repository.
type tending struct {
	*Controller
	store.Subject
	place     connect.Place
	judged    *knowledge
	checkouts map[string]git.History
	removals  []func()

	images []store.Subject
	// wanted stands for the findings that should be fixed, and is "" if there are none.
	wanted  string
	urgency int64
	change  store.Change
}

func (c *Controller) beginTending(ctx context.Context, subject store.Subject) (*tending, error) {
	place, err := c.Forges.Find(subject.Name)
	if err != nil {
		return nil, err
	}
	k, done, err := c.borrowKnowledge(ctx)
	return &tending{Controller: c, Subject: subject, place: place, judged: k, checkouts: map[string]git.History{}, removals: []func(){done}}, err
}

func (t *tending) end() {
	for _, remove := range t.removals {
		remove()
	}
}

// tend scans a repository if it needs that, and takes its change as far as it can go now.
func (c *Controller) tend(ctx context.Context, subject store.Subject) error {
	images, imagesErr := c.Store.ImagesOf(ctx, subject.Name)
	changes, err := c.Store.ChangesOf(ctx, subject.Name)
	if err = cmp.Or(imagesErr, err); err != nil {
		return err
	}
	if _, err := c.Forges.Find(subject.Name); err != nil || !c.Settings.Takes(subject.Name) || len(images) == 0 && !c.isListed(subject) {
		if err := c.abandon(ctx, changes, "the fleet no longer includes the repository"); err != nil {
			return err
		}
		return c.Store.Forget(ctx, subject.Ref)
	}
	t, err := c.beginTending(ctx, subject)
	if err != nil {
		return err
	}
	defer t.end()
	t.images = images
	return c.respectLimit(ctx, t.place.Server, func() error {
		if err := t.survey(ctx); err != nil {
			return cmp.Or(t.makeRoom(ctx, changes, err), err)
		} else if t.Skipped != "" {
			return c.abandon(ctx, changes, t.Skipped)
		}
		if err := t.weigh(ctx, changes); err != nil {
			return err
		}
		if len(changes) > 0 {
			t.change = changes[len(changes)-1]
		}
		return t.advance(ctx)
	})
}

// makeRoom keeps a repository that cannot be scanned from holding its place under the caps.
func (t *tending) makeRoom(ctx context.Context, changes []store.Change, trouble error) (err error) {
	if _, isLimit := errors.AsType[forge.RateLimit](trouble); isLimit || len(changes) == 0 || t.Failures < mostAttempts {
		return nil
	}
	switch t.change = changes[len(changes)-1]; {
	case errors.Is(trouble, forge.ErrNotFound):
		err = t.abandon(ctx, changes, "the forge no longer has the repository")
	case t.change.IsOpen():
		_, err = t.noticeEnd(ctx)
	case t.change.State.In(store.Queued, store.Ready):
		err = t.giveWay(ctx, "the repository cannot be scanned: "+explain(trouble))
	}
	return err
}

// isListed reports whether the settings or an organisation name a repository.
func (c *Controller) isListed(subject store.Subject) bool {
	return subject.Origin != store.Mapped || slices.ContainsFunc(c.Settings.Repositories, func(name string) bool { return connect.NameOf(name) == subject.Name })
}

// abandon frees a repository's place under the caps. Its pull request is left as it is.
func (c *Controller) abandon(ctx context.Context, changes []store.Change, why string) error {
	for _, change := range changes {
		if change.IsOpen() {
			change.Pull.Ended = time.Now().UTC()
		} else if change.State.In(store.Closed, store.Refused, store.Obsolete, store.Shipped) {
			continue
		}
		change.Become(store.Obsolete, why)
		if err := c.save(ctx, &change); err != nil {
			return err
		}
	}
	return nil
}

// weigh works out what is wanted, and closes the merged changes whose findings have left the images.
func (t *tending) weigh(ctx context.Context, changes []store.Change) error {
	sightings, err := t.Store.Fixable(ctx, t.Name)
	if err != nil {
		return err
	}
	awaited := map[int]bool{}
	for i := range changes {
		merged := &changes[i]
		if merged.State != store.Merged {
			continue
		}
		isLeft, isRebuilt := false, func(img store.Subject) bool { return merged.Pull.Images[img.Name] != img.Digest }
		for n, s := range sightings {
			if slices.Contains(merged.Fix.Clears, [2]string{s.Package, s.ID}) {
				isLeft = true
				awaited[n] = awaited[n] || slices.ContainsFunc(t.images, func(img store.Subject) bool { return img.Ref == s.In && !isRebuilt(img) })
			}
		}
		if !isLeft && (len(t.images) == 0 || slices.ContainsFunc(t.images, isRebuilt)) {
			merged.Become(store.Shipped, "")
			if err := t.save(ctx, merged); err != nil {
				return err
			}
		}
	}
	var wanted []finding.Finding
	for n, s := range sightings {
		if !awaited[n] && s.Severity.Meets(t.severity) {
			wanted, t.urgency = append(wanted, s.Finding), max(t.urgency, t.judged.threats.Of(s.Finding))
		}
	}
	if len(wanted) > 0 {
		t.wanted = pull.Fingerprint(wanted)
	}
	return nil
}

func (t *tending) advance(ctx context.Context) error {
	switch change := &t.change; {
	case change.State.In(store.Fixing, store.Repairing): // its job wakes the repository
		return nil
	case change.IsOpen():
		return t.follow(ctx)
	case change.State == store.Closed && t.wanted == change.Wanted && t.wanted != "":
		return t.noticeReopening(ctx)
	case change.ID == 0 || change.State.In(store.Merged, store.Shipped, store.Obsolete, store.Closed, store.Refused):
		if t.wanted == "" || t.wanted == change.Wanted && change.State == store.Refused {
			return nil
		}
		*change = store.Change{Repository: t.Name}
		return t.queueFix(ctx, "")
	case change.State == store.Ready && t.Failures < mostAttempts: // an interrupted look may have opened it already
		return t.publish(ctx)
	case t.wanted == "":
		change.Become(store.Obsolete, "its findings are gone")
		return t.save(ctx, change)
	}
	if why, err := t.whyAgain(ctx); err != nil {
		return err
	} else if why != "" {
		return t.queueFix(ctx, why)
	}
	if t.change.State == store.Ready {
		return t.publish(ctx)
	} else if t.change.Urgency != t.urgency {
		t.change.Urgency = t.urgency
		return t.save(ctx, &t.change)
	}
	return nil
}

func (t *tending) queueFix(ctx context.Context, why string) error {
	change := &t.change
	if change.Wanted != t.wanted {
		change.Misses = 0
	}
	if !change.IsOpen() {
		change.Fix = nil
	}
	change.Wanted, change.Urgency, change.Others = t.wanted, t.urgency, nil
	change.Become(store.Queued, why)
	return t.save(ctx, change)
}

// whyAgain says why the change needs another fix run, or "".
func (t *tending) whyAgain(ctx context.Context) (string, error) {
	hasMissed := t.change.Misses > 0 && !t.change.State.In(store.Held, store.Ready)
	switch change := &t.change; {
	case t.wanted != change.Wanted:
		return "its findings have changed", nil
	case change.State == store.Queued:
		return "", nil
	case change.State == store.Duplicate:
		open, err := t.place.Read.OpenPulls(ctx, t.place.Path)
		if err == nil && slices.ContainsFunc(change.Others, func(url string) bool {
			return !slices.ContainsFunc(open, func(p forge.Pull) bool { return p.URL == url })
		}) {
			return "the pull request that had the fix has ended", nil
		}
		return "", err
	case hasMissed && time.Since(change.Tried) < restAfter(change.Misses, change.Unlucky):
		return "", nil
	case hasMissed && (change.Unlucky || !change.IsOpen()):
		return "its last run came to nothing", nil
	case change.Fix == nil || change.TriedOn == t.Digest:
		return "", nil
	case !change.Fix.ByModel && change.CI.Rounds == 0 && time.Since(change.Tried) >= time.Duration(*t.Settings.RedoAfter): // a model's work is kept while it fits
		return "the base branch has moved", nil
	}
	return t.whyConflicting(ctx)
}

// restAfter is the wait after runs in a row that came to nothing. Meanwhile there may be new releases.
func restAfter(misses int, unlucky bool) time.Duration {
	const day, longest = 24 * time.Hour, 8 * 24 * time.Hour
	start := day
	if unlucky {
		start = time.Hour
	}
	return min(start<<min(misses-1, 10), longest)
}

func (t *tending) whyConflicting(ctx context.Context) (string, error) {
	fix := t.change.Fix
	if fix.Fits == t.Digest {
		return "", nil
	}
	offer, err := t.offerOf(ctx, t.change)
	if errors.Is(err, fs.ErrNotExist) {
		return "its run is no longer kept", nil
	} else if err != nil {
		return "", err
	}
	checkout, err := t.checkout(ctx, t.Digest)
	if err != nil {
		return "", err
	}
	if entries, err := checkout.Entries(ctx, t.Digest, offer.Files); err != nil || digest(entries) != fix.Touched {
		return "the base branch has changed the same files", err
	}
	fix.Fits = t.Digest
	return "", t.save(ctx, &t.change)
}
