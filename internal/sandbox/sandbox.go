package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/docker"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const startTimeout = 2 * time.Minute

var (
	errClosed     = errors.New("the sandbox was closed")
	errGuestEnded = errors.New("the sandbox ended by itself")
)

// Sandbox is a running sandbox. Once a limit is reached it is over, and every
// method returns that LimitError.
type Sandbox struct {
	manager *Manager
	spec    Spec
	env     []string

	life context.Context //nolint:containedctx // the sandbox's lifetime, with the cause of its end
	end  context.CancelCauseFunc

	dir         string
	freeAtStart int64
	locks       []disk.Lock
	instance    driver.Instance
	session     *yamux.Session
	// disconnect ends the network, and with it every open connection.
	online     context.Context //nolint:containedctx // the network's lifetime
	disconnect context.CancelFunc
	// images is the proxy of a virtual machine's Docker daemon.
	images   http.Handler
	workers  sync.WaitGroup
	commands atomic.Int64
}

func (s *Sandbox) boot(d driver.Driver, root driver.Root) error {
	if err := s.claimDir(); err != nil {
		return err
	}
	mounts, err := s.dataMounts()
	if err != nil {
		return err
	}
	root.Mounts = append(root.Mounts, mounts...)
	if err := errors.Join(s.addOwnFiles(&root), s.addDocker(&root)); err != nil {
		return err
	}
	// Outer mounts come first, or /tmp would hide a toolchain that is installed there.
	slices.SortStableFunc(root.Mounts, func(a, b driver.Mount) int { return strings.Count(a.Target, "/") - strings.Count(b.Target, "/") })
	limits := s.spec.Limits
	s.freeAtStart = freeBytes(s.dir)
	s.instance, err = d.Start(s.life, driver.Config{
		Dir: s.dir, Root: root, MemoryBytes: limits.Memory, DiskBytes: limits.Disk, Processes: limits.Processes + wire.GuestProcesses, ManyUsers: s.spec.ManyUsers,
	})
	if err != nil {
		return err
	}
	engine, isEngine := d.(docker.Engine)
	return s.connect(wire.Request{Op: wire.OpSetup, Dir: s.resolve("."), Processes: limits.Processes, SharedUser: isEngine && engine.SharesUser(), Routed: s.HasDocker()})
}

func (s *Sandbox) connect(setup wire.Request) (err error) {
	if s.session, err = wire.Connect(s.instance.Stream(), true); err != nil {
		s.instance.Stop()
		return err
	}
	s.workers.Go(func() {
		<-s.life.Done()
		s.instance.Stop() // first, as closing waits for a guest that has stopped reading
		_ = s.session.Close()
	})
	s.workers.Go(s.watch)
	s.workers.Go(s.watchDisk)
	setup.Forward = s.serveEgress()
	defer time.AfterFunc(startTimeout, func() { s.end(fmt.Errorf("no answer within %s", startTimeout)) }).Stop()
	return s.call(setup, awaitReply)
}

// call runs one exchange with the guest. When it fails because the sandbox
// ended, the error is the reason for that.
func (s *Sandbox) call(request wire.Request, exchange func(net.Conn) error) error {
	stream, err := s.session.Open()
	if err == nil {
		defer stream.Close()
		if err = wire.Send(stream, request); err == nil {
			err = exchange(stream)
		}
	}
	if err != nil && (s.session.IsClosed() || errors.Is(err, syscall.EPIPE)) {
		s.diagnoseEnd()
	}
	if cause := context.Cause(s.life); cause != nil {
		return cause
	}
	return err
}

func (s *Sandbox) diagnoseEnd() {
	if s.life.Err() != nil {
		return
	}
	outOfMemory := s.instance.OutOfMemory() // runc removes the evidence as it exits
	s.instance.Stop()
	if outOfMemory || s.instance.OutOfMemory() {
		s.exceed(Memory)
	}
	s.end(fmt.Errorf("%w: %s", errGuestEnded, text.Block(s.instance.Log())))
}

func awaitReply(stream net.Conn) error {
	reply, err := wire.Receive[wire.Reply](stream, wire.MaxFromGuest)
	if err == nil && reply.Error != "" {
		err = errors.New(text.Line(reply.Error))
	}
	return err
}

// withinTimeout ends the sandbox unless the returned function is called in time.
func (s *Sandbox) withinTimeout() (done func() bool) {
	return time.AfterFunc(s.spec.Limits.Timeout, func() { s.exceed(Timeout) }).Stop
}

// Workspace returns where the workspace of that name is inside a sandbox.
func Workspace(name string) string { return path.Join(WorkDir, path.Base(name)) }

func (s *Sandbox) resolve(dir string) string {
	if path.IsAbs(dir) {
		return dir
	}
	return path.Join(Workspace(s.spec.Name), dir)
}

// Put carries out edits in the workspace.
func (s *Sandbox) Put(edits tree.Edits) error { return s.PutIn(".", edits) }

// PutIn is Put for any directory, which it creates if need be.
func (s *Sandbox) PutIn(dir string, edits tree.Edits) error {
	if len(edits) == 0 {
		return nil
	}
	defer s.withinTimeout()()
	return s.call(wire.Request{Op: wire.OpPut, Dir: s.resolve(dir)}, func(stream net.Conn) error {
		if err := errors.Join(edits.WriteTar(stream), stream.Close()); err != nil {
			return err
		}
		return awaitReply(stream)
	})
}

// Collect returns the tree that the workspace now holds, as checked edits to base.
func (s *Sandbox) Collect(base tree.Tree) (tree.Tree, error) { return s.CollectFrom(".", base) }

// CollectFrom is Collect for any directory. One that never existed is empty.
func (s *Sandbox) CollectFrom(dir string, base tree.Tree) (tree.Tree, error) {
	return s.collect(wire.Request{Dir: s.resolve(dir)}, base)
}

// CollectKnown is Collect for the files of base and those named, and so leaves out what builds have made.
func (s *Sandbox) CollectKnown(base tree.Tree, more []string) (tree.Tree, error) {
	return s.collect(wire.Request{Dir: s.resolve("."), Only: true, Args: more}, base)
}

func (s *Sandbox) collect(request wire.Request, base tree.Tree) (_ tree.Tree, err error) {
	request.Op = wire.OpCollect
	if request.Sums, err = base.Sums(); err != nil {
		return tree.Tree{}, err
	}
	defer s.withinTimeout()()
	var result tree.Tree
	err = s.call(request, func(stream net.Conn) error {
		if err := awaitReply(stream); err != nil {
			return err
		}
		result, err = readChanges(stream, base)
		return err
	})
	return result, err
}

func readChanges(stream io.Reader, base tree.Tree) (tree.Tree, error) {
	// Headers and padding get as much room again as the files.
	edits, err := tree.ReadEdits(io.LimitReader(stream, 2*tree.EditLimits.Bytes), tree.EditLimits)
	if err == nil {
		base, err = base.With(edits)
	}
	if err != nil {
		return tree.Tree{}, fmt.Errorf("refusing the files that the sandbox sent back: %w", err)
	}
	return base, nil
}

// Spec returns what the sandbox was started with.
func (s *Sandbox) Spec() Spec { return s.spec }

// Reach hands talk a connection to a port of the sandbox's own. One with a gate is refused, since a port of its loopback may lead out.
func (s *Sandbox) Reach(port uint16, talk func(net.Conn)) error {
	if s.spec.Gate != nil {
		return errors.New("only a sandbox with no network can be reached into")
	}
	return s.call(wire.Request{Op: wire.OpReach, Port: port}, func(stream net.Conn) error {
		if awaitReply(stream) != nil {
			return ErrNotListening
		}
		talk(stream)
		return nil
	})
}

// ErrNotListening means that nothing in the sandbox takes connections on a port.
var ErrNotListening = errors.New("nothing listens there")

// Disconnect takes the network away for good.
func (s *Sandbox) Disconnect() { s.disconnect() }

// MemoryEnforcement says how the memory limit is held: "cgroup", "machine" or "watched".
func (s *Sandbox) MemoryEnforcement() string { return s.instance.MemoryLimitBy() }

// End makes every command return. The sandbox must still be closed.
func (s *Sandbox) End() { s.end(errClosed) }

func (s *Sandbox) stop() {
	s.end(errClosed)
	s.workers.Wait()
}

// Close ends the sandbox, and removes all that it wrote.
func (s *Sandbox) Close() error {
	s.stop()
	s.spec.Gate.Close()
	var err error
	if s.dir != "" {
		err = remove(s.dir)
	}
	for _, lock := range s.locks {
		lock.Release()
	}
	return err
}
