package sandbox

import (
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox/oci"
	"github.com/caulk-project/caulk/internal/text"
)

// Level is a strength of isolation.
type Level string

// The levels, weakest first.
const (
	Container Level = "container"
	GVisor    Level = "gvisor"
)

// Levels lists the levels, weakest first.
func Levels() []Level { return []Level{Container, GVisor} }

// ParseLevel reads a level's name. Empty means Container, the least there is.
func ParseLevel(name string) (Level, error) {
	switch level := Level(strings.ToLower(name)); level {
	case "":
		return Container, nil
	case Container, GVisor:
		return level, nil
	}
	return "", fault.Input("there is no isolation level %q; use container or gvisor", name)
}

// Stronger returns the stronger of two levels.
func Stronger(a, b Level) Level {
	if slices.Index(Levels(), b) > slices.Index(Levels(), a) {
		return b
	}
	return a
}

// Engine returns the name of the program that provides the level.
func (l Level) Engine() string {
	if l == GVisor {
		return "runsc"
	}
	return "runc"
}

// FindEngine returns the program for a level: the one that `caulk doctor
// --install` built, or else the system's.
func (m *Manager) FindEngine(level Level) (string, error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("sandboxes need Linux, and this is %s; run this command on a Linux machine", runtime.GOOS)
	}
	name := level.Engine()
	for _, candidate := range []string{filepath.Join(m.Programs, name), name, "/usr/local/sbin/" + name, "/usr/sbin/" + name} {
		if program, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(program)
		}
	}
	return "", fmt.Errorf("%s isolation needs %s, which is not installed; run `caulk doctor --install`", level, name)
}

// acceptEngine tries a runsc the first time it is used. Some, Debian 12's among
// them, start well and then fail ls and stat; the version does not tell which.
func (s *Sandbox) acceptEngine(program string) error {
	marker, accepted, err := s.manager.acceptance(s.spec.Level, program)
	if accepted || err != nil {
		return err
	}
	var complaint text.Excerpt
	status, err := s.Exec(Command{Args: Shell("{ ls -ld /usr; stat /usr; } >/dev/null"), Stdout: &complaint, Service: true})
	if err != nil {
		return err
	}
	if status != 0 {
		return fmt.Errorf("%s cannot run ls and stat: %s", program, text.Line(complaint.String()))
	}
	return disk.Write(marker, nil)
}

// acceptEngineForRoot has a runsc tried on the host's system before it runs
// another root, whose programs must not decide the verdict.
func (m *Manager) acceptEngineForRoot(ctx context.Context, spec Spec, program string) error {
	if spec.Root.IsHost() {
		return nil
	}
	if _, accepted, err := m.acceptance(spec.Level, program); accepted || err != nil {
		return err
	}
	trial, err := m.Start(ctx, Spec{Level: spec.Level})
	if err != nil {
		return err
	}
	return trial.Close()
}

// acceptance returns the file that marks an engine as accepted, and whether it is.
func (m *Manager) acceptance(level Level, program string) (marker string, accepted bool, _ error) {
	info, err := os.Stat(program)
	if err != nil || level != GVisor {
		return "", err == nil, err
	}
	identity := sha256.Sum256(fmt.Append(nil, program, info.Size(), info.ModTime().UnixNano()))
	marker = filepath.Join(m.Dir, "accepted", fmt.Sprintf("%x", identity[:8]))
	_, err = os.Stat(marker)
	return marker, err == nil, nil
}

// EngineVersion returns the first line that a level's program prints about itself.
func (m *Manager) EngineVersion(ctx context.Context, level Level) string {
	program, err := m.FindEngine(level)
	if err != nil {
		return ""
	}
	out, _ := exec.CommandContext(ctx, program, "--version").Output()
	first, _, _ := strings.Cut(string(out), "\n")
	if info, err := buildinfo.ReadFile(program); err == nil && strings.HasSuffix(first, "VERSION_MISSING") {
		return info.Main.Version // a runsc from `go install` does not know its own
	}
	return strings.TrimPrefix(first, level.Engine()+" version ")
}

func (m *Manager) runtimeFor(level Level) (oci.Runtime, error) {
	program, err := m.FindEngine(level)
	return oci.Runtime{Program: program, GVisor: level == GVisor}, err
}
