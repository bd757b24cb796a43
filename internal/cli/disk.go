package cli

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
)

// adviceOnDisk gives the next step for a disk that is full or cannot be written to.
func (a *app) adviceOnDisk(err error) string {
	isOwn := false
	if failed, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		isOwn = slices.ContainsFunc([]string{a.dirs.Data, a.dirs.State, a.dirs.Cache}, func(dir string) bool {
			return dir != "" && (strings.HasPrefix(failed.Path, dir) || strings.HasPrefix(dir, failed.Path+"/"))
		})
	}
	// SQLite and a sandbox's guest have only words for it.
	switch said := err.Error(); {
	case errors.Is(err, syscall.EDQUOT), strings.Contains(said, syscall.ENOSPC.Error()), strings.Contains(said, "disk is full"):
		return "\nfree some space, as `caulk gc --caches` does, or set CAULK_HOME to a directory on a larger disk"
	case isOwn && (errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission)):
		return "\ncaulk keeps its state there; set CAULK_HOME to a directory that you can write to"
	}
	return ""
}
