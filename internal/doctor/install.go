package doctor

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// runscModule is a runsc that passes the probe and builds without cgo.
const runscModule = "gvisor.dev/gvisor/runsc@v0.0.0-20260224225140-573d5e7127a8"

type installStep struct {
	env, args []string
	// isSlow holds for a compilation, which goes last.
	isSlow bool
}

func (s installStep) String() string {
	return text.ShellCommand(append(slices.Clip(s.env), s.args...))
}

// buildRunsc returns nil without Go.
func buildRunsc(dir string) []installStep {
	if _, err := exec.LookPath("go"); err != nil {
		return nil
	}
	return []installStep{{env: []string{"CGO_ENABLED=0", "GOBIN=" + dir}, args: []string{"go", "install", runscModule}, isSlow: true}}
}

// systemPackage returns nil where caulk knows none of the package managers.
func systemPackage(name string) []installStep { return systemPackages(name, name) }

// systemPackages takes Debian's names for some packages, and those of the other distributions.
func systemPackages(debian, name string) []installStep {
	for _, commands := range [][]string{
		{"apt-get update -qq", "apt-get install -y -qq --no-install-recommends " + debian},
		{"dnf install -y " + name}, {"zypper install -y " + name},
		{"pacman -S --noconfirm " + name}, {"apk add " + name},
	} {
		if _, err := exec.LookPath(strings.Fields(commands[0])[0]); err != nil {
			continue
		}
		var steps []installStep
		for _, command := range commands {
			if os.Geteuid() != 0 {
				command = "sudo " + command
			}
			steps = append(steps, installStep{args: strings.Fields(command)})
		}
		return steps
	}
	return nil
}

func withInstall(check Check, steps []installStep) Check {
	check.install, check.Remedy = steps, "install it with your system's package manager"
	if len(steps) > 0 {
		commands := make([]string, len(steps))
		for i, step := range steps {
			commands[i] = step.String()
		}
		check.Remedy = "run `caulk doctor --install`, which runs: " + strings.Join(commands, " && ")
	}
	return check
}

// Install mends the checks that it can, saying first what it will run, and
// reports whether there were any.
func Install(ctx context.Context, checks []Check, stdin io.Reader, output io.Writer, emit run.Emit) (bool, error) {
	var quick, slow []installStep
	for _, check := range checks {
		for _, step := range check.install {
			if step.isSlow {
				slow = append(slow, step)
			} else if !slices.ContainsFunc(quick, func(other installStep) bool { return other.String() == step.String() }) {
				quick = append(quick, step)
			}
		}
	}
	steps := slices.Concat(quick, slow)
	if len(steps) == 0 {
		return false, nil
	}
	fmt.Fprintln(output, "To install what is missing, caulk will now run:")
	for _, step := range steps {
		fmt.Fprintln(output, " ", step)
	}
	scratch, err := os.MkdirTemp("", "caulk-install-") // go leaves its own behind when it is interrupted
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(scratch)
	for _, step := range steps {
		cmd := exec.CommandContext(ctx, step.args[0], step.args[1:]...)
		cmd.Dir, cmd.Env = "/", slices.Concat(os.Environ(), step.env, []string{"GOTMPDIR=" + scratch})
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, output, output
		work := func() (string, error) { return "", cmd.Run() }
		if step.isSlow {
			fmt.Fprintln(output, "Compiling gVisor takes a few minutes, once. Only hunts and agents need it, so you can scan and fix meanwhile.")
			err = emit.Step("compile gVisor", work)
		} else {
			_, err = work()
		}
		if err != nil {
			return true, fmt.Errorf("`%s` failed: %w; mend what it says, or have an administrator run it", step, err)
		}
	}
	return true, nil
}
