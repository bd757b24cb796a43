package advisory

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caulk-project/caulk/internal/text"
)

// An index is a cache of an archive. One of another format is built again.
const indexFormat = 2

// One bucket holds numbered records, each cut down to one package. The other
// holds the header, and keys that end in a NUL and a record's ID, and give its number.
const (
	recordsBucket = "records"
	bucketName    = "index"
	headerKey     = "header"
	packagePrefix = "p"
	namePrefix    = "n"
)

// Snapshot identifies the records of one ecosystem at one time.
type Snapshot struct {
	Ecosystem string `json:"ecosystem"`
	Records   int    `json:"records"`
	// AsOf is when the newest record changed.
	AsOf   time.Time `json:"as_of"`
	Digest string    `json:"digest"`
	Stale  bool      `json:"stale"`
	// Unreadable counts the files that are not OSV records; FirstProblem describes one.
	Unreadable   int    `json:"unreadable,omitempty"`
	FirstProblem string `json:"first_problem,omitempty"`
}

type indexHeader struct {
	Format  int    `json:"format"`
	Archive string `json:"archive"`
	// Stamp changes whenever the archive does.
	Stamp    string   `json:"stamp"`
	Snapshot Snapshot `json:"snapshot"`
	// Releases are those that some record names, as releaseOf spells them.
	Releases []string `json:"releases"`
}

// Index looks up the records of one ecosystem.
type Index struct {
	Snapshot Snapshot

	archive   *os.File
	db        *bolt.DB
	mu        sync.Mutex
	releases  []string
	histories map[Package]func() (History, error)
}

func openDB(path string) (*bolt.DB, indexHeader, error) {
	var header indexHeader
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return nil, header, err
	}
	err = db.View(func(tx *bolt.Tx) error {
		// Reading past the end of a cut file would be a fault, not an error.
		if info, err := os.Stat(path); err != nil || info.Size() < tx.Size() {
			return errors.New("the index is cut short")
		}
		bucket := tx.Bucket([]byte(bucketName))
		if bucket == nil {
			return errors.New("the index is empty")
		}
		return json.Unmarshal(bucket.Get([]byte(headerKey)), &header)
	})
	if err != nil {
		return nil, header, errors.Join(err, db.Close())
	}
	return db, header, nil
}

func (x *Index) close() { _, _ = x.db.Close(), x.archive.Close() }

// CopyArchive writes the records that the index was built from, even if an
// update has replaced them since.
func (x *Index) CopyArchive(w io.Writer) error {
	_, err := io.Copy(w, io.NewSectionReader(x.archive, 0, maxArchiveBytes))
	return err
}

// Knows reports whether any record has this ID or alias.
func (x *Index) Knows(id string) bool {
	records, err := x.lookup(namePrefix + strings.ToUpper(id))
	return err == nil && len(records) > 0
}

// PackagesFrom returns the packages that have records and whose names begin with start.
func (x *Index) PackagesFrom(start string) []string {
	var names []string
	prefix := []byte(packagePrefix + start)
	_ = x.db.View(func(tx *bolt.Tx) error { // it fails only once it is closed
		cursor := tx.Bucket([]byte(bucketName)).Cursor()
		for k, _ := cursor.Seek(prefix); bytes.HasPrefix(k, prefix); k, _ = cursor.Next() {
			name, _, _ := bytes.Cut(k[len(packagePrefix):], []byte{0})
			names = append(names, string(name))
		}
		return nil
	})
	return slices.Compact(names)
}

// Details returns the long description of the record with this ID, or "". The index leaves those in the archive.
func (x *Index) Details(id string) string {
	files, _ := recordsInArchive(x.archive) // it was read to make the index
	for _, f := range files {
		if strings.EqualFold(filepath.Base(f.name), id+".json") {
			var record Record
			data, _ := f.read()
			_ = json.Unmarshal(text.Decode(data), &record) // then there are none
			return record.Details
		}
	}
	return ""
}

// History returns the vulnerabilities of a package. Withdrawn records are not among them.
func (x *Index) History(name string) (History, error) { return x.HistoryIn(x.Snapshot.Ecosystem, name) }

// Covers reports whether any record is about a release such as "Debian:12".
// In any other, every package would seem clean.
func (x *Index) Covers(release string) bool {
	return slices.Contains(x.releases, releaseOf(release)) || slices.Contains(x.releases, extended(releaseOf(release)))
}

// HistoryIn is History for a release such as "Debian:12".
func (x *Index) HistoryIn(release, name string) (History, error) {
	pkg := Package{Ecosystem: release, Name: name}
	x.mu.Lock()
	history, known := x.histories[pkg]
	if !known {
		history = sync.OnceValues(func() (History, error) { return x.readHistory(pkg) })
		x.histories[pkg] = history
	}
	x.mu.Unlock()
	return history()
}

func (x *Index) readHistory(pkg Package) (History, error) {
	records, err := x.lookup(packagePrefix + NormalName(pkg.Ecosystem, pkg.Name))
	if err != nil {
		return History{}, err
	}
	history := newHistory(pkg, records)
	for _, v := range history.vulnerabilities {
		if err := x.rateByAliases(v, pkg); err != nil {
			return History{}, err
		}
	}
	return history, nil
}

// rateByAliases takes a missing severity from records that name other
// packages, or none, as a CVE record does.
func (x *Index) rateByAliases(v *vulnerability, pkg Package) error {
	if v.rating != (rating{}) {
		return nil
	}
	for _, name := range v.names {
		records, err := x.lookup(namePrefix+strings.ToUpper(name), v.records...)
		if err != nil {
			return err
		}
		for _, record := range records {
			if len(record.Upstream) == 0 { // a bulletin is rated by its worst flaw
				v.rating = worse(v.rating, record.rate(pkg))
			}
		}
	}
	return nil
}

func (x *Index) lookup(key string, known ...Record) ([]Record, error) {
	var records []Record
	prefix := []byte(key + "\x00")
	err := x.db.View(func(tx *bolt.Tx) error {
		bucket, cursor := tx.Bucket([]byte(recordsBucket)), tx.Bucket([]byte(bucketName)).Cursor()
		for k, number := cursor.Seek(prefix); bytes.HasPrefix(k, prefix); k, number = cursor.Next() {
			id := string(k[len(prefix):])
			if slices.ContainsFunc(known, func(r Record) bool { return r.ID == id }) {
				continue
			}
			var record Record
			if err := json.Unmarshal(bucket.Get(number), &record); err != nil {
				return fmt.Errorf("the advisory index is damaged; run `caulk gc --caches`: %w", err)
			}
			records = append(records, record)
		}
		return nil
	})
	return records, err
}
