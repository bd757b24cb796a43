package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/reach"
	"github.com/caulk-project/caulk/internal/tree"
)

// survey brings a repository's findings up to date. An unchanged one costs a single request.
func (t *tending) survey(ctx context.Context) (err error) {
	was, head := t.Look, ""
	isKnown := t.Version != "" && t.Skipped == "" && time.Since(t.Asked) < 24*time.Hour
	if isKnown {
		head, err = t.place.Read.Head(ctx, t.place.Path, t.Version)
	}
	if !isKnown || errors.Is(err, forge.ErrNotFound) {
		head, err = t.askAbout(ctx)
	}
	if err == nil && t.Skipped == "" && (head != t.Digest || t.Stale) {
		t.Digest = head
		return t.scan(ctx)
	}
	if err == nil && digest(was) != digest(t.Look) {
		err = t.Store.SaveLook(ctx, t.Subject)
	}
	return err
}

// askAbout finds the default branch, and returns its head.
func (t *tending) askAbout(ctx context.Context) (string, error) {
	about, err := t.place.Read.Repository(ctx, t.place.Path)
	if err != nil {
		return "", err
	}
	switch t.Version, t.Asked, t.Skipped = about.DefaultBranch, time.Now().UTC(), ""; {
	case about.Archived:
		t.Skipped = "it is archived"
	case about.Empty:
		t.Skipped = "it is empty"
	default:
		return t.place.Read.Head(ctx, t.place.Path, t.Version)
	}
	return "", nil
}

func (t *tending) scan(ctx context.Context) error {
	scanner, files, err := t.openCheckout(ctx, t.Digest)
	if err != nil {
		return err
	}
	result, err := scanner.Scan(ctx, files)
	if err != nil {
		return err
	}
	contents := store.Contents{Packages: result.Packages}
	for _, ignored := range result.Ignored {
		if ignored.Expires != "" && (contents.Expires == "" || string(ignored.Expires) < contents.Expires) {
			contents.Expires = string(ignored.Expires)
		}
	}
	if err := t.keepScan(ctx, t.judged, t.Ref, contents, result.Findings); err != nil {
		return err
	}
	t.Scanned, t.NotChecked = time.Now().UTC(), store.GapsOf(result.NotChecked)
	return t.Store.Atomically(ctx, func(tx *store.Store) (err error) {
		if t.Settings.Reachability && reach.Applies(result.Findings) {
			_, err = t.enqueue(ctx, tx, placed(traceJob{t.Name, t.Digest, t.Scanned}, tracesQueue, first))
		}
		if err == nil && t.Stale {
			err = tx.SetStale(ctx, t.Ref, false)
		}
		return cmp.Or(err, tx.SaveLook(ctx, t.Subject))
	})
}

// checkout clones a commit, at most once in a look.
func (t *tending) checkout(ctx context.Context, commit string) (git.History, error) {
	if known, found := t.checkouts[commit]; found {
		return known, nil
	}
	dir, remove, err := t.scratch()
	if err != nil {
		return "", err
	}
	t.removals = append(t.removals, remove)
	checkout, err := t.clone(ctx, t.place, commit, dir)
	if err == nil {
		t.checkouts[commit] = checkout
	}
	return checkout, err
}

func (t *tending) openCheckout(ctx context.Context, commit string) (scan.Scanner, tree.Tree, error) {
	checkout, err := t.checkout(ctx, commit)
	if err != nil {
		return scan.Scanner{}, tree.Tree{}, err
	}
	return t.Machine.Open(ctx, string(checkout), t.judged.library)
}

// trace says which of a repository's findings its code calls. If that fails, they stay unknown.
func (c *Controller) trace(ctx context.Context, job *river.Job[traceJob]) error {
	ref := store.Ref{Kind: store.Repository, Name: job.Args.Repository}
	isCurrent := func(s *store.Store) bool {
		subject, err := s.Subject(ctx, ref)
		return err == nil && subject.Scanned.Equal(job.Args.Scanned)
	}
	if !isCurrent(c.Store) || job.Attempt > mostAttempts {
		return ctx.Err()
	}
	result, err := c.traceCommit(ctx, ref.Name, job.Args.Commit)
	if err != nil && !isInterrupted(ctx, err) {
		c.Log.Warn("calls not traced", "subject", ref.Name, "error", explain(err))
		return nil
	} else if err != nil {
		return err
	}
	return c.Store.Atomically(ctx, func(tx *store.Store) error {
		if !isCurrent(tx) {
			return nil
		}
		_, err := tx.Wake(ctx, ref, time.Now())
		return cmp.Or(err, tx.SaveFindings(ctx, ref, result.Findings, time.Now()))
	})
}

func (c *Controller) traceCommit(ctx context.Context, repository, commit string) (scan.Result, error) {
	t, err := c.beginTending(ctx, store.Subject{Ref: store.Ref{Kind: store.Repository, Name: repository}})
	if err != nil {
		return scan.Result{}, err
	}
	defer t.end()
	checkout, err := t.checkout(ctx, commit)
	if err != nil {
		return scan.Result{}, err
	}
	return c.Machine.Trace(ctx, string(checkout), t.judged.library)
}
