package hunt

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/tree"
)

// corpusLimits bound one harness's corpus, on disk and in memory.
var corpusLimits = tree.Limits{Files: 20_000, Bytes: 128 << 20}

// corpus is a directory of entries, each named by its content.
type corpus struct {
	dir string
	mu  sync.Mutex
}

func (j *job) corpusOf(harness string) *corpus {
	return &corpus{dir: j.dir.File(path.Join(corpusDir, harness))}
}

// entries passes over what is no plain file: the directory may come from a CI system's cache.
func (c *corpus) entries() ([][]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries [][]byte
	left := corpusLimits
	for _, file := range listed {
		info, err := file.Info()
		if err != nil || !info.Mode().IsRegular() || info.Size() > fuzz.MaxInputBytes || !left.Take(info.Size()) {
			continue
		}
		if entry, err := os.ReadFile(filepath.Join(c.dir, file.Name())); err == nil {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

func treeOf(entries [][]byte) (tree.Tree, error) {
	files := tree.Edits{}
	for _, entry := range entries {
		files[fuzz.EntryName(entry)] = tree.NewFile(tree.Regular, entry)
	}
	return tree.Tree{}.With(files)
}

func entriesOf(files tree.Tree) [][]byte {
	var entries [][]byte
	for _, name := range files.Paths() {
		if entry, err := files.Read(name, fuzz.MaxInputBytes); err == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// update does to the corpus what turned before into after, and returns its size.
// An entry that a kill cuts short is one more input or is passed over, so none is synced.
func (c *corpus) update(before, after [][]byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return 0, err
	}
	added := map[string][]byte{}
	for _, entry := range after {
		added[fuzz.EntryName(entry)] = entry
	}
	for _, entry := range before {
		if _, stays := added[fuzz.EntryName(entry)]; !stays {
			_ = os.Remove(filepath.Join(c.dir, fuzz.EntryName(entry))) // another session may have
		}
	}
	listed, err := os.ReadDir(c.dir)
	left, size := corpusLimits, len(listed)
	for _, file := range listed {
		if info, err := file.Info(); err == nil {
			left.Take(info.Size())
		}
		delete(added, file.Name())
	}
	for name, entry := range added {
		if err == nil && left.Take(int64(len(entry))) {
			size, err = size+1, os.WriteFile(filepath.Join(c.dir, name), entry, 0o600)
		}
	}
	return size, err
}

func (c *corpus) add(entries [][]byte) error {
	_, err := c.update(nil, entries)
	return err
}

func (c *corpus) replace(entries [][]byte) error {
	old, err := c.entries()
	if err == nil {
		_, err = c.update(old, entries)
	}
	return err
}

// kept returns what earlier hunts left for a harness: its corpus, and the reproducers of its bugs.
func (j *job) kept(h fuzz.Harness) (entries, crashes *corpus) {
	dir := filepath.Join(j.Corpus, fuzz.SafeName(h.Name+h.Shape))
	return &corpus{dir: dir}, &corpus{dir: filepath.Join(dir, "crashes")}
}

func (j *job) startCorpus(h fuzz.Harness) error {
	kept, _ := j.kept(h)
	entries, err := kept.entries()
	if err != nil {
		return err
	}
	return j.corpusOf(h.Name).add(append(entries, h.Seeds...))
}

// keepCorpora leaves the corpus and the reproducers for the next hunt.
func (j *job) keepCorpora(b *build) error {
	harnesses, _ := b.chosen(j.Only)
	for _, h := range harnesses {
		entries, err := j.corpusOf(h.Name).entries()
		var reproducers [][]byte
		for _, bug := range j.ledger.all() {
			if input, err := j.ledger.read(bug.Reproducer); err == nil && bug.Harness == h.Name {
				reproducers = append(reproducers, languageOf(h).Entry(h, input))
			}
		}
		kept, crashes := j.kept(h)
		if err := errors.Join(err, kept.replace(entries), crashes.replace(reproducers)); err != nil {
			return err
		}
	}
	return nil
}

// inputs returns the entries as a harness takes them.
func (c *corpus) inputs(h fuzz.Harness) ([][]byte, error) {
	entries, err := c.entries()
	entries = slices.DeleteFunc(entries, languageOf(h).CutShort)
	for i, entry := range entries {
		entries[i] = languageOf(h).Input(h, entry)
	}
	return entries, err
}
