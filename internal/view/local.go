package view

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/run"
)

// localIndex holds runs as a fleet's database would, so that one set of queries serves both.
// A directory that was fixed or hunted is a repository.
type localIndex struct {
	mu       sync.Mutex
	db       *store.Store
	digests  map[version]*digest
	indexed  []*digest
	isFilled bool
}

// version changes whenever anything has happened in a run.
type version struct {
	run.Manifest
	eventBytes int64
}

// digest is what the index needs of a run, which is read once for each version.
type digest struct {
	run.Manifest
	cost float64
	// before and after are a fix's findings. They differ if its patch was applied.
	before, after []finding.Finding
	look          *store.Look
	catch         *store.Catch
	// offer says what a person can do with the run.
	offer string
}

func digestOf(dir *run.Dir) *digest {
	d := &digest{Manifest: dir.Manifest, cost: cmp.Or(agent.SummaryOf(dir), &agent.Summary{}).Cost}
	if result, finished := fix.Result(dir); finished && d.Kind == fix.Kind {
		d.after = slices.Clone(result.NotSelected)
		for _, f := range result.Unfixed {
			d.after = append(d.after, f.Finding)
		}
		d.before, d.look = slices.Concat(d.after, result.Fixed), &store.Look{Digest: result.Revision.Commit, Scanned: d.Created, NotChecked: store.GapsOf(result.NotChecked)}
		if d.after = append(d.after, result.Introduced...); !result.Applied {
			d.after = d.before
		}
		if result.Patch != "" && !result.Applied {
			d.offer = result.Title()
		}
	} else if result, err := loghunt.Result(dir); err == nil && len(result.Incidents) > 0 {
		d.offer = result.Headline()
	} else if result, err := hunt.Result(dir); err == nil && (d.State == run.Finished || len(result.Bugs) > 0) {
		d.catch = &store.Catch{Commit: result.Revision.Commit, Run: d.ID, Bugs: []store.Bug{}}
		for _, bug := range result.Bugs {
			d.catch.Bugs, d.offer = append(d.catch.Bugs, store.Bug{ID: bug.ID, Title: bug.Title(), Severity: bug.Severity}), result.Headline()
		}
	}
	return d
}

// of takes the runs newest first.
func (x *localIndex) of(ctx context.Context, runs []*run.Dir) (_ *store.Store, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db == nil {
		if x.db, err = store.Scratch(ctx); err != nil {
			return nil, err
		}
	}
	digests, ordered := map[version]*digest{}, []*digest{}
	for _, dir := range slices.Backward(runs) {
		m := version{Manifest: dir.Manifest}
		if info, err := os.Stat(dir.File(run.EventsFile)); err == nil {
			m.eventBytes = info.Size()
		}
		if digests[m] == nil {
			if digests[m] = x.digests[m]; digests[m] == nil {
				digests[m] = digestOf(dir)
			}
			ordered = append(ordered, digests[m])
		}
	}
	if x.digests = digests; x.isFilled && slices.Equal(ordered, x.indexed) {
		return x.db, nil
	}
	err = x.db.Refill(ctx, func(tx *store.Store) (err error) {
		for i := 0; i < len(ordered) && err == nil; i++ {
			err = ordered[i].saveIn(ctx, tx)
		}
		return err
	})
	x.indexed, x.isFilled = ordered, err == nil
	return x.db, err
}

func (d *digest) saveIn(ctx context.Context, tx *store.Store) error {
	ref := store.Ref{Kind: store.Repository, Name: d.Target}
	err := tx.Settle(ctx, d.ID, d.Created, d.cost)
	if d.look != nil {
		err = errors.Join(err, tx.Add(ctx, ref, store.Named), tx.SaveLook(ctx, store.Subject{Ref: ref, Repository: d.Target, Look: *d.look}),
			tx.SaveFindings(ctx, ref, d.before, d.Created), tx.SaveFindings(ctx, ref, d.after, d.Updated))
	}
	if d.catch != nil {
		err = errors.Join(err, tx.Add(ctx, ref, store.Named), tx.SaveHunt(ctx, d.Target, *d.catch, d.Updated))
	}
	return err
}

// latest returns the last run of each kind on each target, newest first.
func (x *localIndex) latest() (latest []*digest) {
	x.mu.Lock()
	defer x.mu.Unlock()
	seen := map[[2]string]bool{}
	for _, d := range slices.Backward(x.indexed) {
		if key := [2]string{d.Kind, d.Target}; !seen[key] {
			seen[key], latest = true, append(latest, d)
		}
	}
	return latest
}

func (x *localIndex) close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db != nil {
		x.db.Close()
	}
}

func headline(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}
