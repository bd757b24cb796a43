// Package docker is the sandbox driver for Docker and Podman. It gives a
// container no network and no socket, and speaks to the guest through the client's standard streams.
package docker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// The engines, by their clients' names.
const (
	Docker = "docker"
	Podman = "podman"
)

// Engine is a Docker or Podman that answers.
type Engine struct {
	// Program is the client, which finds the engine as it does for the operator.
	Program string `json:"program"`
	Podman  bool   `json:"podman"`
	// Runtime is gVisor's, or empty for the engine's default.
	Runtime string `json:"runtime,omitempty"`
	// Skeletons keeps root directories between containers.
	Skeletons string `json:"-"`

	version                     string
	rootless                    bool
	limitsMemory, limitsThreads bool
	gVisorRuntime               string
}

// info has the fields of both engines' descriptions of themselves.
type info struct {
	ServerVersion          string
	ServerErrors           []string
	MemoryLimit, PidsLimit bool
	SecurityOptions        []string
	Runtimes               map[string]struct{ Path, RuntimeType string }

	Host *struct {
		CgroupVersion     string
		CgroupControllers []string
		Security          struct{ Rootless, SeccompEnabled bool }
	}
	Version struct{ Version string }
}

// Connect asks an engine what it can do. A docker that is Podman in disguise is taken for what it is.
func Connect(ctx context.Context, program string) (Engine, error) {
	e := Engine{Program: program}
	var i info
	out, err := e.run(ctx, nil, "info", "--format", "{{json .}}")
	if err == nil {
		err = json.Unmarshal(out, &i)
	}
	if err == nil && len(i.ServerErrors) > 0 {
		err = errors.New(text.Line(i.ServerErrors[0]))
	}
	if err != nil {
		return e, fmt.Errorf("%s does not answer: %w; start it, and see that `%[1]s info` works", filepath.Base(program), err)
	}
	has := func(option string) bool {
		return slices.ContainsFunc(i.SecurityOptions, func(o string) bool { return strings.HasPrefix(o, "name="+option) && !strings.Contains(o, "unconfined") })
	}
	seccomp := has("seccomp")
	e.version, e.limitsMemory, e.limitsThreads = i.ServerVersion, i.MemoryLimit, i.PidsLimit
	if e.Podman = i.Host != nil; e.Podman {
		e.version, e.rootless, seccomp = i.Version.Version, i.Host.Security.Rootless, i.Host.Security.SeccompEnabled
		controls := func(name string) bool {
			return slices.Contains(i.Host.CgroupControllers, name) && (!e.rootless || i.Host.CgroupVersion == "v2")
		}
		e.limitsMemory, e.limitsThreads = controls("memory"), controls("pids")
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(i.Runtimes))) {
		if runtime := i.Runtimes[name]; filepath.Base(runtime.Path) == "runsc" || strings.Contains(runtime.RuntimeType, ".runsc.") {
			e.gVisorRuntime = name
		}
	}
	switch {
	case has("rootless"):
		return e, fault.Input("rootless Docker can give a sandbox its files only as root; use --driver podman or --driver oci, which need no privileges either")
	case !seccomp:
		return e, fault.Input("%s runs containers without a seccomp profile; turn that on in its settings, or use --driver oci", e.name())
	case !e.limitsThreads && !e.rootless:
		return e, fault.Input("%s cannot limit processes, as it has no pids cgroup; use --driver oci", e.name())
	}
	return e, nil
}

// WithGVisor returns an engine that runs containers under runsc. Podman takes the host's, and Docker one that it knows.
func (e Engine) WithGVisor(hostRunsc string) (Engine, error) {
	if e.Runtime = e.gVisorRuntime; e.Podman {
		e.Runtime = hostRunsc
	}
	switch {
	case e.Runtime == "" && e.Podman:
		return e, errors.New("gvisor isolation needs runsc, which is not installed; run `caulk doctor --install`")
	case e.Runtime == "":
		return e, errors.New("gvisor isolation needs runsc, and Docker has no such runtime; add it with `runsc install`, and restart Docker")
	case e.rootless:
		return e, errors.New("rootless Podman cannot run gVisor; use --driver oci, which can without privileges")
	}
	return e, nil
}

func (e Engine) name() string {
	if e.Podman {
		return Podman
	}
	return Docker
}

// Engine names the engine.
func (e Engine) Engine(context.Context) (name, version string) {
	if e.Runtime != "" {
		return e.name(), e.version + " with runsc"
	}
	return e.name(), e.version
}

func (e Engine) command(ctx context.Context, args ...string) *exec.Cmd {
	if e.Podman && e.Runtime != "" { // without the flag it would have no loopback
		args = append([]string{"--runtime", e.Runtime, "--runtime-flag", "network=none"}, args...)
	}
	cmd := exec.CommandContext(ctx, e.Program, args...)
	cmd.Dir = "/"
	return cmd
}

func (e Engine) run(ctx context.Context, input io.Reader, args ...string) ([]byte, error) {
	var complaint text.Excerpt
	cmd := e.command(ctx, args...)
	cmd.Stdin, cmd.Stderr = input, &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s (%w)", text.Line(complaint.String()), err)
	}
	return bytes.TrimSpace(out), nil
}
