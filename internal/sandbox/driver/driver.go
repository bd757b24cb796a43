// Package driver is the seam between sandboxes and what isolates them. A
// driver's whole job is to start the guest, return its stream, and stop everything.
package driver

import (
	"context"
	"io"
)

// Access is what a sandbox may do to a mounted directory.
type Access int

// The kinds of access. Under gVisor, one CopyOnWrite mount makes all Writable
// ones copy-on-write too.
const (
	ReadOnly Access = iota
	CopyOnWrite
	Writable
)

// Mount shows the host's Source at Target.
type Mount struct {
	Source, Target string
	Access         Access
}

// Root describes a root file system. Paths are absolute, and outer mounts come first.
type Root struct {
	Mounts []Mount
	Files  map[string][]byte
	Links  map[string]string
}

// ChangesDir is the part of a sandbox's directory that holds what it wrote to CopyOnWrite mounts.
const ChangesDir = "changes"

// Config describes one sandbox.
type Config struct {
	// Dir is an existing private directory. Its name identifies the sandbox.
	Dir  string
	Root Root
	// ManyUsers gives it a whole system's ids, and the system calls that mount.
	ManyUsers bool

	MemoryBytes int64
	DiskBytes   int64
	Processes   int
}

// Driver starts sandboxes of one level.
type Driver interface {
	Start(context.Context, Config) (Instance, error)
	// Engine returns the name of the program that isolates, and its version.
	Engine(context.Context) (name, version string)
}

// The ways in which a memory limit is held.
const (
	ByCgroup  = "cgroup"
	ByMachine = "machine"
	// ByWatching leaves it to the caller, who must look at Usage.
	ByWatching = "watched"
)

// Instance is a started sandbox.
type Instance interface {
	// Stream is the guest's standard input and output.
	Stream() io.ReadWriteCloser
	// Stop returns once its processes are gone. It may be called again.
	Stop()
	// Log returns the end of what the engine and the guest said about themselves.
	Log() string

	MemoryLimitBy() string
	// OutOfMemory reports whether a kernel killed a process over the memory limit.
	OutOfMemory() bool
	Usage() Usage
	// Sync sees to it that the source of a Writable mount has what was written there.
	Sync(target string) error
}
