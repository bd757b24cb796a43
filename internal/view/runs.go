package view

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/run"
)

const (
	changePrefix = "change-"
	// keptViewed is how long a run that was fetched to be shown stays unused.
	keptViewed = time.Hour
)

// Brief is a run in a list.
type Brief struct {
	// Name asks for it again: its ID, or for a fleet's run "change-N" or its key.
	Name string `json:"name"`
	run.Manifest
}

func (s *Source) dirs() []*run.Dir {
	if s.Fleet == nil {
		return s.Store.List()
	}
	dirs := append(fleet.RunsAtWork(s.Work), s.Store.List()...)
	slices.SortStableFunc(dirs, func(a, b *run.Dir) int { return b.Manifest.Created.Compare(a.Manifest.Created) })
	seen := map[string]bool{}
	return slices.DeleteFunc(dirs, func(d *run.Dir) bool {
		defer func() { seen[d.Path] = true }()
		return seen[d.Path]
	})
}

func (s *Source) briefs() []Brief {
	briefs := []Brief{}
	for _, dir := range s.dirs() {
		briefs = append(briefs, Brief{dir.Manifest.ID, dir.Manifest})
	}
	return briefs
}

// RunQuery chooses runs.
type RunQuery struct {
	Text string `json:"q,omitempty" jsonschema:"part of the target, the ID or the outcome"`
	Kind string `json:"kind,omitempty" jsonschema:"such as fix or hunt"`
	Paging
}

// Runs lists those on this machine, newest first.
func (s *Source) Runs(q RunQuery) (Page[Brief], error) {
	return pageOf(q.Paging, slices.DeleteFunc(s.briefs(), func(b Brief) bool {
		return q.Kind != "" && !strings.EqualFold(b.Kind, q.Kind) || !strings.Contains(strings.ToLower(b.ID+" "+b.Target+" "+b.Outcome), strings.ToLower(strings.TrimSpace(q.Text)))
	}))
}

// Record is a run that is open to be read. The zero Record has no file.
type Record struct {
	Name string
	dir  *run.Dir
	// fetch is what `caulk fleet fetch` takes, for a fleet's run.
	fetch, target string
	isTheFleets   bool
}

// RecordOf is for a run that a person has named by its path.
func RecordOf(dir *run.Dir) Record { return Record{Name: dir.Manifest.ID, dir: dir} }

// isAtWork also holds while `caulk verify` works on a run that has ended.
func (r Record) isAtWork() bool { return r.dir.IsClaimed() }

// Open finds a run by its name, or the newest for "last". A name is never a path.
func (s *Source) Open(ctx context.Context, name string) (Record, error) {
	if number, isChange := strings.CutPrefix(name, changePrefix); isChange {
		id, _ := strconv.ParseInt(number, 10, 64)
		change, err := s.change(ctx, id)
		if err != nil {
			return Record{}, err
		}
		r := Record{Name: name, fetch: number, target: change.Repository}
		if at := fleet.RunAtWork(s.Work, change); at != "" {
			if r.dir, err = run.Open(at); err == nil {
				return r, nil
			}
		}
		r.dir, err = s.shelved(ctx, change.Run)
		return r, err
	}
	if isKey(name) && s.Fleet != nil {
		hunts, huntsErr := s.Fleet.Store.Hunts(ctx)
		dir, err := s.shelved(ctx, name)
		r := Record{Name: name, dir: dir, fetch: name}
		for _, h := range hunts {
			if h.Run == name {
				r.target = h.Target
			}
		}
		return r, cmp.Or(err, huntsErr)
	}
	for _, dir := range s.dirs() {
		if name == "last" || name == dir.Manifest.ID {
			r := RecordOf(dir)
			r.isTheFleets = slices.ContainsFunc(fleet.RunsAtWork(s.Work), func(own *run.Dir) bool { return own.Path == dir.Path })
			return r, nil
		}
	}
	return Record{}, Missing("there is no run %.80q here; a fleet's run that has ended is with its change or its hunt", name)
}

func isKey(name string) bool {
	raw, err := hex.DecodeString(name)
	return err == nil && len(raw) == 32
}

// shelved fetches a fleet's run without its source and advisories, unless that was done before.
func (s *Source) shelved(ctx context.Context, key string) (*run.Dir, error) {
	gone := Missing("no such run is kept: there has been none yet, another machine is still at it, or it is older than fleet.keep")
	if !isKey(key) {
		return nil, gone
	}
	path := filepath.Join(s.Cache, key)
	if _, err := os.Stat(path); err != nil {
		s.sweep()
		err := s.Fleet.Shelf.RestoreFolder(ctx, key, path, run.SourceFile, "advisories", "corpus")
		if errors.Is(err, fs.ErrNotExist) {
			return nil, gone
		} else if err != nil && !errors.Is(err, fs.ErrExist) { // another request may have been quicker
			return nil, err
		}
	}
	disk.Touch(path)
	return run.Open(path)
}

func (s *Source) sweep() {
	entries, _ := os.ReadDir(s.Cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptViewed {
			_ = disk.RemoveAll(filepath.Join(s.Cache, entry.Name()))
		}
	}
}

// Stop ends a run of this machine's own. The fleet's end with the fleet.
func (r Record) Stop(ctx context.Context) error {
	if r.fetch != "" || r.isTheFleets || !r.isAtWork() {
		return Missing("no run of that name is at work here, other than for the fleet")
	}
	return r.dir.Stop(ctx)
}

// StopAll halts the fleet, if there is one, and ends this machine's runs, whose paths it returns. An empty person is this process's user.
func (s *Source) StopAll(ctx context.Context, person string) ([]string, error) {
	var stopping errgroup.Group
	if s.Fleet != nil {
		stopping.Go(func() error { return s.Fleet.As(person).Halt(ctx) })
	}
	stopped := []string{}
	for _, dir := range s.Store.List() {
		if dir.IsClaimed() {
			stopped = append(stopped, dir.Path)
			stopping.Go(func() error { return dir.Stop(ctx) })
		}
	}
	return stopped, stopping.Wait()
}
