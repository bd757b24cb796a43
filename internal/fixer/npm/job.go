package npm

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// job carries moves out in one project.
type job struct {
	bench *language.Bench
	tool  tool
	// lock is as of the last whole round.
	lock *npm.Lock
	// ready means that the tool is installed.
	ready        bool
	editedRanges bool
}

func (j *job) apply(moves []move) (err error) {
	for _, m := range moves {
		if m.why != "" {
			j.bench.Notef("%s", m.why)
		}
		if m.forced {
			if err := j.addOverride(m); err != nil {
				return err
			}
		}
	}
	if npm.IsLockfile(j.lock.File) {
		err = j.steer(moves)
	} else {
		err = j.raiseRanges(moves)
	}
	if err != nil {
		return err
	}
	if j.lock, err = npm.Load(j.bench.Files, j.lock.File); err != nil {
		return fixer.Refuse("%s wrote what cannot be read: %v", j.tool.name, err)
	}
	return nil
}

// steer has the tool resolve twice: with the ranges narrowed, and with the ranges as they are to stay.
func (j *job) steer(moves []move) error {
	settled := j.bench.Files
	for _, m := range moves {
		for _, w := range m.written {
			if err := j.set(w.site, w.spec.Prefix+m.to); err != nil {
				return err
			}
		}
	}
	narrow, widen := j.narrowPNPM, func([]move) error { return nil }
	switch {
	case j.tool.isNPM6:
		narrow = j.seedNPM6
	case j.lock.Tool == npm.NPM:
		narrow, widen = j.narrowNPM, j.widenNPM
	case j.lock.Tool == npm.Yarn:
		narrow, widen = j.narrowYarn, j.widenYarn
	}
	return inTurn(
		func() error { return narrow(moves) }, j.resolve,
		func() error { return j.revert(settled) }, func() error { return j.raiseRanges(moves) },
		func() error { return widen(moves) }, j.resolve)
}

func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) raiseRanges(moves []move) error {
	for _, m := range moves {
		for _, w := range m.written {
			if spec := raised(w.spec, m.to); spec != w.spec.Prefix+w.spec.Range {
				if j.editedRanges = true; w.isOverride {
					j.bench.Notef("an override in %s held %s, and now says %s", w.site.File, m.edge.To, spec)
				}
				if err := j.set(w.site, spec); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// resolve brings the lockfile in line with the manifests. Whatever else the tool changes is undone.
func (j *job) resolve() error {
	before := j.bench.Files
	if !j.ready {
		if err := j.shell(j.tool.setup()); err != nil {
			return err
		}
		j.ready = true
	}
	if err := j.shell(j.tool.resolve()); err != nil {
		return err
	}
	if err := j.bench.Collect(); err != nil {
		return err
	}
	return j.revert(before)
}

// revert puts back all files but the lockfile.
func (j *job) revert(to tree.Tree) error {
	edits, err := j.bench.Files.EditsTo(to)
	if delete(edits, j.lock.File); err != nil || len(edits) == 0 {
		return err
	}
	return j.bench.Edit(edits)
}

func (j *job) shell(line string) error {
	output, err := j.bench.Run(j.lock.Dir, sandbox.Shell("exec 2>&1; "+line)...)
	if failure, failed := errors.AsType[sandbox.Failure](err); failed {
		return sandbox.Failed(j.tool.name+" install", complaint(string(output), failure.Output))
	}
	return err
}

// complaint passes over the warnings and progress that come before a tool's error.
func complaint(output, otherwise string) string {
	var excerpt text.Excerpt
	for line := range strings.Lines(text.WithoutColour(output)) {
		if !slices.ContainsFunc([]string{"WARN", "warn", "YN0000", "YN0002", "YN0013", "YN0060", "Progress:"}, func(word string) bool { return strings.Contains(line, word) }) {
			_, _ = excerpt.Write([]byte(line))
		}
	}
	if excerpt.String() == "" {
		return otherwise
	}
	return excerpt.String()
}

func (j *job) edit(name string, change func(content string) (string, error)) error {
	var data []byte
	var err error
	if j.bench.Files.File(name) != nil {
		if data, err = manifest.ReadFile(j.bench.Files, name); err != nil {
			return err
		}
	}
	changed, err := change(string(data))
	if err != nil || changed == string(data) {
		return err
	}
	return j.bench.Put(name, []byte(changed))
}

func (j *job) set(site npm.Site, value string) error {
	return j.edit(site.File, func(content string) (string, error) {
		if path.Ext(site.File) == ".json" {
			return setJSON(content, site.Path, quoteJSON(value)), nil
		}
		return setYAML(site.File, content, site.Path, value)
	})
}

// finish takes out of the lockfile what differs only because another machine wrote it.
func (j *job) finish(original *npm.Lock, registry *registry) error {
	if !j.ready {
		return nil
	}
	if j.lock.Format != original.Format {
		return fixer.Refuse("%s would turn lockfile version %s into %s; name the project's version of it in package.json's packageManager", j.tool.name, original.Format, j.lock.Format)
	}
	tidy := map[string]func(old, now *npm.Lock, style addressStyle) (string, error){npm.NPM: tidyNPM, npm.PNPM: tidyPNPM, npm.Yarn: tidyYarn}[original.Tool]
	err := j.edit(original.File, func(string) (string, error) { return tidy(original, j.lock, addressStyle{registry: registry}) })
	if err != nil {
		return err
	}
	for _, name := range []string{npm.PackageLock, npm.Shrinkwrap, npm.PNPMLock, npm.YarnLock} {
		if other := original.Path(name); j.editedRanges && other != original.File && j.bench.Files.File(other) != nil {
			j.bench.Notef("%s has several lockfiles; one that this change leaves alone needs an install with its own tool", original.Path(npm.PackageJSON))
		}
	}
	j.noteZeroInstall()
	return nil
}
