package image

import (
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
)

// checkedReader fails at the end of content that is not what a descriptor says.
type checkedReader struct {
	io.ReadCloser
	want v1.Descriptor
	hash hash.Hash
	size int64
	// damaged returns the error to fail with.
	damaged func() error
}

func checked(content io.ReadCloser, want v1.Descriptor, damaged func() error) (io.ReadCloser, error) {
	hasher, err := v1.Hasher(want.Digest.Algorithm)
	if err != nil {
		_ = content.Close()
		return nil, fault.Input("%w", err)
	}
	return &checkedReader{ReadCloser: content, want: want, hash: hasher, damaged: damaged}, nil
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.hash.Write(p[:n])
	r.size += int64(n)
	if r.size > r.want.Size || err == io.EOF && hex.EncodeToString(r.hash.Sum(nil)) != r.want.Digest.Hex {
		return n, r.damaged()
	}
	return n, err
}

// maxKept bounds the blobs on disk, but for the newest.
const maxKept = 20 << 30

// keptIn returns a store that asks s only for what dir lacks.
func (s store) keptIn(dir string) store {
	return func(d v1.Descriptor) (io.ReadCloser, error) {
		path := filepath.Join(dir, d.Digest.Algorithm+"-"+d.Digest.Hex)
		if info, err := os.Stat(path); err != nil || info.Size() != d.Size {
			if err := s.save(d, path); err != nil {
				return nil, err
			}
		}
		disk.Touch(path)
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		return checked(file, d, func() error {
			_ = os.Remove(path)
			return fmt.Errorf("the kept copy of %s failed its checksum, and was removed; try again", d.Digest)
		})
	}
}

func (s store) save(d v1.Descriptor, path string) error {
	if err := disk.MkdirUnversioned(filepath.Dir(path)); err != nil {
		return err
	}
	disk.SweepPartials(filepath.Dir(path))
	disk.Trim(filepath.Dir(path), maxKept) // not by d.Size, which a registry could make up
	content, err := s(d)
	if err != nil {
		return err
	}
	defer content.Close()
	return disk.Stream(path, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}
