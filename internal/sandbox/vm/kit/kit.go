// Package kit assembles and keeps what a virtual machine boots from: a kernel,
// a root disk with Docker on it, and a disk with caulk.
package kit

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox/apt"
)

// Recipe says what a kit is made from. What it leaves empty comes from the host's apt sources.
type Recipe struct {
	// Kernel is a bzImage or a vmlinux, and Modules its directory of /lib/modules, if it has any.
	Kernel, Modules string
	// Tools is a tar archive of a system with Docker and a static busybox.
	Tools string
}

// Kit names the files that a machine boots from. Every user can read them.
type Kit struct {
	Kernel, Initramfs, Root, Program string
	// Release is the kernel's.
	Release string
}

// Exists reports whether the files are still there.
func (k Kit) Exists() bool {
	_, rootErr := os.Stat(k.Root)
	_, programErr := os.Stat(k.Program)
	return rootErr == nil && programErr == nil
}

// Store keeps kits.
type Store struct {
	Dir string
	// Step reports the making of a kit.
	Step func(step string, work func() (string, error)) error
}

// layout changes with what a root disk must hold for the first process.
const layout = 1

const (
	kernelFile    = "vmlinux"
	initramfsFile = "initramfs"
	rootFile      = "root.ext4"
	releaseFile   = "release"
)

// Ensure returns the kit for a recipe and a guest's binary. If there is none it makes one, while other processes that want it wait.
func (s Store) Ensure(ctx context.Context, recipe Recipe, guest string) (kit Kit, err error) {
	key, err := recipe.key()
	if err != nil {
		return kit, err
	}
	dir := filepath.Join(s.Dir, key)
	kit = Kit{Kernel: filepath.Join(dir, kernelFile), Initramfs: filepath.Join(dir, initramfsFile), Root: filepath.Join(dir, rootFile)}
	if err := s.once(ctx, dir, func(draft string) error {
		return s.Step("microvm", func() (string, error) { return "assembled a kernel and a root disk", recipe.assemble(ctx, draft) })
	}); err != nil {
		return kit, fmt.Errorf("assembling a virtual machine: %w", err)
	}
	release, err := os.ReadFile(filepath.Join(dir, releaseFile))
	if kit.Release = string(release); err == nil {
		kit.Program, err = s.programDisk(ctx, guest)
	}
	return kit, err
}

// once has create make what is missing at path, under another name.
func (s Store) once(ctx context.Context, path string, create func(draft string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	making, err := disk.WaitLock(ctx, filepath.Join(s.Dir, "lock"))
	if err != nil {
		return err
	}
	defer making.Release()
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	draft := filepath.Join(s.Dir, "draft")
	defer func() { _ = disk.RemoveAll(draft) }() // the next maker finds one that is left
	if err := disk.RemoveAll(draft); err != nil {
		return err
	}
	if err := create(draft); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (r Recipe) key() (string, error) {
	parts := []string{fmt.Sprint(layout, wanted), initScript, dockerScript}
	for _, named := range [][2]string{{"kernel", r.Kernel}, {"modules", r.Modules}, {"tools", r.Tools}} {
		if named[1] == "" {
			continue
		}
		identity, err := identify(named[1])
		if err != nil {
			return "", fault.Input("microvm.%s: %w; check the path", named[0], err)
		}
		parts = append(parts, named[0], identity)
	}
	if r.Kernel == "" && r.Modules != "" {
		return "", fault.Input("microvm.modules needs microvm.kernel; name the kernel that they were built for")
	}
	if len(r.packages()) > 0 {
		if _, err := exec.LookPath("apt-get"); err != nil {
			return "", fault.Input("%w, so caulk cannot fetch a kernel and Docker for virtual machines; set microvm.kernel and microvm.tools", apt.ErrMissing)
		}
	}
	return digest(parts...), nil
}

func identify(name string) (string, error) {
	info, err := os.Stat(name)
	if err != nil {
		return "", err
	}
	name, err = filepath.Abs(name)
	return fmt.Sprint(name, info.Size(), info.ModTime().UnixNano()), err
}

func digest(parts ...string) string {
	encoded, _ := json.Marshal(parts) // strings always encode
	return fmt.Sprintf("%.12x", sha256.Sum256(encoded))
}

// programDisk is apart from the root disk, which then outlasts an upgrade of caulk.
func (s Store) programDisk(ctx context.Context, guest string) (string, error) {
	const mostKept = 1 << 30
	identity, err := identify(guest)
	if err != nil {
		return "", err
	}
	path := filepath.Join(s.Dir, "programs", digest(identity))
	err = s.once(ctx, path, func(draft string) error {
		disk.Trim(filepath.Dir(path), mostKept)
		files := draft + "-files"
		defer os.RemoveAll(files)
		if err := errors.Join(os.MkdirAll(files, 0o700), copyProgram(guest, filepath.Join(files, "caulk"))); err != nil {
			return err
		}
		return diskOf(ctx, files, draft)
	})
	disk.Touch(path)
	return path, err
}

// Remove deletes all kits. A machine that is running has its files open, and goes on.
func (s Store) Remove(ctx context.Context) error {
	entries, _ := os.ReadDir(s.Dir)
	if len(entries) == 0 {
		return nil
	}
	making, err := disk.WaitLock(ctx, filepath.Join(s.Dir, "lock"))
	defer making.Release()
	for _, entry := range entries {
		if draft := filepath.Join(s.Dir, "draft"); err == nil && entry.IsDir() && entry.Name() != "draft" {
			err = errors.Join(disk.RemoveAll(draft), os.Rename(filepath.Join(s.Dir, entry.Name()), draft), disk.RemoveAll(draft))
		}
	}
	return err
}
