package advisory

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
)

// stampOf survives renaming the archive, and changes with its content.
func stampOf(archive *os.File) (string, error) {
	info, err := archive.Stat()
	if err != nil {
		return "", err
	}
	// A zip ends in its directory, which holds the records' checksums.
	const tailBytes = 64 << 10
	digest, err := digestOf(io.NewSectionReader(archive, max(info.Size()-tailBytes, 0), tailBytes))
	return fmt.Sprintf("%d %d %s", info.Size(), info.ModTime().UnixNano(), digest), err
}

func digestOf(r io.Reader) (string, error) {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return "sha256:" + hex.EncodeToString(h.Sum(nil)), err
}

// indexBuilder gathers an index's entries.
type indexBuilder struct {
	snapshot   Snapshot
	records    map[string]Record
	newestFile time.Time
}

// buildIndex indexes archive, which is or will be at archivePath, into indexPath.
func buildIndex(ctx context.Context, archive *os.File, archivePath, indexPath, ecosystem string) error {
	b := indexBuilder{snapshot: Snapshot{Ecosystem: ecosystem}, records: map[string]Record{}}
	if err := b.read(ctx, archive); err != nil {
		return err
	}
	entries, err := b.entries()
	if err != nil {
		return err
	}
	header := indexHeader{Format: indexFormat, Archive: archivePath, Snapshot: b.snapshot}
	if header.Snapshot.AsOf.Year() <= 1 { // Go's own records carry no dates
		header.Snapshot.AsOf = b.newestFile
	}
	if header.Snapshot.Digest, err = digestOf(io.NewSectionReader(archive, 0, maxArchiveBytes)); err != nil {
		return err
	}
	if header.Stamp, err = stampOf(archive); err != nil {
		return err
	}
	if entries[headerKey], err = json.Marshal(header); err != nil {
		return err
	}
	if b.snapshot.Records == 0 {
		return errNoRecords{b.snapshot}
	}
	return writeIndex(indexPath, entries)
}

type errNoRecords struct{ snapshot Snapshot }

func (e errNoRecords) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("it holds no %s records; %s", e.snapshot.Ecosystem, e.snapshot.FirstProblem), "; ")
}
func (errNoRecords) Unwrap() error { return ErrNoData }

func (b *indexBuilder) read(ctx context.Context, archive *os.File) error {
	files, err := recordsInArchive(archive)
	if err != nil {
		return fault.Input("%w", err)
	}
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		data, err := f.read()
		if err != nil {
			return fault.Input("%w", err)
		}
		record, err := parseRecord(data)
		if err != nil {
			if b.snapshot.Unreadable++; b.snapshot.FirstProblem == "" {
				b.snapshot.FirstProblem = fmt.Sprintf("%s: %v", f.name, err)
			}
			continue
		}
		if f.modified.After(b.newestFile) {
			b.newestFile = f.modified.UTC()
		}
		if other, twice := b.records[record.ID]; !twice || !other.modifiedAt().After(record.modifiedAt()) {
			b.records[record.ID] = record
		}
	}
	return nil
}

func (b *indexBuilder) entries() (map[string][]byte, error) {
	const maxNameBytes = 4096
	entries := map[string][]byte{}
	for id, record := range b.records {
		record.Affected = slices.DeleteFunc(record.Affected, func(a Affected) bool {
			return !strings.EqualFold(a.Package.ecosystemName(), b.snapshot.Ecosystem) || len(a.Package.Name) > maxNameBytes
		})
		if len(record.Affected) > 0 {
			b.snapshot.Records++
		}
		if at := record.modifiedAt(); at.After(b.snapshot.AsOf) {
			b.snapshot.AsOf = at.UTC()
		}
		if record.Withdrawn != "" {
			continue
		}
		for _, affected := range record.Affected {
			entries[packagePrefix+affected.Package.Name+"\x00"+id] = nil
		}
		for _, name := range record.names() {
			entries[namePrefix+strings.ToUpper(name)+"\x00"+id] = nil
		}
		var err error
		if entries[recordPrefix+id], err = json.Marshal(record); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func writeIndex(path string, entries map[string][]byte) error {
	f, err := disk.Partial(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer disk.Discard(f)
	db, err := bolt.Open(f.Name(), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte(bucketName))
		if err != nil {
			return err
		}
		bucket.FillPercent = 1
		for _, key := range slices.Sorted(maps.Keys(entries)) { // out of order, one transaction is quadratic
			if err := bucket.Put([]byte(key), entries[key]); err != nil {
				return err
			}
		}
		return nil
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("writing the advisory index: %w", err)
	}
	return disk.Commit(f, path)
}
