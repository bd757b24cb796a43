package sandbox

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
)

// Level is a strength of isolation.
type Level string

// The levels, weakest first.
const (
	Container Level = "container"
	GVisor    Level = "gvisor"
	MicroVM   Level = "microvm"
)

// Levels lists the levels, weakest first.
func Levels() []Level { return []Level{Container, GVisor, MicroVM} }

// ContainerLevels are those that need no virtual machine.
func ContainerLevels() []Level { return []Level{Container, GVisor} }

// ParseLevel reads a level's name. Empty means Container, the least there is.
func ParseLevel(name string) (Level, error) {
	switch level := Level(strings.ToLower(name)); level {
	case "":
		return Container, nil
	case Container, GVisor, MicroVM:
		return level, nil
	}
	return "", fault.Input("there is no isolation level %q; use container, gvisor or microvm", name)
}

// Below reports whether l is the weaker.
func (l Level) Below(other Level) bool {
	return slices.Index(Levels(), l) < slices.Index(Levels(), other)
}

// Stronger returns the stronger of two levels.
func Stronger(a, b Level) Level {
	if a.Below(b) {
		return b
	}
	return a
}
