package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fleet/store"
)

// look keeps a subject's trouble to itself, so that one bad repository holds up no other.
func (c *Controller) look(ctx context.Context, job *river.Job[lookJob]) error {
	subject, err := c.Store.Subject(ctx, job.Args.Ref)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	err = map[store.Kind]func(context.Context, store.Subject) error{
		store.Registry: c.listRegistry, store.Organisation: c.listOrganisation, store.Image: c.examineImage, store.Repository: c.tend,
	}[subject.Kind](ctx, subject)
	later, isPutOff := errors.AsType[putOff](err)
	switch {
	case err == nil && subject.Failures == 0:
		return nil
	case err == nil:
		return c.Store.SetTrouble(ctx, subject.Ref, "", 0)
	case isPutOff:
		return c.wake(ctx, subject.Ref, later.until)
	case errors.Is(err, store.ErrOvertaken):
		return c.wake(ctx, subject.Ref, time.Now())
	case isInterrupted(ctx, err):
		return err
	}
	c.Log.Warn("look failed", "subject", subject.Name, "error", explain(err))
	c.metrics.troubles.WithLabelValues(string(subject.Kind)).Inc()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute) // its time may be up
	defer cancel()
	return cmp.Or(c.Store.SetTrouble(ctx, subject.Ref, explain(err), subject.Failures+1), c.wake(ctx, subject.Ref, time.Now().Add(backoff(subject.Failures+1))))
}

func (c *Controller) wake(ctx context.Context, subject store.Ref, at time.Time) error {
	_, err := c.Store.Wake(ctx, subject, at)
	return err
}

func (c *Controller) listRegistry(ctx context.Context, registry store.Subject) error {
	var catalogue, names []string
	for _, r := range c.Settings.Registries {
		listed := r.Repositories
		if r.Host != registry.Name {
			continue
		} else if len(listed) == 0 && catalogue == nil {
			var err error
			if catalogue, err = c.registries.Naming(r.Host+"/any").Catalog(ctx, r.Host); err != nil {
				return err
			}
		}
		if len(listed) == 0 {
			listed = catalogue
		}
		for _, name := range listed {
			if r.Takes(name) {
				names = append(names, r.Host+"/"+name)
			}
		}
	}
	return c.Store.Enlist(ctx, store.Image, registry.Name, names)
}

// registryOf returns the first entry of the settings that takes an image.
func (c *Controller) registryOf(name string) (config.Registry, bool) {
	for _, r := range c.Settings.Registries {
		if path, found := strings.CutPrefix(name, r.Host+"/"); found && r.Takes(path) && (len(r.Repositories) == 0 || slices.Contains(r.Repositories, path)) {
			return r, true
		}
	}
	return config.Registry{}, false
}

func (c *Controller) listOrganisation(ctx context.Context, organisation store.Subject) error {
	place, err := c.Forges.Find(organisation.Name)
	if err != nil {
		return err
	}
	return c.respectLimit(ctx, place.Server, func() error {
		repositories, err := place.Read.Repositories(ctx, place.Path)
		if err != nil {
			return err
		}
		var names []string
		for _, r := range repositories {
			if name := place.Prefix() + strings.ToLower(r.Name); !r.Archived && !r.Fork && !r.Empty && c.Settings.Takes(name) {
				names = append(names, name)
			}
		}
		return c.Store.Enlist(ctx, store.Repository, organisation.Name, names)
	})
}
