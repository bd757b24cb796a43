package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/caulk-project/caulk/internal/egress/splice"
	"github.com/caulk-project/caulk/internal/sandbox/guest/first"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
	"github.com/caulk-project/caulk/internal/tree"
)

type server struct {
	network *network
	limit   atomic.Pointer[processLimit]
	// kills maps a command's ID to a channel. The order to kill may overtake the command.
	kills sync.Map
}

func (s *server) killOf(id int64) chan struct{} {
	kill, _ := s.kills.LoadOrStore(id, make(chan struct{}))
	return kill.(chan struct{})
}

type stdio struct {
	io.Reader
	io.WriteCloser
}

// Main runs the guest, and returns its exit status.
func Main() int {
	if os.Getppid() != 1 || os.Getenv(first.Variable) == "" {
		fmt.Fprintln(os.Stderr, "caulk: this command is only for the inside of a sandbox")
		return 2
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		return 1
	}
	return 0
}

func serve() error {
	if err := harden(); err != nil {
		return err
	}
	if os.Getuid() == 0 {
		shareDevices()
	}
	session, err := wire.Connect(stdio{os.Stdin, os.Stdout}, false)
	if err != nil {
		return err
	}
	s := &server{network: newNetwork(session)}
	for {
		stream, err := session.Accept()
		if err != nil {
			return nil //nolint:nilerr // the end of the stream is the order to exit
		}
		go s.handle(stream)
	}
}

func (s *server) handle(stream net.Conn) {
	defer stream.Close()
	request, err := wire.Receive[wire.Request](stream, wire.MaxFromHost)
	if err != nil {
		return
	}
	var reply wire.Reply
	switch request.Op {
	case wire.OpSetup:
		s.limit.Store(newProcessLimit(request))
		reply = wire.ReplyTo(errors.Join(os.MkdirAll(request.Dir, 0o750), s.network.start(request)))
	case wire.OpExec:
		reply = execute(stream, request, s.limit.Load(), s.killOf(request.ID))
		s.kills.Delete(request.ID)
	case wire.OpKill:
		close(s.killOf(request.ID))
	case wire.OpPut:
		reply = wire.ReplyTo(put(stream, request.Dir))
	case wire.OpCollect:
		edits, err := collect(request)
		if wire.Send(stream, wire.ReplyTo(err)) == nil && err == nil {
			_ = edits.WriteTar(stream) // the host sees a stream that was cut short
		}
		return
	case wire.OpReach:
		reach(stream, request.Port)
		return
	default:
		reply = wire.ReplyTo(fmt.Errorf("unknown request %q", request.Op))
	}
	_ = wire.Send(stream, reply)
}

func put(stream io.Reader, dir string) error {
	defer func() { _, _ = io.Copy(io.Discard, stream) }() // the host listens only once it has sent everything
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return tree.Extract(stream, root)
}

func collect(request wire.Request) (_ tree.Edits, err error) {
	dir, base := request.Dir, request.Sums
	names := slices.AppendSeq(request.Args, maps.Keys(base))
	if !request.Only {
		names, err = tree.Walk(dir)
	}
	if err != nil && (len(base) > 0 || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	if len(names)+len(base) == 0 {
		return nil, nil
	}
	files, err := tree.FromDir(dir, names)
	if err != nil {
		return nil, err
	}
	sums, err := files.Sums()
	if err != nil {
		return nil, err
	}
	edits := tree.Edits{}
	for name := range base {
		if sums[name] == "" {
			edits[name] = nil
		}
	}
	for name, sum := range sums {
		if base[name] != sum {
			edits[name] = files.File(name)
		}
	}
	return edits, nil
}

func reach(stream net.Conn, port uint16) {
	local, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		local, err = net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv6loopback, Port: int(port)})
	}
	if sent := wire.Send(stream, wire.ReplyTo(err)); err == nil && sent == nil {
		splice.Join(context.Background(), stream, local)
	}
}
