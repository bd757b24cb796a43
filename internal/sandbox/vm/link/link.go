// Package link is the protocol between the host and a virtual machine's first
// process. The machine's one byte stream is multiplexed, and the guest's own
// stream is one of the many.
package link

import "time"

// Command is the argument that makes the caulk binary a machine's first process.
const Command = "__vm"

// How the stream reaches a machine.
const (
	// VsockArgument, on the kernel's command line, stands for VsockPort in place of a serial port.
	VsockArgument = "caulk_vsock=1"
	VsockPort     = 1024
	// Greeting is the first byte that a machine sends.
	Greeting = '!'
)

// Places on a machine's own root disk.
const (
	// ProgramDir is where the disk with caulk is mounted.
	ProgramDir = "/.caulk/program"
	// ModulesDir has a directory of kernel modules for each purpose, to be loaded in order.
	ModulesDir = "/.caulk/modules"
	// ToolsDir has the programs that a sandbox gets, at the same path.
	ToolsDir = "/.caulk/bin"
	// SandboxDir is the sandbox's root.
	SandboxDir = "/.caulk/sandbox"
	ScratchDir = "/.caulk/scratch"
	// DockerScript turns into the Docker daemon.
	DockerScript = "/.caulk/docker.sh"
	Busybox      = "/.caulk/busybox"
)

// Places in a sandbox.
const (
	// SystemDir shows the root disk, for the libraries of the programs in ToolsDir.
	SystemDir    = "/.caulk/system"
	DockerSocket = "/.caulk/docker.sock"
	DockerLog    = "/dev/docker.log"
	// ImagesAuthority signs for the registries that the daemon finds at ImagesProxy.
	ImagesAuthority = "/.caulk/images-authority.pem"
	ImagesProxy     = "127.0.0.1:3130"
)

// The purposes of modules.
const (
	ForFiles  = "files"
	ForSerial = "serial"
	ForVsock  = "vsock"
	ForDocker = "docker"
)

// Op is what an Order is for.
type Op string

// The host opens a stream for each order. Those that the machine opens carry Questions.
const (
	// Start gets a wire.Reply, and the stream is then the guest's.
	Start Op = "start"
	// Measure gets a Usage.
	Measure Op = "measure"
	// Export gets a list of removed paths, and a tar stream of what has changed since the last time.
	Export Op = "export"
)

// Order opens a stream of the host's.
type Order struct {
	Op Op `json:"op"`
	// Target is the layer to export.
	Target string `json:"target,omitempty"`

	Now time.Time `json:"now,omitzero"`
	// Seed tells apart the random numbers of machines that start from one saved state.
	Seed        []byte  `json:"seed,omitempty"`
	Layers      []Layer `json:"layers,omitempty"`
	MemoryBytes int64   `json:"memory_bytes,omitempty"`
	Processes   int     `json:"processes,omitempty"`
}

// Layer is a directory of the sandbox that can be written. What is written goes to the machine's own disk.
type Layer struct {
	Target string `json:"target"`
	Empty  bool   `json:"empty,omitempty"`
}

// Usage is what a machine says of itself. It only names a limit: the machine's size enforces it.
type Usage struct {
	OutOfMemory bool  `json:"out_of_memory,omitempty"`
	DiskBytes   int64 `json:"disk_bytes,omitempty"`
}

// Ask is the kind of a Question.
type Ask string

// Each gets an Answer. That to Read is followed by a frame of bytes, unless it has an error.
const (
	Stat Ask = "stat"
	List Ask = "list"
	Read Ask = "read"
)

// MaxRead bounds a Question's Size.
const MaxRead = 1 << 20

// Question asks about a file of the sandbox's root.
type Question struct {
	Ask    Ask    `json:"ask"`
	Path   []byte `json:"path"` // a name need not be UTF-8
	Offset int64  `json:"offset,omitempty"`
	Size   int    `json:"size,omitempty"`
}

// Answer has one entry for Stat, and a directory's for List.
type Answer struct {
	Errno   uint32  `json:"errno,omitempty"`
	Entries []Entry `json:"entries,omitempty"`
}

// Entry describes a file, a directory or a symlink.
type Entry struct {
	Name []byte `json:"n,omitempty"`
	// Mode is as in stat(2).
	Mode uint32 `json:"m"`
	Size int64  `json:"s,omitempty"`
	// Modified is in nanoseconds since 1970.
	Modified int64 `json:"t,omitempty"`
	// Owned means that it is the sandbox's user's, and not root's.
	Owned  bool   `json:"o,omitempty"`
	Target []byte `json:"l,omitempty"`
}
