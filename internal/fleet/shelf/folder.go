package shelf

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	folderFormat = 1
	// A file above ownKeyBytes is stored by itself. So runs share their advisories, and a repaired run its source.
	ownKeyBytes = 256 << 10
)

// folder is the index of a stored directory.
type folder struct {
	Format int `json:"format"`
	// Small is the key of a zip archive, and Large has keys by path.
	Small string            `json:"small"`
	Large map[string]string `json:"large"`
}

// KeepFolder stores a directory's regular files, and returns their key.
func (s Shelf) KeepFolder(ctx context.Context, dir string) (string, error) {
	packed, err := disk.Partial(filepath.Dir(dir))
	if err != nil {
		return "", err
	}
	defer disk.Discard(packed)
	index, archive := folder{Format: folderFormat, Large: map[string]string{}}, zip.NewWriter(packed)
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > ownKeyBytes {
			index.Large[name], err = s.Keep(ctx, file)
			return err
		}
		w, err := archive.Create(name)
		if err == nil {
			_, err = io.Copy(w, file)
		}
		return err
	})
	if err = errors.Join(err, archive.Close()); err == nil {
		_, err = packed.Seek(0, io.SeekStart)
	}
	if err == nil {
		index.Small, err = s.Keep(ctx, packed)
	}
	if err != nil {
		return "", err
	}
	encoded, _ := json.Marshal(index) // it holds only strings
	return s.Keep(ctx, bytes.NewReader(encoded))
}

// RestoreFolder makes dir, which must not exist, whole or not at all. It leaves out the large files that lie within a path of without.
func (s Shelf) RestoreFolder(ctx context.Context, key, dir string, without ...string) error {
	var index folder
	encoded, err := s.Read(ctx, key)
	if err != nil {
		return err
	}
	if json.Unmarshal(encoded, &index) != nil || index.Format != folderFormat {
		return fmt.Errorf("the artifact %s is not a folder of format %d; upgrade caulk", key, folderFormat)
	}
	packed, err := s.Read(ctx, index.Small)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), disk.PartialPattern)
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	err = os.CopyFS(partial, archive)
	for name, key := range index.Large {
		if err == nil && filepath.IsLocal(name) && !slices.ContainsFunc(without, func(left string) bool { return tree.Within(name, left) }) {
			err = disk.Stream(filepath.Join(partial, name), func(w io.Writer) error { return s.Copy(ctx, w, key) })
		}
	}
	if err != nil {
		return err
	}
	return os.Rename(partial, dir)
}
