package hunt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// The bounds that keep a flood of crashes off the disk.
const (
	maxBugs       = 200
	maxMoreInputs = 8
)

// ledger holds a run's bugs, and writes each change to its directory at once.
type ledger struct {
	dir     *run.Dir
	request Request

	mu   sync.Mutex
	bugs []*entry
}

type entry struct {
	report.Bug
	// faces are the different crashes that the bug has shown as.
	faces []crash.Crash
}

func loadLedger(dir *run.Dir, request Request) (*ledger, error) {
	l := &ledger{dir: dir, request: request}
	files, _ := fs.Glob(os.DirFS(dir.Path), bugsDir+"/*/bug.json")
	for _, name := range files {
		e := &entry{}
		if err := dir.Load(name, &e.Bug); err != nil {
			return nil, err
		}
		e.ID, e.faces = path.Base(path.Dir(name)), []crash.Crash{e.Crash}
		e.nameFiles() // a run from elsewhere may name any
		l.bugs = append(l.bugs, e)
	}
	for _, e := range l.bugs {
		if l.byID(e.DuplicateOf) == nil { // its directory may have been removed
			e.DuplicateOf = ""
		}
	}
	return l, nil
}

// all returns the bugs, worst first.
func (l *ledger) all() []report.Bug {
	l.mu.Lock()
	defer l.mu.Unlock()
	bugs := make([]report.Bug, len(l.bugs))
	for i, e := range l.bugs {
		bugs[i] = e.Bug
	}
	slices.SortFunc(bugs, func(a, b report.Bug) int { return crash.Compare(a.Crash, b.Crash) })
	return bugs
}

func (l *ledger) get(id string) report.Bug {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byID(id).Bug
}

func (l *ledger) byID(id string) *entry {
	if i := slices.IndexFunc(l.bugs, func(e *entry) bool { return e.ID == id }); i >= 0 {
		return l.bugs[i]
	}
	return nil
}

func isNew(b report.Bug) bool { return !b.IsFlaky() && b.Known == "" }

func (l *ledger) countNew() int {
	return len(slices.DeleteFunc(l.all(), func(b report.Bug) bool { return !isNew(b) }))
}

func (l *ledger) isFull() bool { return len(l.all()) >= maxBugs }

// read keeps a run that came from elsewhere from naming files outside it.
func (l *ledger) read(name string) ([]byte, error) {
	root, err := os.OpenRoot(l.dir.Path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	data, err := root.ReadFile(name)
	if err != nil {
		return nil, fault.Input("the run is damaged: %w; start a new one", err)
	}
	return data, nil
}

func (l *ledger) match(c crash.Crash) *entry {
	for _, e := range l.bugs {
		if e.SplitFrom != "" && e.Site() == c.Site() && crash.Same(e.Crash, c) {
			return e
		}
	}
	for _, e := range l.bugs {
		if e.SplitFrom == "" && slices.ContainsFunc(e.faces, func(face crash.Crash) bool { return crash.Same(face, c) }) {
			return e
		}
	}
	return l.byID(c.ID())
}

// find returns the bug that a crash belongs to.
func (l *ledger) find(c crash.Crash) (report.Bug, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.match(c); e != nil {
		return e.Bug, true
	}
	return report.Bug{}, false
}

// isNews reports whether a crash is a new bug, or shows a bug better than its reproducer does.
func (l *ledger) isNews(c crash.Crash) bool {
	bug, known := l.find(c)
	return !known || bug.IsFlaky() || crash.Worse(c, bug.Crash) < 0
}

// record files a sighting on a build, which has the patch behind if that is not "". It reports whether the bug's reproducer is new.
func (l *ledger) record(b *build, s sighting, behind string) (report.Bug, bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, steady := l.match(s.Crash), s.crashed == s.tries
	switch {
	case e == nil:
		e = &entry{Bug: report.Bug{ID: s.ID(), Found: time.Now().UTC(), Behind: behind}}
		l.bugs = append(l.bugs, e)
	case !steady || behind != e.Behind:
		return e.Bug, false, nil
	case s.tries < confirmingTries || !e.IsFlaky() && crash.Worse(s.Crash, e.Crash) >= 0:
		if !e.meets(s) {
			return e.Bug, false, nil
		}
		return e.Bug, false, errors.Join(l.addInput(e, s.harness.Name, s.input), l.save(e))
	}
	err := l.replace(b, e, s)
	return e.Bug, true, err
}

// replace makes a sighting the bug's original input, and keeps those that it had.
func (l *ledger) replace(b *build, e *entry, s sighting) error {
	if e.Reproducer == "" {
		e.FoundBy, e.Claim = s.by, text.Shorten(s.claim, 2000)
	}
	for _, name := range slices.DeleteFunc([]string{e.Reproducer, e.Original}, func(name string) bool { return name == "" }) {
		old, err := l.read(name)
		if err := errors.Join(err, l.addInput(e, e.Harness, old)); err != nil {
			return err
		}
	}
	e.meets(s)
	e.nameFiles()
	e.Minimised = false
	return errors.Join(l.dir.Write(e.Original, s.input), l.adopt(b, e, s))
}

// meets notes a sighting's crash, and reports whether it comes by a way not seen before.
func (e *entry) meets(s sighting) bool {
	if !slices.Contains(e.Kinds, s.Kind) {
		e.Kinds = append(slices.Clip(e.Kinds), s.Kind)
	}
	if len(e.faces) > 4*maxMoreInputs || slices.ContainsFunc(e.faces, func(face crash.Crash) bool { return face.Kind == s.Kind && slices.Equal(face.Path, s.Path) }) {
		return false
	}
	e.faces = append(e.faces, s.Crash)
	return true
}

func (e *entry) file(name string) string { return path.Join(bugsDir, e.ID, name) }

func (e *entry) nameFiles() {
	e.Reproducer, e.Original, e.Log, e.Markdown, e.Regression = e.file("reproducer"), e.file("original"), e.file("crash.log"), e.file("report.md"), e.file("regression.diff")
}

func (l *ledger) addInput(e *entry, harness string, input []byte) error {
	more := report.BugInput{Harness: harness, File: e.file(fmt.Sprintf("inputs/%.12s", fuzz.EntryName(input)))}
	if len(e.Inputs) >= maxMoreInputs || slices.Contains(e.Inputs, more) {
		return nil
	}
	e.Inputs = append(slices.Clip(e.Inputs), more)
	return l.dir.Write(more.File, input)
}

// adopt makes a sighting the bug's reproducer.
func (l *ledger) adopt(b *build, e *entry, s sighting) error {
	e.Crash, e.Harness, e.Crashed, e.Tries = s.Crash, s.harness.Name, s.crashed, s.tries
	e.HarnessByModel = b.isWritten(s.harness)
	e.Source, e.Known = snippets(b.target.Files, s.Crash), knownAs(b.target.Settings.Fuzz.KnownBugs, e.Bug)
	tested, err := b.target.Files.With(languageOf(s.harness).Regression(b.target, s.harness, e.ID, s.input))
	var regression []byte
	if err == nil { // else a file stands where its directory would be
		if regression, err = change.Diff(b.target.Files, tested); err != nil {
			return err
		}
	}
	const shown = 48
	e.Start = strconv.QuoteToASCII(string(s.input[:min(len(s.input), shown)]))
	return errors.Join(l.dir.Write(e.Reproducer, s.input), l.dir.Write(e.Log, s.output), l.dir.Write(e.Regression, regression), l.save(e))
}

// shrink marks a bug as minimised, to the sighting if there is one, unless its reproducer is no longer from.
func (l *ledger) shrink(b *build, id string, from []byte, to *sighting) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.byID(id)
	if now, err := l.read(e.Reproducer); err != nil || !slices.Equal(now, from) {
		return err
	}
	if e.Minimised = true; to == nil {
		return l.save(e)
	}
	return l.adopt(b, e, *to)
}

// amend changes what is said about a bug.
func (l *ledger) amend(id string, change func(*report.Bug)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.byID(id)
	change(&e.Bug)
	return l.save(e)
}

// save writes bug.json last, as that is what makes a bug exist.
func (l *ledger) save(e *entry) error {
	shown := located(e.Bug, l.dir, l.request)
	alone := report.Hunt{Bugs: []report.Bug{shown}, Scope: l.request.Scope}
	return errors.Join(l.dir.Write(e.Markdown, shown.Document()), disk.Stream(l.dir.File(e.file("report.sarif")), sarifOf(alone, l.dir)), l.dir.Save(e.file("bug.json"), e.Bug))
}
