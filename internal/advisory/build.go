package advisory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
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

// A transaction is held in memory until it ends.
const (
	filesPerBatch = 512
	keysPerBatch  = 50_000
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

// indexBuilder writes records as it reads them, and keeps only their keys in memory.
type indexBuilder struct {
	db         *bolt.DB
	snapshot   Snapshot
	newestFile time.Time
	byID       map[string]indexed
	releases   map[string]bool
	written    uint32
}

// indexed is what is remembered of a record.
type indexed struct {
	modified time.Time
	// counts means that it is about the index's ecosystem.
	counts bool
	keys   []indexKey
}

type indexKey struct {
	text   string
	record uint32
}

// buildIndex indexes archive, which is or will be at archivePath, into indexPath.
func buildIndex(ctx context.Context, archive *os.File, archivePath, indexPath, ecosystem string) error {
	f, err := disk.Partial(filepath.Dir(indexPath))
	if err != nil {
		return err
	}
	defer disk.Discard(f)
	db, err := bolt.Open(f.Name(), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	b := indexBuilder{db: db, snapshot: Snapshot{Ecosystem: ecosystem}, byID: map[string]indexed{}, releases: map[string]bool{}}
	if err = b.read(ctx, archive); err == nil {
		err = b.finish(archive, archivePath)
	}
	if err := cmp.Or(err, db.Close()); err != nil {
		return err
	}
	return disk.Commit(f, indexPath)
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
	for batch := range slices.Chunk(files, filesPerBatch) {
		records, err := sliceAll(ctx, batch, b.snapshot.Ecosystem)
		if err != nil {
			return err
		}
		err = b.write(recordsBucket, func(bucket *bolt.Bucket) (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				err = b.add(bucket, batch[i], records[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *indexBuilder) add(bucket *bolt.Bucket, f recordFile, record slicedRecord) error {
	if record.problem != nil {
		if b.snapshot.Unreadable++; b.snapshot.FirstProblem == "" {
			b.snapshot.FirstProblem = fmt.Sprintf("%s: %v", f.name, record.problem)
		}
		return nil
	}
	if f.modified.After(b.newestFile) {
		b.newestFile = f.modified.UTC()
	}
	if other, twice := b.byID[record.id]; twice && other.modified.After(record.modified) {
		return nil
	}
	for _, release := range record.releases {
		b.releases[release] = true
	}
	entry := indexed{modified: record.modified, counts: len(record.releases) > 0}
	for _, slice := range record.slices {
		b.written++
		if err := bucket.Put(binary.BigEndian.AppendUint32(nil, b.written), slice.data); err != nil {
			return err
		}
		for _, key := range slice.keys {
			entry.keys = append(entry.keys, indexKey{key + "\x00" + record.id, b.written})
		}
	}
	b.byID[record.id] = entry
	return nil
}

func (b *indexBuilder) finish(archive *os.File, archivePath string) (err error) {
	var keys []indexKey
	for _, entry := range b.byID {
		if keys = append(keys, entry.keys...); entry.counts {
			b.snapshot.Records++
		}
		if entry.modified.After(b.snapshot.AsOf) {
			b.snapshot.AsOf = entry.modified.UTC()
		}
	}
	if b.snapshot.Records == 0 {
		return errNoRecords{b.snapshot}
	}
	if b.snapshot.AsOf.Year() <= 1 { // Go's own records carry no dates
		b.snapshot.AsOf = b.newestFile
	}
	header := indexHeader{Format: indexFormat, Archive: archivePath, Snapshot: b.snapshot, Releases: slices.Sorted(maps.Keys(b.releases))}
	if header.Snapshot.Digest, err = digestOf(io.NewSectionReader(archive, 0, maxArchiveBytes)); err != nil {
		return err
	}
	if header.Stamp, err = stampOf(archive); err != nil {
		return err
	}
	data, err := json.Marshal(header)
	if err != nil {
		return err
	}
	if err := b.write(bucketName, func(bucket *bolt.Bucket) error { return bucket.Put([]byte(headerKey), data) }); err != nil {
		return err
	}
	return b.writeKeys(keys)
}

func (b *indexBuilder) writeKeys(keys []indexKey) error {
	slices.SortFunc(keys, func(a, b indexKey) int { return strings.Compare(a.text, b.text) }) // out of order, a transaction is quadratic
	for batch := range slices.Chunk(keys, keysPerBatch) {
		err := b.write(bucketName, func(bucket *bolt.Bucket) (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				err = bucket.Put([]byte(batch[i].text), binary.BigEndian.AppendUint32(nil, batch[i].record))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *indexBuilder) write(name string, fill func(*bolt.Bucket) error) error {
	err := b.db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(name))
		if err != nil {
			return err
		}
		bucket.FillPercent = 1
		return fill(bucket)
	})
	if err != nil {
		return fmt.Errorf("writing the advisory index: %w", err)
	}
	return nil
}
