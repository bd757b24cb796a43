// Package wire is the protocol between the host and a sandbox's guest. One byte
// stream is multiplexed into many, and each of those opens with a Request.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/caulk-project/caulk/internal/sandbox/guest/first"
)

// The guest's view of the world.
const (
	GuestProgram = first.Program
	// GuestCommand is the argument that makes the caulk binary a guest.
	GuestCommand = first.Command
	// GuestEnv makes the caulk binary start as a sandbox's first process.
	GuestEnv = first.Variable + "=1"
	// RootGuestEnv takes its place in a sandbox whose commands run as root.
	RootGuestEnv = first.Variable + "=" + first.StayRoot
	// PlainGuestEnv takes its place where the first process is an ordinary user already.
	PlainGuestEnv = first.Variable + "=" + first.StayUser
	WorkDir       = "/work"
	HomeDir       = "/home/caulk"
	// GateBundle has the authorities of a sandbox whose gate ends TLS.
	GateBundle = "/.caulk/ca-bundle.pem"
	// UserID owns every file and process that commands can touch.
	UserID       = first.UserID
	ProxyAddress = "127.0.0.128:3128"
	// RoutedRange has the guest's addresses where containers must reach them, and
	// Gateway its DNS, its proxy and the host's loopback. The range is reserved, and in no use elsewhere.
	RoutedRange = "198.18.0.0/15"
	Gateway     = "198.18.0.1"
	GatewayName = "host.docker.internal"
	// GuestProcesses is the room above the process limit for the guest's own threads.
	GuestProcesses = 128
)

// Connect starts a session on stream. Either side may open streams on it.
func Connect(stream io.ReadWriteCloser, host bool) (*yamux.Session, error) {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false // the stream is local, and its end is seen at once
	config.MaxStreamWindowSize = 1 << 20
	config.ConnectionWriteTimeout = time.Hour // a busy sandbox is the time limit's business
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0 // a half-closed stream carries a command's output
	config.LogOutput = io.Discard
	if host {
		return yamux.Client(&withoutPings{ReadWriteCloser: stream}, config)
	}
	return yamux.Server(stream, config)
}

// Op is what a stream is for.
type Op string

// The host opens the first six, the guest the rest.
const (
	OpSetup   Op = "setup"
	OpExec    Op = "exec"    // input follows; output frames and a Reply come back
	OpKill    Op = "kill"    // ends the command with the same ID, and its process group
	OpPut     Op = "put"     // a tar stream follows
	OpCollect Op = "collect" // a Reply and a tar stream come back
	OpReach   Op = "reach"   // after a Reply, the stream is a connection to Port on the guest's loopback
	OpLookup  Op = "lookup"
	OpDial    Op = "dial"  // after a Reply, the stream is the connection
	OpProxy   Op = "proxy" // the stream is a connection to the host's HTTP proxy
)

// Request opens a stream.
type Request struct {
	Op Op `json:"op"`

	// Processes is the most processes and threads that commands may have.
	Processes int `json:"processes,omitempty"`
	// SharedUser means that the kernel counts processes outside the sandbox as its user's too.
	SharedUser bool `json:"shared_user,omitempty"`
	// Routed means that RoutedRange is local.
	Routed bool `json:"routed,omitempty"`
	// Forward lists destinations on the host's loopback, as HOST:PORT.
	Forward []string `json:"forward,omitempty"`

	// ID names a command that may be killed.
	ID   int64    `json:"id,omitempty"`
	Args []string `json:"args,omitempty"`
	// Dir is where a command runs, and for other requests the directory of the files.
	Dir string   `json:"dir,omitempty"`
	Env []string `json:"env,omitempty"`
	// Merge sends standard error into standard output, in order.
	Merge bool `json:"merge,omitempty"`

	// Sums describes the tree to compare the workspace with.
	Sums map[string]string `json:"sums,omitempty"`
	// Only limits the comparison to the files in Sums, and those in Args.
	Only bool `json:"only,omitempty"`

	Port uint16 `json:"port,omitempty"`

	// Target is the name to look up, or the HOST:PORT to dial.
	Target string `json:"target,omitempty"`
}

// Reply answers a Request.
type Reply struct {
	Error string   `json:"error,omitempty"`
	Ports []uint16 `json:"ports,omitempty"`
	// Status is a command's exit status, 128+n after signal n.
	Status       int  `json:"status,omitempty"`
	ProcessLimit bool `json:"process_limit,omitempty"`
	MemoryLimit  bool `json:"memory_limit,omitempty"`
}

// The exit statuses that a shell would give.
const (
	StatusCannotRun = 126
	StatusNotFound  = 127
	StatusSignalled = 128
)

// ReplyTo reports the outcome of a request.
func ReplyTo(err error) Reply {
	if err != nil {
		return Reply{Error: err.Error()}
	}
	return Reply{}
}

// Kind is the type of a frame.
type Kind byte

// The kinds of frame.
const (
	Message Kind = iota + 1
	Stdout
	Stderr
)

// The largest frames that each side accepts.
const (
	MaxFromGuest = 128 << 10
	MaxFromHost  = 256 << 20
)

const headerBytes = 5

// WriteFrame sends a frame in one write.
func WriteFrame(w io.Writer, kind Kind, payload []byte) error {
	frame := make([]byte, headerBytes, headerBytes+len(payload))
	frame[0] = byte(kind)
	binary.BigEndian.PutUint32(frame[1:], uint32(len(payload))) //nolint:gosec // the reader bounds it
	_, err := w.Write(append(frame, payload...))
	return err
}

// ReadFrame reads a frame of at most limit bytes, and nothing beyond it.
func ReadFrame(r io.Reader, limit uint32) (Kind, []byte, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > limit {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return Kind(header[0]), payload, err
}

// Send writes a message, such as a Request or a Reply.
func Send[T any](w io.Writer, message T) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return WriteFrame(w, Message, payload)
}

// Receive reads what Send wrote.
func Receive[T any](r io.Reader, limit uint32) (T, error) {
	var message T
	kind, payload, err := ReadFrame(r, limit)
	if err != nil {
		return message, err
	}
	if kind != Message {
		return message, fmt.Errorf("unexpected frame of kind %d", kind)
	}
	err = json.Unmarshal(payload, &message)
	return message, err
}
