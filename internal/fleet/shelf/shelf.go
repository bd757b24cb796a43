// Package shelf keeps the files that workers share, in a directory or an S3-compatible
// store. Each is named by its content, so writing one twice does no harm.
package shelf

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/disk"
)

// Backend stores files by key. A missing one is fs.ErrNotExist.
type Backend interface {
	Put(ctx context.Context, key string, content io.ReadSeeker, size int64) error
	Get(ctx context.Context, key string) (io.ReadCloser, error)
	Has(ctx context.Context, key string) (bool, error)
	Remove(ctx context.Context, key string) error
}

// Shelf is a backend, with a record of what is in use.
type Shelf struct {
	Backend
	// Use is told of each key before it is written or read.
	Use func(ctx context.Context, key string) error
}

// Keep stores content, and returns its key.
func (s Shelf) Keep(ctx context.Context, content io.ReadSeeker) (string, error) {
	sum := sha256.New()
	size, err := io.Copy(sum, content)
	if err != nil {
		return "", err
	}
	key := hex.EncodeToString(sum.Sum(nil))
	if err := s.Use(ctx, key); err != nil {
		return "", err
	}
	if has, err := s.Has(ctx, key); err != nil || has {
		return key, err
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	return key, s.Put(ctx, key, content, size)
}

// Copy writes what a key names, and fails at the end if that is not what was stored.
func (s Shelf) Copy(ctx context.Context, to io.Writer, key string) error {
	if raw, err := hex.DecodeString(key); err != nil || len(raw) != sha256.Size {
		return fmt.Errorf("%.80q names no artifact: %w", key, fs.ErrNotExist)
	}
	if err := s.Use(ctx, key); err != nil {
		return err
	}
	content, err := s.Get(ctx, key)
	if err != nil {
		return err
	}
	defer content.Close()
	sum := sha256.New()
	if _, err = io.Copy(io.MultiWriter(to, sum), content); err == nil && hex.EncodeToString(sum.Sum(nil)) != key {
		_ = s.Remove(ctx, key) // or the same content could never be stored again
		return fmt.Errorf("the artifact %s is damaged: %w", key, fs.ErrNotExist)
	}
	return err
}

// Read is Copy into memory.
func (s Shelf) Read(ctx context.Context, key string) ([]byte, error) {
	var data bytes.Buffer
	err := s.Copy(ctx, &data, key)
	return data.Bytes(), err
}

// Dir is a Backend on this machine's disk.
type Dir string

func (d Dir) path(key string) string { return filepath.Join(string(d), key[:2], key) }

// Put implements Backend.
func (d Dir) Put(_ context.Context, key string, content io.ReadSeeker, _ int64) error {
	disk.SweepPartials(filepath.Dir(d.path(key)))
	return disk.Stream(d.path(key), func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// Get implements Backend.
func (d Dir) Get(_ context.Context, key string) (io.ReadCloser, error) { return os.Open(d.path(key)) }

// Has implements Backend.
func (d Dir) Has(_ context.Context, key string) (bool, error) {
	_, err := os.Stat(d.path(key))
	return err == nil, nil
}

// Remove implements Backend.
func (d Dir) Remove(_ context.Context, key string) error { return os.RemoveAll(d.path(key)) }
