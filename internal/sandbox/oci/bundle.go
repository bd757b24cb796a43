package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

// stageDir is where root's runtime sees a container's files, in a mount
// namespace of its own. The sandbox's user could not walk through root's home.
const stageDir = "/run/caulk"

// bundle is a container's directory, as the runtime needs it.
type bundle struct {
	driver.Config
	runtime    Runtime
	id         string
	visibleDir string
	cgroup     *cgroup
	rootfs     string
	// staged are what show must put below stageDir.
	staged []driver.Mount
}

func newBundle(runtime Runtime, config driver.Config) (*bundle, error) {
	b := &bundle{Config: config, runtime: runtime, id: filepath.Base(config.Dir)}
	rootfs, err := driver.EnsureSkeleton(runtime.Skeletons, config.Root)
	if err := errors.Join(err, driver.Own(b.Dir), b.writeJSON(runtimeFile, runtime)); err != nil {
		return nil, err
	}
	b.visibleDir, b.rootfs = b.stage(b.Dir), b.stage(rootfs)
	if b.hasOverlay() {
		if err := b.mkdirs(driver.ChangesDir, "overlay"); err != nil {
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
		if err := driver.MkdirOwned(filepath.Join(b.Dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundle) mount(name string, m driver.Mount) (specs.Mount, error) {
	source := b.stage(m.Source)
	var err error
	mount := specs.Mount{Type: "bind", Source: source, Destination: m.Target, Options: []string{"rbind", "nosuid", "nodev"}}
	switch {
	case m.Access == driver.Writable && b.ManyUsers:
		// An old buildah fails on a nosuid that it cannot clear. No process gains privileges anyway.
		mount.Options = []string{"rbind", "nodev"}
	case m.Access == driver.ReadOnly && b.runtime.GVisor:
		mount.Options = append(mount.Options, "ro")
	case m.Access == driver.ReadOnly:
		mount.Options = append(mount.Options, "ro", "rro")
	case m.Access == driver.CopyOnWrite && !b.runtime.GVisor:
		upper, work := filepath.Join(driver.ChangesDir, name), filepath.Join("overlay", name)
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
	if !driver.IsRoot() {
		return source
	}
	place := filepath.Join(stageDir, strconv.Itoa(len(b.staged)))
	b.staged = append(b.staged, driver.Mount{Source: source, Target: place})
	return place
}

// hasOverlay also holds for gVisor with many users: its overlay keeps their
// files in one file of the host's, which needs no ids there.
func (b *bundle) hasOverlay() bool {
	return b.ManyUsers && b.runtime.GVisor || slices.ContainsFunc(b.Root.Mounts, func(m driver.Mount) bool { return m.Access == driver.CopyOnWrite })
}

func (b *bundle) flags() []string {
	if !b.runtime.GVisor {
		return nil
	}
	overlay := "none"
	if b.hasOverlay() {
		overlay = "all:dir=" + filepath.Join(b.visibleDir, driver.ChangesDir)
	}
	flags := []string{"--network=none", "--overlay2=" + overlay, "--file-access-mounts=exclusive"}
	if b.cgroup == nil {
		flags = append(flags, "--ignore-cgroups")
	}
	if !driver.IsRoot() {
		flags = append(flags, "--rootless")
	}
	return flags
}
