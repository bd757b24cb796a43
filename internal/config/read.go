package config

import (
	"bytes"
	"io"
	"os"

	"github.com/caulk-project/caulk/internal/fault"
)

// ReadFile reads a file that the user named, refusing one above limit bytes.
func ReadFile(name string, limit Size) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, fault.Input("%w; check the path", err)
	}
	defer f.Close()
	return ReadAll(f, name, limit)
}

// ReadAll is ReadFile for a stream. It holds no more than limit to refuse one, and nothing to refuse a file.
func ReadAll(r io.Reader, name string, limit Size) ([]byte, error) {
	if f, isFile := r.(*os.File); isFile {
		if info, err := f.Stat(); err == nil && info.Size() > int64(limit) {
			return nil, tooLarge(name, limit)
		}
	}
	var chunks [][]byte
	for size := int64(0); size <= int64(limit); {
		chunk, err := io.ReadAll(io.LimitReader(r, 4<<20))
		if err != nil {
			return nil, fault.Input("reading %s: %w", name, err)
		} else if len(chunk) == 0 {
			return bytes.Join(chunks, nil), nil
		}
		chunks, size = append(chunks, chunk), size+int64(len(chunk))
	}
	return nil, tooLarge(name, limit)
}

func tooLarge(name string, limit Size) error {
	return fault.Input("%s is larger than the limit of %s; check that it is the right file", name, limit)
}
