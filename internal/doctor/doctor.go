// Package doctor tries what caulk needs from a machine, says how to mend what
// fails, and on request does it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/kit"
	"github.com/caulk-project/caulk/internal/text"
)

// Check is one thing that was tried.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	// Remedy says what to do about a failure.
	Remedy string `json:"remedy,omitempty"`
	// Optional means that a failure leaves the machine healthy.
	Optional bool `json:"optional,omitempty"`

	install []installStep
}

// Doctor examines a machine.
type Doctor struct {
	Manager *sandbox.Manager
	Levels  []sandbox.Level
	// Clang asks for the tools that hunting in C, C++ and Rust needs.
	Clang bool
	// Deep checks every guarantee at each level that works.
	Deep bool
	// Emit reports progress. It may be nil.
	Emit run.Emit
	// Buildah makes it a failure that Dockerfiles cannot be built.
	Buildah bool
}

// Examine runs every check. Each level is judged by really using it.
func (d Doctor) Examine(ctx context.Context) []Check {
	checks := []Check{checkGo(ctx), checkGit(ctx)}
	for _, level := range d.Levels {
		check := d.checkLevel(ctx, level)
		if checks = append(checks, check); check.OK && d.Deep {
			checks = append(checks, d.checkGuarantees(ctx, level)...)
		}
	}
	if runtime.GOOS == "linux" && d.Levels[0] != sandbox.MicroVM || d.Buildah {
		check := d.checkBuildah(ctx)
		if check.Optional = !d.Buildah; check.Optional {
			check.install = nil
		}
		checks = append(checks, check)
	}
	if d.Clang {
		checks = append(checks, d.checkClang(ctx))
	}
	return checks
}

func checkGo(ctx context.Context) Check {
	env, err := gotool.ReadEnv(ctx)
	switch {
	case errors.Is(err, gotool.ErrNoGo):
		return Check{Name: "go", Optional: true, Detail: "not installed; only Go projects need it, and compiling gVisor", Remedy: "install Go 1.22 or newer from go.dev, and put it on PATH"}
	case err != nil:
		return Check{Name: "go", Detail: err.Error(), Remedy: "install Go 1.22 or newer from go.dev, put it on PATH, and see that `go env` works"}
	case version.Compare("go"+env.Version, "go1.22") < 0:
		return Check{Name: "go", Detail: "Go " + env.Version + " is too old", Remedy: "install Go 1.22 or newer from go.dev"}
	case len(env.Proxies) == 0:
		return Check{Name: "go", Detail: "GOPROXY names no proxy, and sandboxes fetch modules only through one", Remedy: "run `go env -u GOPROXY`, or set it to your mirror"}
	}
	return Check{Name: "go", OK: true, Detail: fmt.Sprintf("%s, GOTOOLCHAIN=%s", env.Version, env.Toolchain)}
}

func checkGit(ctx context.Context) Check {
	out, err := exec.CommandContext(ctx, "git", "--version").Output()
	if err != nil {
		return withInstall(Check{Name: "git", Detail: "git is not installed"}, systemPackage("git"))
	}
	return Check{Name: "git", OK: true, Detail: strings.TrimSpace(strings.TrimPrefix(string(out), "git version "))}
}

// installFor returns what installs a level's program, if caulk knows how.
func (d Doctor) installFor(level sandbox.Level) []installStep {
	switch name := d.Manager.Driver(level); {
	case runtime.GOOS != "linux":
	case name == sandbox.QEMU && runtime.GOARCH == "amd64":
		return systemPackages("qemu-system-x86 e2fsprogs", "qemu-system-x86 e2fsprogs")
	case name == sandbox.OCI && level == sandbox.GVisor:
		return buildRunsc(d.Manager.Programs)
	case name == sandbox.OCI:
		return systemPackage("runc")
	}
	return nil
}

func (d Doctor) checkLevel(ctx context.Context, level sandbox.Level) Check {
	check, install := Check{Name: string(level)}, d.installFor(level)
	program, err := d.Manager.FindEngine(level)
	if level == sandbox.MicroVM && err == nil {
		_, err = kit.FindFormatter()
	}
	if err != nil {
		if check.Detail, check.Remedy, _ = strings.Cut(err.Error(), "; "); install != nil {
			check = withInstall(check, install)
		}
		if level == sandbox.GVisor {
			check.Detail += "; only hunts and agents need it"
			if install == nil && runtime.GOOS == "linux" && d.Manager.Driver(level) == sandbox.OCI {
				check.Remedy = "put gVisor's runsc on PATH (see gvisor.dev), or install Go, with which `caulk doctor --install` compiles it"
			}
		}
		if level == sandbox.MicroVM {
			check.Remedy = strings.Replace(check.Remedy, "--install`", "--install --isolation microvm`", 1)
		}
		return check
	}
	memory, err := d.exercise(ctx, level)
	if err == nil {
		_, version := d.Manager.Engine(ctx, level)
		check.OK, check.Detail = true, fmt.Sprintf("%s %s; %s", program, version, memory)
		return check
	}
	check.Detail = strings.TrimSuffix(err.Error(), "\n"+sandbox.DoctorAdvice)
	if d.Manager.Driver(level) != sandbox.OCI { // their errors have the next step
		check.Detail, check.Remedy, _ = strings.Cut(check.Detail, "; ")
		return check
	}
	if check.Remedy = kernelRemedy(check.Detail, d.Manager.Dir); check.Remedy != "" {
		return check
	}
	if level == sandbox.GVisor && !strings.HasPrefix(program, d.Manager.Programs) {
		return withInstall(check, install)
	}
	check.Remedy = "caulk needs Linux 5.12 or newer, and runc 1.1 or newer; inside a container, that container needs --privileged"
	return check
}

// exercise does what a run does: it writes in a sandbox, saves that, and starts another from it.
func (d Doctor) exercise(ctx context.Context, level sandbox.Level) (memory string, err error) {
	const snapshot sandbox.Snapshot = "doctor"
	scratch, discard, err := d.Manager.Scratch(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = discard() }() // gc tries again
	scratch.Emit = d.Manager.Emit
	use := func(from sandbox.Snapshot, line string, then func(*sandbox.Sandbox) error) error {
		box, err := scratch.Start(ctx, sandbox.Spec{Level: level, From: from, Limits: sandbox.Limits{Timeout: 5 * time.Minute}})
		if err != nil {
			return err
		}
		defer box.Close()
		var complaint text.Excerpt
		if status, err := box.Exec(sandbox.Command{Args: sandbox.Shell(line), Stdout: &complaint}); err != nil {
			return err
		} else if status != 0 {
			return fmt.Errorf("`%s` fails in the sandbox: %s", line, &complaint)
		}
		return then(box)
	}
	if err := use("", "cp /bin/sh sh; ./sh -c true; ls -l >/dev/null", func(box *sandbox.Sandbox) error { return box.SaveAs(snapshot) }); err != nil {
		return "", err
	}
	line := "rm sh; touch new"
	if level == sandbox.MicroVM {
		line += "; docker version >/dev/null"
	}
	err = use(snapshot, line, func(box *sandbox.Sandbox) error {
		memory = map[string]string{
			driver.ByCgroup: "a cgroup limits memory", driver.ByMachine: "Docker runs inside",
			driver.ByWatching: "caulk measures memory to limit it",
		}[box.MemoryEnforcement()]
		return nil
	})
	return memory, err
}

// kernelRemedy recognises settings that no installation mends.
func kernelRemedy(failure, dir string) string {
	is := func(setting, value string) bool {
		data, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(setting, ".", "/"))
		return strings.TrimSpace(string(data)) == value
	}
	switch ordinary := os.Geteuid() != 0; {
	case is("user.max_user_namespaces", "0"):
		return "allow user namespaces: sudo sysctl -w user.max_user_namespaces=15000"
	case ordinary && is("kernel.unprivileged_userns_clone", "0"):
		return "allow user namespaces: sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case ordinary && is("kernel.apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces: give the engine a profile with `userns,`, or run sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
	case strings.Contains(failure, `"overlay"`), strings.Contains(failure, "./sh"), strings.Contains(failure, "read-only file system"):
		return dir + " cannot hold sandboxes; set CAULK_HOME to a writable directory on a local ext4, XFS or Btrfs disk that allows programs"
	}
	return ""
}
