package run

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
)

// Store is the directory of runs. A run that was placed elsewhere has a
// symlink in it.
type Store struct{ Dir string }

// Create starts and claims a run, at path if that is not empty. The request is
// saved first, so that any run that can be opened can be resumed.
func (s Store) Create(ctx context.Context, path string, manifest Manifest, request any) (*Dir, error) {
	manifest.Format, manifest.Created = Format, time.Now().UTC()
	manifest.ID = manifest.Created.Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	if path == "" {
		path = filepath.Join(s.Dir, manifest.ID)
	}
	if err := checkUnused(path); err != nil {
		return nil, err
	}
	if err := disk.MkdirUnversioned(path); err != nil {
		return nil, err
	}
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: resolved, Manifest: manifest}
	if err := s.Claim(ctx, d); err != nil {
		return nil, err
	}
	if err = d.Save(RequestFile, request); err == nil {
		err = d.SetState(Running, "")
	}
	if err != nil {
		d.Release()
		return nil, err
	}
	return d, nil
}

// checkUnused refuses a place for a run that holds anything.
func checkUnused(path string) error {
	entries, err := os.ReadDir(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fault.Input("%w; name a new or empty directory with --out", err)
	case slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == manifestFile }):
		return fault.Input("%s holds a run already; continue it with `caulk resume`, or name another directory with --out", path)
	case len(entries) > 0:
		return fault.Input("%s is not empty; name a new or empty directory with --out", path)
	}
	return nil
}

// Claim makes this process the only one working on d, until d.Release.
func (s Store) Claim(ctx context.Context, d *Dir) error {
	if err := d.claim(ctx); err != nil {
		return err
	}
	if !s.Owns(d) && os.MkdirAll(s.Dir, 0o700) == nil {
		_ = os.Symlink(d.Path, s.link(d)) // an unlisted run still works by its path
	}
	return nil
}

func (s Store) link(d *Dir) string { return filepath.Join(s.Dir, "elsewhere-"+d.Key()) }

// Owns reports whether d lies in the store, rather than where a user put it.
func (s Store) Owns(d *Dir) bool {
	dir, err := filepath.EvalSymlinks(s.Dir)
	return err == nil && filepath.Dir(d.Path) == dir
}

// List returns the runs that can be opened, newest first.
func (s Store) List() []*Dir {
	entries, _ := os.ReadDir(s.Dir)
	var runs []*Dir
	for _, entry := range entries {
		if d, err := Open(filepath.Join(s.Dir, entry.Name())); err == nil {
			runs = append(runs, d)
		}
	}
	slices.SortFunc(runs, func(a, b *Dir) int { return b.Manifest.Created.Compare(a.Manifest.Created) })
	return runs
}

// Find opens a run by its path or ID, or the newest one for "last".
func (s Store) Find(name string) (*Dir, error) {
	d, err := Open(name)
	if err == nil || strings.ContainsRune(name, filepath.Separator) {
		return d, err
	}
	for _, d := range s.List() {
		if name == "last" || name == d.Manifest.ID {
			return d, nil
		}
	}
	return nil, err
}

// Remove deletes a run that no process works on.
func (s Store) Remove(ctx context.Context, d *Dir) error {
	if err := d.claim(ctx); err != nil {
		return err
	}
	defer d.Release()
	return disk.RemoveAll(d.Path)
}

// ForgetMissing drops the links to runs that the user has deleted.
func (s Store) ForgetMissing() {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(s.Dir, entry.Name())); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(filepath.Join(s.Dir, entry.Name()))
		}
	}
}
