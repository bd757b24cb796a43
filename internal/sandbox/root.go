package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox/rootfs"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// Root is a prepared root file system, which sandboxes share read-only. The
// zero Root is the host's system.
type Root struct {
	Origin
	dir string
	// The host's toolchains stand in for those that it lacks.
	hasGo, hasRust bool
}

// Origin says what a root was made from.
type Origin struct {
	// Identity is "image:NAME@DIGEST", "dockerfile:DIGEST" or "packages:DIGEST".
	Identity string `json:"identity"`
	// Packages are the Debian packages that were asked for.
	Packages []string `json:"packages,omitempty"`
	// Env is the image's environment.
	Env []string `json:"env,omitempty"`
	// Dir is the image's working directory.
	Dir string `json:"dir,omitempty"`
}

// IsHost reports whether r is the host's system.
func (r Root) IsHost() bool { return r.dir == "" }

// String returns the root's identity, or "host".
func (r Root) String() string { return cmp.Or(r.Identity, "host") }

func (o Origin) searchPath() string {
	for _, entry := range slices.Backward(o.Env) {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok && value != "" {
			return value
		}
	}
	return systemPath
}

// rootRecord is kept beside a root's files.
type rootRecord struct {
	Origin
	HasGo   bool `json:"has_go"`
	HasRust bool `json:"has_rust"`
}

// The parts of the manager's directory for roots, and of one root's.
const (
	preparedDir    = "prepared"
	rootFilesDir   = "files"
	rootRecordFile = "root.json"
	draftSuffix    = ".draft"
	// Sandboxes share a root's lock. The maker of a draft holds the draft's other one.
	useLockSuffix  = ".lock"
	makeLockSuffix = ".making"
)

// maxTopEntries bounds a root's mounts: each entry of "/" takes one.
const maxTopEntries = 100

// Draft is a root in the making.
type Draft struct {
	*rootfs.Dir
	// Origin must be set by the root's maker.
	Origin Origin
	// Scratch is a directory that is dropped once the root is made.
	Scratch string
	dir     string
}

// Root lets a sandbox run on the draft as it is. Nothing may be written meanwhile.
func (d *Draft) Root() (Root, error) {
	record, err := d.complete()
	return record.at(d.dir), err
}

func (r rootRecord) at(dir string) Root {
	return Root{Origin: r.Origin, dir: dir, hasGo: r.HasGo, hasRust: r.HasRust}
}

// complete checks that commands can run on the draft, and gives it a sandbox's identity.
func (d *Draft) complete() (rootRecord, error) {
	searchPath := d.Origin.searchPath()
	has := func(program string) bool { return d.HasProgram(searchPath, program) }
	if missing := slices.DeleteFunc([]string{"sh", "ls", "stat"}, has); len(missing) > 0 {
		return rootRecord{}, fault.Input("it has no %s on its PATH, and builds and tests need a shell and the basic tools; name the image that the project is built in, not the one that it ships in", strings.Join(missing, ", "))
	}
	if err := d.Mkdir("/etc"); err != nil {
		return rootRecord{}, err
	}
	for name, content := range identityFiles(wire.UserID, wire.UserID) {
		if err := d.WriteFile(name, bytes.NewReader(content)); err != nil {
			return rootRecord{}, err
		}
	}
	top, err := os.ReadDir(filepath.Join(d.dir, rootFilesDir))
	if len(top) > maxTopEntries {
		err = fault.Input("it has more than %d entries in /; move some into a directory", maxTopEntries)
	}
	return rootRecord{Origin: d.Origin, HasGo: has("go"), HasRust: has("cargo") && has("rustc")}, err
}

func loadRoot(dir string) (Root, error) {
	var record rootRecord
	if err := disk.ReadJSON(filepath.Join(dir, rootRecordFile), &record); err != nil {
		return Root{}, err
	}
	return record.at(dir), nil
}

// EnsureRoot returns the root that is kept under key. If there is none, fill
// makes it, while other processes that want it wait.
func (m *Manager) EnsureRoot(ctx context.Context, key string, fill func(*Draft) error) (Root, error) {
	const layout = "1 " // of what caulk itself writes into a root
	digest := sha256.Sum256([]byte(layout + key))
	dir := filepath.Join(m.Dir, preparedDir, fmt.Sprintf("%x", digest[:16]))
	if root, err := loadRoot(dir); err == nil {
		return root, nil
	}
	if err := errors.Join(disk.MkdirUnversioned(m.Dir), os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return Root{}, err
	}
	making, err := disk.WaitLock(ctx, dir+makeLockSuffix)
	if err != nil {
		return Root{}, err
	}
	defer making.Release()
	if root, err := loadRoot(dir); err == nil {
		return root, nil
	}
	draft := dir + draftSuffix
	defer func() { _ = disk.RemoveAll(draft) }() // RemoveRoots finds one that is left
	if err := errors.Join(disk.RemoveAll(draft), m.discard(dir)); err != nil {
		return Root{}, err
	}
	if err := makeRoot(draft, fill); err != nil {
		return Root{}, err
	}
	if err := os.Rename(draft, dir); err != nil {
		return Root{}, err
	}
	return loadRoot(dir)
}

func makeRoot(dir string, fill func(*Draft) error) error {
	draft := &Draft{dir: dir, Scratch: filepath.Join(dir, "scratch")}
	err := os.MkdirAll(draft.Scratch, 0o700)
	if err != nil {
		return err
	}
	if draft.Dir, err = rootfs.Create(filepath.Join(dir, rootFilesDir), rootfs.Limits{Bytes: 20 << 30, Entries: 2_000_000}); err != nil {
		return err
	}
	defer draft.Close()
	if err := fill(draft); err != nil {
		return err
	}
	record, err := draft.complete()
	if err != nil {
		return err
	}
	return errors.Join(disk.RemoveAll(draft.Scratch), disk.WriteJSON(filepath.Join(dir, rootRecordFile), record))
}

// hold keeps RemoveRoots away from the root.
func (r Root) hold(ctx context.Context) (disk.Lock, error) {
	if r.IsHost() {
		return disk.Lock{}, nil
	}
	return disk.WaitSharedLock(ctx, r.dir+useLockSuffix)
}

// RemoveRoots deletes the prepared roots that no sandbox runs on, and returns their number.
func (m *Manager) RemoveRoots() (removed int, _ error) {
	entries, _ := os.ReadDir(filepath.Join(m.Dir, preparedDir))
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		dir := filepath.Join(m.Dir, preparedDir, entry.Name())
		lockName := dir + useLockSuffix
		if finished, isDraft := strings.CutSuffix(dir, draftSuffix); isDraft {
			lockName = finished + makeLockSuffix
		}
		lock, err := disk.TryLock(lockName)
		if errors.Is(err, disk.ErrLocked) {
			continue
		} else if err == nil {
			err = m.discard(dir)
		}
		lock.Release()
		if err != nil {
			return removed, err
		}
		removed++
	}
	return removed, nil
}
