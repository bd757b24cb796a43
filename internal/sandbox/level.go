package sandbox

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox/oci"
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

func (m *Manager) runtimeFor(level Level) (oci.Runtime, error) {
	program, err := m.FindEngine(level)
	return oci.Runtime{Program: program, GVisor: level == GVisor}, err
}
