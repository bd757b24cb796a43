package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/scan"
)

// keepScan stores a subject's packages and findings.
func (c *Controller) keepScan(ctx context.Context, k *knowledge, subject store.Ref, contents store.Contents, findings []finding.Finding) (err error) {
	var families []string
	for _, p := range contents.Packages {
		families = append(families, advisory.EcosystemNamed(p.Ecosystem))
	}
	slices.Sort(families)
	inventory := store.Inventory{Ref: subject, Ecosystems: strings.Join(slices.Compact(families), ","), Contents: contents}
	if inventory.Stamp, err = k.stamp(ctx, inventory.Ecosystems); err != nil {
		return err
	}
	if inventory.Matched = digest(findings); subject.Kind == store.Repository {
		if _, inventory.Matched, err = c.match(ctx, k, inventory); err != nil {
			return err
		}
	}
	return c.Store.Atomically(ctx, func(tx *store.Store) error {
		if err := tx.SaveInventory(ctx, inventory); err != nil {
			return err
		}
		return tx.SaveFindings(ctx, subject, findings, time.Now())
	})
}

// match judges stored packages. An image's findings are then known; a repository's
// lack their places and its own settings, and only tell whether it needs a scan.
func (c *Controller) match(ctx context.Context, k *knowledge, i store.Inventory) (result scan.Result, matched string, err error) {
	if i.Kind == store.Image {
		result.Image = &scan.Image{Name: i.Image}
		err = c.imageScanner(k, i.Name, i.Contents).Match(ctx, i.Packages, &result)
		return result, digest(result.Findings), err
	}
	err = scan.Scanner{Library: k.library}.Match(ctx, i.Packages, &result)
	return result, digest(result.Findings, len(result.NotChecked), k.policy, i.Expires != "" && i.Expires < today()), err
}

// rematch holds stored packages against new advisories. It asks no registry and no forge.
func (c *Controller) rematch(ctx context.Context, _ *river.Job[rematchJob]) error {
	k, done, err := c.borrowKnowledge(ctx)
	if err != nil {
		return err
	}
	defer done()
	mixes, err := c.Store.Mixes(ctx)
	began, total, affected, failures := time.Now(), 0, 0, []error{err}
	for _, mix := range mixes {
		stamp, err := k.stamp(ctx, mix)
		var outdated []store.Ref
		if err == nil {
			outdated, err = c.Store.Outdated(ctx, mix, stamp)
		}
		for i := 0; i < len(outdated) && err == nil; i++ {
			var differs bool
			if differs, err = c.rematchOne(ctx, k, outdated[i], stamp); differs {
				affected++
			}
		}
		total, failures = total+len(outdated), append(failures, err)
	}
	if total > 0 {
		c.Log.Info("advisories matched", "subjects", total, "affected", affected, "seconds", time.Since(began).Seconds())
	}
	return errors.Join(failures...)
}

func (c *Controller) rematchOne(ctx context.Context, k *knowledge, ref store.Ref, stamp string) (differs bool, _ error) {
	inventory, err := c.Store.Inventory(ctx, ref)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	result, matched, err := c.match(ctx, k, inventory)
	if err != nil {
		return false, err
	}
	differs = matched != inventory.Matched
	return differs, c.Store.Atomically(ctx, func(tx *store.Store) error {
		if isCurrent, err := tx.Restamp(ctx, inventory, stamp, matched); err != nil || !isCurrent || !differs {
			return err
		}
		subject, err := tx.Subject(ctx, ref)
		if err == nil {
			_, err = tx.Wake(ctx, store.Ref{Kind: store.Repository, Name: subject.Repository}, time.Now())
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil
		case err != nil:
			return err
		case ref.Kind == store.Image:
			return tx.SaveFindings(ctx, ref, result.Findings, time.Now())
		}
		return tx.SetStale(ctx, ref, true)
	})
}
