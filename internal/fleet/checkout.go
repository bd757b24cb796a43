package fleet

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/tree"
)

const mostSubmodules = 50

// scratch returns a new directory for one job.
func (c *Controller) scratch() (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp(c.Work, "look-")
	return dir, func() { _ = disk.RemoveAll(dir) }, err
}

// clone checks a commit out below parent, with the credential that may only read.
func (c *Controller) clone(ctx context.Context, place connect.Place, commit, parent string) (git.History, error) {
	checkout, err := c.cloneAt(ctx, place, commit, filepath.Join(parent, path.Base(place.Path)))
	if err != nil || !c.Settings.Submodules {
		return checkout, err
	}
	submodules := checkout.Submodules(ctx)
	for _, s := range submodules[:min(len(submodules), mostSubmodules)] {
		if strings.HasPrefix(s.URL, "../") {
			s.URL = path.Join(place.String(), s.URL)
		}
		// The repository chooses the address, so it gets only what the fleet may read anyway.
		if inner, err := c.Forges.Find(s.URL); err == nil && c.Settings.Takes(inner.String()) && tree.CheckPath(s.Path) == nil {
			if _, err := c.cloneAt(ctx, inner, s.Commit, filepath.Join(string(checkout), s.Path)); err != nil {
				return checkout, fmt.Errorf("the submodule %s: %w", s.Path, err)
			}
		}
	}
	return checkout, nil
}

func (c *Controller) cloneAt(ctx context.Context, place connect.Place, commit, dir string) (git.History, error) {
	if err := c.announce(ctx, "clone", place.String(), place.Read.Credential, commit); err != nil {
		return "", err
	}
	remote, err := place.Remote(ctx, place.Read)
	if err != nil {
		return "", err
	}
	return remote.Clone(ctx, dir, commit)
}

// clearLeftovers removes what killed jobs have left on this machine. An unfinished run stays for its job to come back to.
func (c *Controller) clearLeftovers() {
	entries, _ := os.ReadDir(c.Work)
	for _, entry := range entries {
		age := 8 * 24 * time.Hour
		if strings.HasPrefix(entry.Name(), "look-") {
			age = 2 * time.Hour
		}
		if info, err := entry.Info(); err == nil && entry.IsDir() && time.Since(info.ModTime()) > age {
			_ = disk.RemoveAll(filepath.Join(c.Work, entry.Name()))
		}
	}
}
