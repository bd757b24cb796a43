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

// stageDir is where root's runtime sees a container's files, in a mount
// namespace of its own. The sandbox's user could not walk through root's home.
const stageDir = "/run/caulk"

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
	rootfs     string
	// staged are what launch must show below stageDir.
	staged []Mount
}

const nobody = 65534

func isRoot() bool { return os.Geteuid() == 0 }

// Owner returns the host user and group that a sandbox acts as. Root's
// sandboxes get an id that owns nothing else.
func Owner() (uid, gid int) {
	if !isRoot() {
		return os.Geteuid(), os.Getegid()
	}
	const unused = 1_900_000_000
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
	b := &bundle{Config: config, runtime: runtime, id: filepath.Base(config.Dir)}
	root, err := skeletonOf(config.Root)
	if err != nil {
		return nil, err
	}
	rootfs, err := root.ensure(config.Skeletons)
	if err := errors.Join(err, own(b.Dir), b.writeJSON(runtimeFile, runtime)); err != nil {
		return nil, err
	}
	b.visibleDir, b.rootfs = b.stage(b.Dir), b.stage(rootfs)
	if b.hasOverlay() {
		if err := b.mkdirs(ChangesDir, "overlay"); err != nil {
			return nil, err
		}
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

func (b *bundle) mount(name string, m Mount) (specs.Mount, error) {
	source := b.stage(m.Source)
	var err error
	mount := specs.Mount{Type: "bind", Source: source, Destination: m.Target, Options: []string{"rbind", "nosuid", "nodev"}}
	switch {
	case m.Access == Writable && b.ManyUsers:
		// An old buildah fails on a nosuid that it cannot clear. No process gains privileges anyway.
		mount.Options = []string{"rbind", "nodev"}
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

// stage returns a path at which the sandbox's user can open source.
func (b *bundle) stage(source string) string {
	if !isRoot() {
		return source
	}
	place := filepath.Join(stageDir, strconv.Itoa(len(b.staged)))
	b.staged = append(b.staged, Mount{Source: source, Target: place})
	return place
}

// hasOverlay also holds for gVisor with many users: its overlay keeps their
// files in one file of the host's, which needs no ids there.
func (b *bundle) hasOverlay() bool {
	return b.ManyUsers && b.runtime.GVisor || slices.ContainsFunc(b.Root.Mounts, func(m Mount) bool { return m.Access == CopyOnWrite })
}

func (b *bundle) flags() []string {
	if !b.runtime.GVisor {
		return nil
	}
	overlay := "none"
	if b.hasOverlay() {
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
