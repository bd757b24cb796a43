package sandbox

import (
	"errors"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/oci"
)

// CheckManyUsers says what keeps this machine from starting a sandbox with
// ManyUsers. It starts nothing.
func (m *Manager) CheckManyUsers(level Level) error {
	program, err := m.FindEngine(level)
	if err != nil {
		return err
	}
	if name := m.Driver(level); name != OCI || m.System != nil {
		return fault.Input("building an image needs a sandbox on this system that may mount, which the %s driver and containers.system do not give; on Linux use --driver oci or --isolation microvm, or else pass --no-images", name)
	}
	if err := (oci.Runtime{Program: program, GVisor: level == GVisor}).CheckManyUsers(); err != nil {
		return fault.Input("building an image needs many user ids, and %w; or use --isolation gvisor, which needs none", err)
	}
	return nil
}

func (m *Manager) admitManyUsers(spec Spec) error {
	if !spec.ManyUsers {
		return nil
	}
	if spec.From != "" || spec.Cache != "" || !spec.Root.IsHost() {
		return errors.New("a sandbox with many users cannot share files with others: it takes no snapshot, cache or prepared root")
	}
	return m.CheckManyUsers(spec.Level)
}

// systemMounts adds the places where root's programs keep their state.
func (s *Sandbox) systemMounts(mounts []driver.Mount) ([]driver.Mount, error) {
	for _, name := range []string{"var", "run"} {
		source := filepath.Join(s.dir, dataDir, name)
		if err := driver.MkdirOwned(source); err != nil {
			return nil, err
		}
		mounts = append(mounts, driver.Mount{Source: source, Target: "/" + name, Access: driver.Writable})
	}
	return mounts, nil
}

// BundleEnv has tools trust the authorities in a file.
func BundleEnv(file string) []string { return bundleEnv(file) }
