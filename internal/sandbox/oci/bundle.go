package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// rootBundleDir is where root's runtime sees its bundle, in a mount namespace
// of its own. The sandbox's user could not walk through root's home to reach it.
const rootBundleDir = "/run/caulk"

// ChangesDir is the part of a container's directory that holds what it wrote
// to CopyOnWrite mounts.
const ChangesDir = "changes"

// bundle is a container's directory, as the runtime needs it.
type bundle struct {
	Config
	runtime    Runtime
	id         string
	visibleDir string
	cgroup     *cgroup
	// staged are the directories that launch must show inside the bundle.
	staged []Mount
}

func isRoot() bool { return os.Geteuid() == 0 }

// Owner returns the host user and group that a sandbox acts as. Root's
// sandboxes get an id that owns nothing else.
func Owner() (uid, gid int) {
	if !isRoot() {
		return os.Geteuid(), os.Getegid()
	}
	const unused, nobody = 1_900_000_000, 65534
	if idMap, _ := os.ReadFile("/proc/self/uid_map"); !strings.Contains(string(idMap), "4294967295") {
		return nobody, nobody // root of a user namespace has few ids
	}
	return unused, unused
}

// MkdirOwned creates a directory, in an existing one, that a sandbox can write.
func MkdirOwned(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return own(dir)
}

func own(name string) error {
	if !isRoot() {
		return nil
	}
	uid, gid := Owner()
	return os.Lchown(name, uid, gid)
}

func newBundle(runtime Runtime, config Config) (*bundle, error) {
	b := &bundle{Config: config, runtime: runtime, id: filepath.Base(config.Dir), visibleDir: config.Dir}
	if isRoot() {
		b.visibleDir = rootBundleDir
	}
	if err := errors.Join(own(b.Dir), b.writeJSON(runtimeFile, runtime), b.mkdirs("rootfs", "sources", ChangesDir, "overlay"), b.writeRoot()); err != nil {
		return nil, err
	}
	var mounts []specs.Mount
	for i, m := range config.Root.Mounts {
		mount, err := b.mount(strconv.Itoa(i), m)
		if err != nil {
			return nil, fmt.Errorf("preparing the mount of %s: %w", m.Source, err)
		}
		mounts = append(mounts, mount)
	}
	b.cgroup = newCgroup(b.id, config.MemoryBytes)
	spec, err := b.spec(mounts)
	if err != nil {
		return nil, err
	}
	return b, b.writeJSON("config.json", spec)
}

func (b *bundle) writeJSON(name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.Dir, name), data, 0o600)
}

func (b *bundle) mkdirs(names ...string) error {
	for _, name := range names {
		if err := MkdirOwned(filepath.Join(b.Dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundle) writeRoot() error {
	rootfs := filepath.Join(b.Dir, "rootfs")
	if err := b.mkdirs("rootfs/etc"); err != nil {
		return err
	}
	for name, data := range b.Root.Files {
		if err := errors.Join(os.WriteFile(rootfs+name, data, 0o600), own(rootfs+name)); err != nil {
			return err
		}
	}
	for name, target := range b.Root.Links {
		if err := os.Symlink(target, rootfs+name); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundle) mount(name string, m Mount) (specs.Mount, error) {
	source, err := b.stage(name, m)
	if err != nil {
		return specs.Mount{}, err
	}
	mount := specs.Mount{Type: "bind", Source: source, Destination: m.Target, Options: []string{"rbind", "nosuid", "nodev"}}
	switch {
	case m.Access == ReadOnly && b.runtime.GVisor:
		mount.Options = append(mount.Options, "ro")
	case m.Access == ReadOnly:
		mount.Options = append(mount.Options, "ro", "rro")
	case m.Access == CopyOnWrite && !b.runtime.GVisor:
		upper, work := filepath.Join(ChangesDir, name), filepath.Join("overlay", name)
		escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
		mount.Type, mount.Source = "overlay", "overlay"
		mount.Options = []string{
			"nosuid", "nodev", "userxattr",
			"volatile", // otherwise unmounting syncs the host's whole disk
			"lowerdir=" + escape(source),
			"upperdir=" + escape(filepath.Join(b.visibleDir, upper)),
			"workdir=" + escape(filepath.Join(b.visibleDir, work)),
		}
		err = b.mkdirs(upper, work)
	}
	return mount, err
}

// stage returns a path at which the sandbox's user can open the mount's source.
func (b *bundle) stage(name string, m Mount) (string, error) {
	if !isRoot() {
		return m.Source, nil
	}
	info, err := os.Stat(m.Source)
	if err != nil {
		return "", err
	}
	place := filepath.Join(b.Dir, "sources", name)
	visible := filepath.Join(b.visibleDir, "sources", name)
	const everyoneRuns = 0o005
	switch {
	case info.IsDir():
		err = os.Mkdir(place, 0o700)
	case info.Mode()&0o100 != 0 && info.Mode()&everyoneRuns != everyoneRuns:
		// A program installed under a strict umask is root's alone.
		program, err := os.ReadFile(m.Source)
		return visible, errors.Join(err, os.WriteFile(place, program, 0o700), own(place)) //nolint:gosec // it must run
	default:
		err = os.WriteFile(place, nil, 0o600)
	}
	b.staged = append(b.staged, Mount{Source: m.Source, Target: place})
	return visible, err
}

func (b *bundle) flags() []string {
	if !b.runtime.GVisor {
		return nil
	}
	overlay := "none"
	if slices.ContainsFunc(b.Root.Mounts, func(m Mount) bool { return m.Access == CopyOnWrite }) {
		overlay = "all:dir=" + filepath.Join(b.visibleDir, ChangesDir)
	}
	flags := []string{"--network=none", "--overlay2=" + overlay, "--file-access-mounts=exclusive"}
	if b.cgroup == nil {
		flags = append(flags, "--ignore-cgroups")
	}
	if !isRoot() {
		flags = append(flags, "--rootless")
	}
	return flags
}
