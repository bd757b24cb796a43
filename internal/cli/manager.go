package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/vm/kit"
)

// sandboxes returns the manager that the settings describe.
func (a *app) sandboxes() *sandbox.Manager {
	if a.manager != nil {
		return a.manager
	}
	machines := a.settings.MicroVM
	a.manager = &sandbox.Manager{
		Dir: a.dirs.Sandboxes(), Programs: a.dirs.Programs(), Containers: a.settings.Containers.Driver, Emit: a.emit(),
		Machines: sandbox.Machines{
			Driver: machines.Driver, CPUs: int(machines.CPUs), Images: a.servedImages,
			Recipe: kit.Recipe{Kernel: machines.Kernel, Modules: machines.Modules, Tools: machines.Tools},
		},
	}
	if system := a.systemImage(); system != "" {
		a.manager.System = a.systemRoot(system)
	}
	return a.manager
}

// systemImage has what fixing Go needs, where the host has no Linux programs to show.
func (a *app) systemImage() string {
	if runtime.GOOS == "linux" {
		return a.settings.Containers.System
	}
	return cmp.Or(a.settings.Containers.System, "golang:1")
}

// systemRoot looks the image's tag up once.
func (a *app) systemRoot(name string) func(context.Context) (sandbox.Root, error) {
	var mu sync.Mutex
	var root sandbox.Root
	return func(ctx context.Context) (sandbox.Root, error) {
		mu.Lock()
		defer mu.Unlock()
		if !root.IsHost() {
			return root, nil
		}
		policy, err := a.given.rules(a.settings.Egress)
		if err != nil {
			return root, err
		}
		roots := image.Roots{Manager: a.manager, Policy: image.Registries{Policy: policy}.Naming(name).Policy, Mirrors: a.settings.Images.Mirrors, Emit: a.emit()}
		if image.IsPath(name) {
			root, err = roots.Load(ctx, name)
		} else {
			root, err = roots.Prepare(ctx, config.Root{Image: name}, nil)
		}
		if err != nil {
			return root, fmt.Errorf("containers.system: %w", err)
		}
		return root, nil
	}
}

func (a *app) servedImages(spec sandbox.Spec, other http.Handler) http.Handler {
	policy, _ := a.given.rules(a.settings.Egress) // the command has reported a wrong one
	served := &image.Served{
		Registries: image.Registries{Policy: policy, Mirrors: a.settings.Images.Mirrors, BlobCache: a.dirs.Blobs()},
		Patterns:   a.settings.MicroVM.Images, Exact: spec.Images, Room: spec.Limits.Disk, Other: other,
	}
	if spec.Gate != nil {
		served.Registries.LogEgress, served.Quota = spec.Gate.Log, spec.Gate.Quota
	}
	return served
}

// chooseDrivers lays --driver over the settings, and checks their names.
func (a *app) chooseDrivers(cmd *cobra.Command) error {
	chosen := ""
	if flag := cmd.Flags().Lookup("driver"); flag != nil {
		chosen = flag.Value.String()
	}
	for _, kind := range []struct {
		setting string
		driver  *string
		known   []string
	}{
		{"containers.driver", &a.settings.Containers.Driver, sandbox.ContainerDrivers()},
		{"microvm.driver", &a.settings.MicroVM.Driver, sandbox.MachineDrivers()},
	} {
		if *kind.driver = strings.ToLower(*kind.driver); *kind.driver != "" && !slices.Contains(kind.known, *kind.driver) {
			return fault.Input("%s: %s: there is no driver %q; choose from %s", a.settings.File, kind.setting, *kind.driver, strings.Join(kind.known, ", "))
		}
		if slices.Contains(kind.known, chosen) {
			*kind.driver = chosen
		}
	}
	// Whoever names a virtual machine's driver must not be given a container.
	if level := cmd.Flags().Lookup("isolation"); slices.Contains(sandbox.MachineDrivers(), chosen) {
		if given := level.Value.String(); given != "" && given != string(sandbox.MicroVM) {
			return fault.Input("--driver %s is for --isolation microvm, not %s", chosen, given)
		}
		return cmd.Flags().Set("isolation", string(sandbox.MicroVM))
	}
	return nil
}
