// Package run keeps the record of one run: plain files in one directory,
// written as things happen. Status, resume and reports are views of it.
package run

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
)

// Format is the version of a run directory's layout, and of every file in it.
const Format = 1

const (
	manifestFile = "run.json"
	lockFile     = "lock"
)

// State is how far a run has come.
type State string

// The states. A run that is recorded as Running with no live process is Interrupted.
const (
	Running     State = "running"
	Interrupted State = "interrupted"
	Stopped     State = "stopped"
	Failed      State = "failed"
	Finished    State = "finished"
)

// Manifest identifies a run.
type Manifest struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	Target  string    `json:"target"`
	Caulk   string    `json:"caulk"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	State   State     `json:"state"`
	// Outcome is one line: the result, or the error that stopped the run.
	Outcome string `json:"outcome,omitempty"`
}

// Dir is a run directory.
type Dir struct {
	Path     string
	Manifest Manifest
	lock     disk.Lock
}

// Open reads the run at path, without claiming it.
func Open(path string) (*Dir, error) {
	d := &Dir{}
	var err error
	if d.Path, err = filepath.EvalSymlinks(path); err == nil {
		d.Path, err = filepath.Abs(d.Path)
	}
	if err == nil {
		err = d.Load(manifestFile, &d.Manifest)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Input("%s is not a run; `caulk status` lists the runs", path)
	case err != nil:
		return nil, fault.Input("reading the run %s: %w", path, err)
	case d.Manifest.Format != Format:
		return nil, fault.Input("%s is a run of format %d, and this caulk reads format %d; upgrade caulk", path, d.Manifest.Format, Format)
	}
	if d.Manifest.State == Running && !d.IsClaimed() {
		d.Manifest.State = Interrupted
	}
	return d, nil
}

// Key is the same for one directory, and differs between copies of a run.
func (d *Dir) Key() string {
	sum := sha256.Sum256([]byte(d.Path))
	return hex.EncodeToString(sum[:8])
}

// IsClaimed reports whether a live process works on the run.
func (d *Dir) IsClaimed() bool { return disk.IsLocked(d.File(lockFile)) }

func (d *Dir) claim(ctx context.Context) (err error) {
	// A status command holds the lock for an instant.
	brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if d.lock, err = disk.WaitLock(brief, d.File(lockFile)); errors.Is(err, context.DeadlineExceeded) {
		return fault.Input("another caulk is working on %s; wait for it, or watch it with `caulk status`", d.Path)
	}
	if err == nil {
		d.mend()
	}
	return err
}

// mend clears up after a kill: it drops half-written files and a request to
// stop, and ends a line that was cut short, so that it spoils no later one.
func (d *Dir) mend() {
	_ = d.forgetStop()
	partials, _ := fs.Glob(os.DirFS(d.Path), disk.PartialPattern)
	for _, name := range partials {
		_ = os.Remove(d.File(name))
	}
	logs, _ := fs.Glob(os.DirFS(d.Path), "*.jsonl")
	for _, name := range logs {
		if data, err := os.ReadFile(d.File(name)); err == nil && len(data) > 0 && data[len(data)-1] != '\n' {
			_ = disk.Write(d.File(name), append(data, '\n'))
		}
	}
}

// Release gives up the claim on the run.
func (d *Dir) Release() { d.lock.Release() }

// SetState records how far the run has come.
func (d *Dir) SetState(state State, outcome string) error {
	d.Manifest.State, d.Manifest.Outcome, d.Manifest.Updated = state, outcome, time.Now().UTC()
	return d.Save(manifestFile, d.Manifest)
}

// File returns the path of a file of the run.
func (d *Dir) File(name string) string { return filepath.Join(d.Path, name) }

// Has reports whether the run has the file.
func (d *Dir) Has(name string) bool {
	_, err := os.Stat(d.File(name))
	return err == nil
}

// Write replaces a file of the run in one step.
func (d *Dir) Write(name string, data []byte) error { return disk.Write(d.File(name), data) }

// Save is Write for JSON.
func (d *Dir) Save(name string, v any) error { return disk.WriteJSON(d.File(name), v) }

// Load reads what Save wrote.
func (d *Dir) Load(name string, v any) error {
	err := disk.ReadJSON(d.File(name), v)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Input("%w; start a new run", err)
	}
	return err
}

// CreateLog starts a log that can be read while it grows.
func (d *Dir) CreateLog(name string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(d.File(name)), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(d.File(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// Checkpoint returns the saved result of a step, or does the work and saves
// it. This is all that resuming a run takes.
func Checkpoint[T any](d *Dir, name string, work func() (T, error)) (T, error) {
	var result T
	if err := d.Load(name, &result); !errors.Is(err, fs.ErrNotExist) {
		return result, err
	}
	result, err := work()
	if err != nil {
		return result, err
	}
	return result, d.Save(name, result)
}
