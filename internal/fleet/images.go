package fleet

import (
	"context"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/scan"
)

// examineImage scans the latest image of a registry's repository, unless it has done so before, and finds its source.
func (c *Controller) examineImage(ctx context.Context, subject store.Subject) error {
	settings, isTaken := c.registryOf(subject.Name)
	if !isTaken {
		return c.Store.Forget(ctx, subject.Ref)
	}
	was, registries := digest(subject), c.registries.Naming(subject.Name)
	before := subject
	tag, err := latestTag(ctx, registries, settings, &subject)
	var now string
	if err == nil {
		now, err = registries.Digest(ctx, subject.Name+":"+tag)
	}
	if err == nil && (now != subject.Digest || tag != subject.Version) {
		subject.Version, subject.Digest = tag, now
		err = c.scanImage(ctx, registries, settings.Platform, &subject)
	}
	if err != nil {
		return err
	}
	if subject.Repository, subject.Mapping = c.sourceOf(subject); digest(subject) == was {
		return nil
	}
	return c.Store.Atomically(ctx, func(tx *store.Store) error {
		err := tx.SaveLook(ctx, subject)
		if err == nil && subject.Repository != "" {
			err = tx.Add(ctx, store.Ref{Kind: store.Repository, Name: subject.Repository}, store.Mapped)
		}
		for _, name := range []string{before.Repository, subject.Repository} {
			if err == nil {
				_, err = tx.Wake(ctx, store.Ref{Kind: store.Repository, Name: name}, time.Now())
			}
		}
		return err
	})
}

func (c *Controller) scanImage(ctx context.Context, registries image.Registries, platform string, subject *store.Subject) error {
	k, done, err := c.borrowKnowledge(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err := c.announce(ctx, "pull", subject.Name, "Docker's login for "+subject.Origin, subject.Version+"@"+subject.Digest); err != nil {
		return err
	}
	img, err := registries.Open(ctx, subject.Name+"@"+subject.Digest, platform)
	if err != nil {
		return err
	}
	defer img.Close()
	own, err := img.Digest()
	if err != nil {
		return err
	}
	contents := store.Contents{Image: subject.Name + ":" + subject.Version, Digests: []string{own.String(), img.IndexDigest}}
	result, err := c.imageScanner(k, subject.Name, contents).ScanImage(ctx, img)
	if err != nil {
		return err
	}
	contents.Packages = result.Packages
	subject.Scanned, subject.NotChecked, subject.Clues = time.Now().UTC(), store.GapsOf(result.NotChecked), cluesOf(registries.Provenance(ctx, img), img, result.Packages)
	return c.keepScan(ctx, k, subject.Ref, contents, result.Findings)
}

func (c *Controller) imageScanner(k *knowledge, name string, contents store.Contents) scan.Scanner {
	options := scan.Options{Scope: ".", Settings: c.Operator.Apply(name, config.Repository{}), VEX: k.vex, Now: time.Now().UTC()}
	return scan.Scanner{Options: options, Library: k.library, LayerCache: c.Machine.LayerCache()}.ForImage(contents.Image, contents.Digests...)
}
