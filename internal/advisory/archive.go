package advisory

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	archiveName     = "all.zip"
	maxRecordBytes  = 32 << 20
	maxRecords      = 2_000_000
	maxArchiveBytes = 8 << 30
	maxTotalBytes   = 64 << 30
)

// recordFile is one JSON file of an archive or a folder.
type recordFile struct {
	name     string
	modified time.Time
	size     int64
	open     func() (io.ReadCloser, error)
}

func (f recordFile) read() ([]byte, error) {
	if f.size < 0 || f.size > maxRecordBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for a record", f.name, maxRecordBytes>>20)
	}
	r, err := f.open()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxRecordBytes))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	return data, nil
}

// isRecordName passes over the "._" twins that macOS adds.
func isRecordName(name string) bool {
	return strings.EqualFold(filepath.Ext(name), ".json") && !strings.HasPrefix(filepath.Base(name), ".")
}

func recordsInArchive(archive *os.File) ([]recordFile, error) {
	info, err := archive.Stat()
	if err != nil {
		return nil, err
	}
	reader, err := zip.NewReader(archive, info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
		return nil, fmt.Errorf("it is not a whole zip archive: %w", err)
	}
	var files []recordFile
	var total uint64
	for _, f := range reader.File {
		if !isRecordName(f.Name) {
			continue
		}
		size := min(f.UncompressedSize64, maxRecordBytes+1)
		if total += size; len(files) == maxRecords || total > maxTotalBytes {
			return nil, fmt.Errorf("it holds more than the limit of %d records and %d GiB", maxRecords, maxTotalBytes>>30)
		}
		files = append(files, recordFile{f.Name, f.Modified, int64(size), f.Open}) //nolint:gosec // bounded above
	}
	return files, nil
}

// recordsInFolder returns the loose records below dir, and the archives there.
func recordsInFolder(dir string) (files []recordFile, archives []string, err error) {
	err = filepath.WalkDir(dir+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case strings.EqualFold(entry.Name(), archiveName):
			archives = append(archives, name)
		case len(files) == maxRecords:
			return fmt.Errorf("%s holds more than the limit of %d records", dir, maxRecords)
		case isRecordName(name):
			if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
				files = append(files, looseRecord(name, info))
			}
		}
		return nil
	})
	return files, archives, err
}

func looseRecord(name string, info fs.FileInfo) recordFile {
	return recordFile{name, info.ModTime(), info.Size(), func() (io.ReadCloser, error) { return os.Open(name) }}
}

// pack writes records in the form of OSV's bulk export.
func pack(ctx context.Context, w io.Writer, files []recordFile) error {
	archive := zip.NewWriter(w)
	taken := map[string]bool{}
	for i, f := range files {
		data, err := f.read()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		name := filepath.Base(f.name)
		if taken[name] {
			name = fmt.Sprintf("%d-%s", i, name)
		}
		taken[name] = true
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Modified: f.modified, Method: zip.Deflate})
		if err != nil {
			return err
		}
		if _, err := entry.Write(data); err != nil {
			return err
		}
	}
	return archive.Close()
}
