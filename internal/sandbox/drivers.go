package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/docker"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/oci"
	"github.com/caulk-project/caulk/internal/sandbox/vm"
	"github.com/caulk-project/caulk/internal/sandbox/vm/kit"
)

// The drivers. The first three are for the levels of containers, and the others for MicroVM.
const (
	OCI         = "oci"
	Docker      = docker.Docker
	Podman      = docker.Podman
	QEMU        = "qemu"
	Firecracker = "firecracker"
)

// ContainerDrivers lists the drivers for ContainerLevels.
func ContainerDrivers() []string { return []string{OCI, Docker, Podman} }

// MachineDrivers lists the drivers for MicroVM.
func MachineDrivers() []string { return []string{QEMU, Firecracker} }

// Machines says how virtual machines are made.
type Machines struct {
	// Driver defaults to QEMU.
	Driver string
	kit.Recipe
	CPUs int
	// Images returns the registries that a machine's Docker daemon pulls from. It
	// passes to other the requests that are for none. Without it nothing can be pulled.
	Images func(spec Spec, other http.Handler) http.Handler `json:"-"`
}

// Driver returns the name of a level's driver.
func (m *Manager) Driver(level Level) string {
	switch {
	case level == MicroVM:
		return cmp.Or(m.Machines.Driver, QEMU)
	case m.Containers != "":
		return m.Containers
	case runtime.GOOS == "linux":
		return OCI
	case m.findProgram(Docker) == "" && m.findProgram(Podman) != "":
		return Podman
	}
	return Docker
}

// usesEngine reports whether Docker or Podman runs a level.
func (m *Manager) usesEngine(level Level) bool { return level != MicroVM && m.Driver(level) != OCI }

// ProgramFor returns the name of the program that a level is started with.
func (m *Manager) ProgramFor(level Level) string {
	switch name := m.Driver(level); {
	case name == QEMU:
		return vm.QEMUProgram
	case name != OCI:
		return name
	case level == GVisor:
		return "runsc"
	}
	return "runc"
}

// findProgram prefers what `caulk doctor --install` built to the system's.
func (m *Manager) findProgram(name string) string {
	for _, candidate := range []string{filepath.Join(m.Programs, name), name, "/usr/local/sbin/" + name, "/usr/sbin/" + name} {
		if program, err := exec.LookPath(candidate); err == nil {
			program, _ = filepath.Abs(program) // it has just been found
			return program
		}
	}
	return ""
}

// FindEngine returns the program for a level. It starts nothing.
func (m *Manager) FindEngine(level Level) (string, error) {
	name, program := m.Driver(level), m.findProgram(m.ProgramFor(level))
	switch {
	case runtime.GOOS != "linux" && !m.usesEngine(level):
		return "", fmt.Errorf("the %s driver needs Linux, and this is %s; use --driver docker or --driver podman, at container level", name, runtime.GOOS)
	case level == MicroVM && runtime.GOARCH != "amd64":
		return "", fmt.Errorf("microvm isolation needs x86-64, and this is %s; use --isolation gvisor", runtime.GOARCH)
	case program != "":
		return program, nil
	case name == OCI:
		return "", fmt.Errorf("%s isolation needs %s, which is not installed; run `caulk doctor --install`", level, m.ProgramFor(level))
	case name == QEMU:
		return "", errors.New("microvm isolation needs QEMU, which is not installed; run `caulk doctor --install --isolation microvm`")
	}
	return "", fmt.Errorf("the %s driver needs %[1]s, which is not installed; put it on PATH, or choose another --driver", name)
}

// Engine returns the name of the program that provides a level, and its version. The version is empty if the level cannot be had.
func (m *Manager) Engine(ctx context.Context, level Level) (name, version string) {
	d, err := m.DriverFor(ctx, level)
	if err != nil {
		return m.ProgramFor(level), ""
	}
	return d.Engine(ctx)
}

// DriverFor returns a level's driver. It asks an engine, or assembles a machine, once for each manager.
func (m *Manager) DriverFor(ctx context.Context, level Level) (driver.Driver, error) {
	program, err := m.FindEngine(level)
	if err != nil || m.Driver(level) == OCI {
		return oci.Runtime{Program: program, GVisor: level == GVisor, Skeletons: filepath.Join(m.Dir, rootsDir)}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.drivers[level]; known != nil && isIntact(known) {
		return known, nil
	}
	var found driver.Driver
	if level == MicroVM {
		found, err = m.machineDriver(ctx, program)
	} else {
		found, err = m.engineDriver(ctx, level, program)
	}
	if err != nil {
		return nil, err
	}
	if m.drivers == nil {
		m.drivers = map[Level]driver.Driver{}
	}
	m.drivers[level] = found
	return found, nil
}

// isIntact is false once `caulk gc` has removed what a driver boots from.
func isIntact(d driver.Driver) bool {
	machines, isMachines := d.(vm.Driver)
	return !isMachines || machines.Kit.Exists()
}

func (m *Manager) engineDriver(ctx context.Context, level Level, program string) (driver.Driver, error) {
	engine, err := docker.Connect(ctx, program)
	if engine.Skeletons = filepath.Join(m.Dir, rootsDir); err != nil || level != GVisor {
		return engine, err
	}
	return engine.WithGVisor(m.findProgram("runsc"))
}

func (m *Manager) kits() kit.Store {
	return kit.Store{Dir: cmp.Or(m.Kits, filepath.Join(m.Dir, "machines")), Step: m.Emit.Step}
}

func (m *Manager) machineDriver(ctx context.Context, program string) (driver.Driver, error) {
	guest, err := guestProgram()
	if _, missing := kit.FindFormatter(); errors.Join(err, missing) != nil {
		return nil, errors.Join(err, missing)
	}
	d := vm.Driver{CPUs: m.Machines.CPUs}
	if m.Driver(MicroVM) == Firecracker {
		if d.Monitor, err = m.firecracker(program); err != nil {
			return nil, err
		}
	}
	if err := disk.MkdirUnversioned(m.Dir); err != nil {
		return nil, err
	}
	if d.Kit, err = m.kits().Ensure(ctx, m.Machines.Recipe, guest); err != nil || d.Monitor != nil {
		return d, err
	}
	qemu, err := vm.Trial{Device: vm.KVMDevice, Dir: m.kits().Dir, Deadline: 10 * time.Second}.Settle(ctx, program, d.Kit)
	if qemu.Emulated != "" {
		qemu.Booted = filepath.Join(m.kits().Dir, "booted")
		m.Emit.Warnf("virtual machines run under software emulation, which is ten or more times slower than KVM and less of a barrier: %s", qemu.Emulated)
	}
	d.Monitor = qemu
	return d, err
}

func (m *Manager) firecracker(program string) (vm.Monitor, error) {
	program, err := filepath.EvalSymlinks(program) // the jail is named after the file itself
	if !driver.IsRoot() {
		return vm.Firecracker{Program: program}, err
	}
	jailer := m.findProgram("jailer")
	if jailer == "" {
		return nil, errors.New("root starts Firecracker only through its jailer, which is not installed; put the one from the same release on PATH")
	}
	return vm.Firecracker{Program: program, Jailer: jailer}, err
}

// RemoveMachines deletes the kernels and disks of virtual machines, and the empty images that an engine was given.
func (m *Manager) RemoveMachines(ctx context.Context) error {
	if d, err := m.DriverFor(ctx, Container); err == nil {
		if engine, isEngine := d.(docker.Engine); isEngine {
			err = engine.RemoveImages(ctx)
		}
		if err != nil {
			return err
		}
	}
	return m.kits().Remove(ctx)
}

// remove deletes a sandbox's directory, and what its driver keeps elsewhere.
func remove(dir string) error {
	docker.Remove(dir)
	return oci.Remove(dir)
}
