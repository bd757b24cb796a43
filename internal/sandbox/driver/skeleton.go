package driver

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/disk"
)

// skeleton is the read-only root directory that mounts are laid over.
// Containers with the same one share it: on a disk, making and removing it
// would take half as long as the runtime itself.
type skeleton struct {
	Dirs  []string
	Files map[string][]byte
	Links map[string]string
	Owner int
}

// EnsureSkeleton returns the directory, below store, that a root's mounts are laid over. Its name is a digest of what it holds.
func EnsureSkeleton(store string, root Root) (string, error) {
	s, err := skeletonOf(root)
	if err != nil {
		return "", err
	}
	return s.ensure(store)
}

func skeletonOf(root Root) (skeleton, error) {
	s := skeleton{Dirs: []string{"/proc", "/dev", "/sys"}, Files: maps.Clone(root.Files), Links: root.Links}
	s.Owner, _ = Owner()
	for _, m := range root.Mounts {
		switch info, err := os.Stat(m.Source); {
		case err != nil:
			return s, err
		case info.IsDir():
			s.Dirs = append(s.Dirs, m.Target)
		default:
			s.Files[m.Target] = nil
		}
	}
	return s, nil
}

func (s skeleton) ensure(store string) (string, error) {
	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode(s); err != nil {
		return "", err
	}
	dir := filepath.Join(store, fmt.Sprintf("%x", digest.Sum(nil)[:12]))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(store, 0o700); err != nil {
		return "", err
	}
	disk.SweepPartials(store)
	partial, err := os.MkdirTemp(store, disk.PartialPattern)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := s.write(partial); err != nil {
		return "", err
	}
	if err := os.Rename(partial, dir); err != nil && !errors.Is(err, fs.ErrExist) { // another process was quicker
		return "", err
	}
	return dir, nil
}

func (s skeleton) write(dir string) (err error) {
	for _, name := range s.Dirs {
		err = errors.Join(err, os.MkdirAll(dir+name, 0o700))
	}
	for name, data := range s.Files {
		err = errors.Join(err, disk.Write(dir+name, data))
	}
	for name, target := range s.Links {
		err = errors.Join(err, os.Symlink(target, dir+name))
	}
	return errors.Join(err, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error { return errors.Join(err, Own(name)) }))
}
