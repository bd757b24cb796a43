//go:build full

package conformance_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/docker/dockertest"
	"github.com/caulk-project/caulk/internal/sandbox/vm"
	"github.com/caulk-project/caulk/internal/sandbox/vm/firecrackertest"
)

// again marks the run that asOrdinaryUser has started, in which the engine is there already.
const again = "TEST_AS_ORDINARY_USER"

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}

func conformEngine(t *testing.T, driver string, levels ...sandbox.Level) {
	t.Helper()
	for _, level := range levels {
		manager := newManager(t)
		manager.Containers = driver
		t.Run(string(level), func(t *testing.T) { conform(t, manager, level) })
	}
}

func TestDocker(t *testing.T) {
	if os.Getenv(again) == "" {
		dockertest.Start(t, user)
		t.Run("ordinary user", func(t *testing.T) {
			asOrdinaryUser(t, "^TestDocker$", []string{again + "=1", "DOCKER_HOST=" + os.Getenv("DOCKER_HOST")})
		})
	}
	conformEngine(t, sandbox.Docker, sandbox.ContainerLevels()...)
}

func TestPodman(t *testing.T) {
	dockertest.UsePodman(t)
	if os.Geteuid() != 0 {
		conformEngine(t, sandbox.Podman, sandbox.Container)
		return
	}
	conformEngine(t, sandbox.Podman, sandbox.ContainerLevels()...)
	t.Run("ordinary user", func(t *testing.T) { asOrdinaryUser(t, "^TestPodman$", []string{withSubordinates + "=1"}) })
}

func TestQEMU(t *testing.T) {
	need(t, vm.QEMUProgram)
	conform(t, newManager(t), sandbox.MicroVM)
}

func TestQEMUAsOrdinaryUser(t *testing.T) {
	need(t, vm.QEMUProgram)
	asOrdinaryUser(t, "^TestQEMU$", nil)
}

// TestFirecrackersStandIn has QEMU boot what the driver asks of Firecracker's API.
func TestFirecrackersStandIn(t *testing.T) {
	need(t, vm.QEMUProgram)
	manager := newManager(t)
	manager.Machines.Driver, manager.Programs = sandbox.Firecracker, firecrackertest.Install(t, firecrackertest.BootQEMU)
	conform(t, manager, sandbox.MicroVM)
}

func TestFirecracker(t *testing.T) {
	if need(t, "firecracker", "jailer"); vm.CheckKVM(vm.KVMDevice) != nil {
		t.Skip(vm.CheckKVM(vm.KVMDevice))
	}
	manager := newManager(t)
	manager.Machines.Driver = sandbox.Firecracker
	conform(t, manager, sandbox.MicroVM)
}
