package advisory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/run"
)

// ErrNoData means that there are no records for an ecosystem, so nothing in it
// can be called clean.
var ErrNoData = errors.New("no advisories")

// DefaultStaleAfter is the age at which records are flagged.
const DefaultStaleAfter = 14 * 24 * time.Hour

// Library is a folder of records, <Ecosystem>/all.zip or loose JSON files, with
// indexes that are built on first use. It must be closed.
type Library struct {
	Dir      string
	IndexDir string
	// Sources keeps the folder up to date. Without it, the folder is only read.
	Sources    *Sources
	StaleAfter time.Duration
	Emit       run.Emit

	mu   sync.Mutex
	open map[string]*Index
}

// Open returns the index of an ecosystem, fetching records first if the library
// has sources and needs them. All releases of a distribution share one.
func (l *Library) Open(ctx context.Context, ecosystem string) (*Index, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ecosystem = Family(ecosystem)
	if index := l.open[ecosystem]; index != nil {
		return index, nil
	}
	if l.Sources != nil {
		if err := l.refresh(ctx, ecosystem); err != nil {
			return nil, err
		}
	}
	index, err := l.openIndex(ctx, ecosystem)
	if err != nil {
		return nil, err
	}
	if l.open == nil {
		l.open = map[string]*Index{}
	}
	l.open[ecosystem] = index
	return index, nil
}

// Close closes the indexes that Open returned.
func (l *Library) Close() {
	for _, index := range l.open {
		index.close()
	}
	l.open = nil
}

func (l *Library) openIndex(ctx context.Context, ecosystem string) (*Index, error) {
	path, err := l.findArchive(ctx, ecosystem)
	if err != nil {
		return nil, err
	}
	archive, err := os.Open(path)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	index, err := l.indexOf(ctx, archive, path, ecosystem)
	if err != nil {
		_ = archive.Close()
		if fault.IsInput(err) {
			return nil, fmt.Errorf("%s: %w; download it again", path, err)
		}
		return nil, fmt.Errorf("%s: %w", l.Dir, err)
	}
	index.Snapshot.Stale = time.Since(index.Snapshot.AsOf) > cmp.Or(l.StaleAfter, DefaultStaleAfter)
	return index, nil
}

func (l *Library) indexOf(ctx context.Context, archive *os.File, path, ecosystem string) (*Index, error) {
	stamp, err := stampOf(archive)
	if err != nil {
		return nil, err
	}
	indexPath := l.indexPath(path, ecosystem)
	for range 3 { // another process may replace the index between building and opening
		if db, header, err := openDB(indexPath); err == nil {
			if header.Format == indexFormat && header.Stamp == stamp {
				return &Index{Snapshot: header.Snapshot, archive: archive, db: db, releases: header.Releases, histories: map[Package]func() (History, error){}}, nil
			}
			_ = db.Close()
		}
		if err := l.index(ctx, archive, path, ecosystem); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the advisories keep changing while they are indexed; try again")
}

func (l *Library) index(ctx context.Context, archive *os.File, path, ecosystem string) error {
	if err := disk.MkdirUnversioned(l.IndexDir); err != nil {
		return err
	}
	disk.SweepPartials(l.IndexDir)
	return l.Emit.Step("index "+ecosystem+" advisories", func() (string, error) {
		return "", buildIndex(ctx, archive, path, l.indexPath(path, ecosystem), ecosystem)
	})
}

func (l *Library) cachePath(extension string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return filepath.Join(l.IndexDir, fmt.Sprintf("%x%s", sum[:12], extension))
}

func (l *Library) indexPath(archive, ecosystem string) string {
	return l.cachePath(".db", archive, ecosystem)
}

// child returns the entry of dir with this name in any letter case, or "".
func child(dir, name string) string {
	if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
		return filepath.Join(dir, name)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), name) {
			return filepath.Join(dir, entry.Name())
		}
	}
	return ""
}

func (l *Library) findArchive(ctx context.Context, ecosystem string) (string, error) {
	dir := cmp.Or(child(l.Dir, ecosystem), l.Dir)
	if archive := child(dir, archiveName); archive != "" {
		if dir == l.Dir && isOthersExport(archive, ecosystem) {
			return "", fmt.Errorf("%w for %s in %s", ErrNoData, ecosystem, l.Dir)
		}
		return archive, nil
	}
	files, _, err := recordsInFolder(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fault.Input("%w", err)
	}
	if len(files) == 0 {
		return "", fmt.Errorf("%w for %s in %s", ErrNoData, ecosystem, l.Dir)
	}
	listing := []string{dir}
	for _, f := range files {
		listing = append(listing, fmt.Sprint(f.name, f.size, f.modified.UnixNano()))
	}
	packed := l.cachePath(".zip", listing...)
	if _, err := os.Stat(packed); err == nil {
		return packed, nil
	}
	return packed, disk.Stream(packed, func(w io.Writer) error { return pack(ctx, w, files) })
}

// isOthersExport judges by a sample. The few records of an export that also name this ecosystem must not pass for all its data.
func isOthersExport(name, ecosystem string) bool {
	const sampled = 200
	archive, err := os.Open(name)
	if err != nil {
		return false
	}
	defer archive.Close()
	files, _ := recordsInArchive(archive) // indexing says what is wrong with it
	var sample []recordFile
	for part := range slices.Chunk(files, len(files)/sampled+1) {
		sample = append(sample, part[0])
	}
	export := exportOf(sample)
	return export != "" && !strings.EqualFold(export, ecosystem)
}

// SweepIndexes removes the indexes whose archives are gone, and archives that
// were packed from folders, and returns the number of indexes removed.
func SweepIndexes(indexDir string) int {
	disk.SweepPartials(indexDir)
	packed, _ := fs.Glob(os.DirFS(indexDir), "*.zip")
	for _, name := range packed {
		_ = os.Remove(filepath.Join(indexDir, name))
	}
	return DropOrphanIndexes(indexDir)
}

// DropOrphanIndexes is the part of SweepIndexes that is safe beside scans.
func DropOrphanIndexes(indexDir string) int {
	indexes, _ := fs.Glob(os.DirFS(indexDir), "*.db")
	removed := 0
	for _, name := range indexes {
		db, header, err := openDB(filepath.Join(indexDir, name))
		if err == nil {
			_ = db.Close()
			_, err = os.Stat(header.Archive)
		}
		if err != nil && os.Remove(filepath.Join(indexDir, name)) == nil {
			removed++
		}
	}
	return removed
}
