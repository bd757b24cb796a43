// Package vm is the sandbox driver for virtual machines. A machine has three
// disks, one byte stream to the host, and no network device.
package vm

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/kit"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	_ "github.com/caulk-project/caulk/internal/sandbox/vm/vminit" // the binary that starts a machine is its first process
	"github.com/caulk-project/caulk/internal/sandbox/wire"
	"github.com/caulk-project/caulk/internal/text"
)

// Monitor is a program that runs virtual machines.
type Monitor interface {
	// Boot returns the stream of a machine that has greeted.
	Boot(context.Context, Hardware) (*driver.Process, io.ReadWriteCloser, error)
	Engine(context.Context) (name, version string)
}

// Hardware describes a machine.
type Hardware struct {
	kit.Kit
	// Dir is private to it, and holds its Scratch disk.
	Dir, Scratch string
	MemoryMiB    int64
	CPUs         int
}

// KernelArguments have a kernel say little, and end its monitor when it stops.
const KernelArguments = "console=ttyS0 quiet loglevel=2 panic=-1 reboot=k random.trust_cpu=on cryptomgr.notests init_on_alloc=0 audit=0 apparmor=0"

// Driver starts machines.
type Driver struct {
	Monitor Monitor
	Kit     kit.Kit
	// CPUs defaults to the host's, up to eight.
	CPUs int
}

// BootTimeout allows for many machines at once under emulation.
const BootTimeout = 5 * time.Minute

// Engine names the monitor and the kernel.
func (d Driver) Engine(ctx context.Context) (name, version string) {
	name, version = d.Monitor.Engine(ctx)
	return name, version + ", Linux " + d.Kit.Release
}

// HardwareFor sizes a machine: the limit, and room for its kernel. Memory is taken from the host only as it is used.
func (d Driver) HardwareFor(config driver.Config) Hardware {
	const mebibyte, forKernel, mostCPUs = 1 << 20, 256, 8
	limit := config.MemoryBytes / mebibyte
	return Hardware{
		Kit: d.Kit, Dir: config.Dir, Scratch: filepath.Join(config.Dir, "scratch.ext4"),
		MemoryMiB: min(limit+limit/32+forKernel, hostMemory()/mebibyte*7/8), CPUs: cmp.Or(d.CPUs, min(runtime.NumCPU(), mostCPUs)),
	}
}

func (h Hardware) makeScratch(ctx context.Context, size int64) error {
	if err := kit.Scratch(ctx, h.Scratch, size); err != nil {
		return err
	}
	return driver.Own(h.Scratch)
}

// machine is a running virtual machine. All that it says may come from the code in it.
type machine struct {
	*driver.Process
	config  driver.Config
	session *yamux.Session
	guest   net.Conn
	workers sync.WaitGroup
	syncing sync.Mutex
}

// Start boots a machine, and has it start the guest.
func (d Driver) Start(ctx context.Context, config driver.Config) (driver.Instance, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, BootTimeout, fmt.Errorf("no answer within %s", BootTimeout))
	defer cancel()
	hardware := d.HardwareFor(config)
	if err := hardware.makeScratch(ctx, config.DiskBytes); err != nil {
		return nil, err
	}
	process, stream, err := d.Monitor.Boot(ctx, hardware)
	if err != nil {
		return nil, err
	}
	m := &machine{Process: process, config: config}
	if m.session, err = wire.Connect(stream, true); err != nil {
		return nil, abandon(ctx, process, errors.Join(err, stream.Close()))
	}
	m.workers.Go(func() { newShare(config.Root).serve(m.session) })
	defer context.AfterFunc(ctx, m.Stop)()
	if err := m.startGuest(); err != nil {
		m.Stop()
		return nil, abandon(ctx, process, err)
	}
	return m, nil
}

// abandon ends a machine that did not start, and adds what it said to the reason.
func abandon(ctx context.Context, process *driver.Process, reason error) error {
	if ctx.Err() == nil {
		process.ExitsWithin(time.Second) // it may be about to say why
	}
	process.Kill()
	return fmt.Errorf("%w: %s", cmp.Or(context.Cause(ctx), reason), text.Block(process.Log()))
}

// awaitGreeting closes the stream unless it comes.
func awaitGreeting(ctx context.Context, stream io.ReadCloser) error {
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	var first [1]byte
	if _, err := io.ReadFull(stream, first[:]); err != nil || first[0] != link.Greeting {
		_ = stream.Close()
		return errors.New("the machine ended as it booted")
	}
	return nil
}

func (m *machine) order(order link.Order) (net.Conn, error) {
	stream, err := m.session.Open()
	if err != nil {
		return nil, err
	}
	return stream, wire.Send(stream, order)
}

func (m *machine) startGuest() (err error) {
	order := link.Order{Op: link.Start, Now: time.Now(), Seed: []byte(rand.Text() + rand.Text()), MemoryBytes: m.config.MemoryBytes, Processes: m.config.Processes}
	for _, mount := range m.config.Root.Mounts {
		if mount.Access == driver.ReadOnly {
			continue
		}
		entries, _ := os.ReadDir(mount.Source)
		holdsMount := slices.ContainsFunc(m.config.Root.Mounts, func(inner driver.Mount) bool { return strings.HasPrefix(inner.Target, mount.Target+"/") })
		order.Layers = append(order.Layers, link.Layer{Target: mount.Target, Empty: len(entries) == 0 && !holdsMount})
	}
	if m.guest, err = m.order(order); err != nil {
		return err
	}
	reply, err := wire.Receive[wire.Reply](m.guest, wire.MaxFromGuest)
	if err == nil && reply.Error != "" {
		err = errors.New(text.Line(reply.Error))
	}
	return err
}

func (m *machine) Stream() io.ReadWriteCloser { return guestStream{m.guest} }

// guestStream sends nothing when it is closed, which a machine could make wait for ever.
type guestStream struct{ net.Conn }

func (s guestStream) Close() error { return s.SetDeadline(time.Unix(1, 0)) }

// Stop needs no shutdown: nothing on the machine's disks is kept.
func (m *machine) Stop() {
	m.Kill()
	_ = m.session.Close()
	m.workers.Wait()
}

func (m *machine) MemoryLimitBy() string { return driver.ByMachine }
func (m *machine) OutOfMemory() bool     { return m.measure().OutOfMemory }
func (m *machine) Usage() driver.Usage   { return driver.Usage{UnseenFiles: m.measure().DiskBytes} }

// measure returns nothing for a machine that does not answer, which is the time limit's business.
func (m *machine) measure() (usage link.Usage) {
	stream, err := m.order(link.Order{Op: link.Measure})
	if err == nil {
		defer stream.Close()
		_ = stream.SetDeadline(time.Now().Add(time.Minute))
		usage, _ = wire.Receive[link.Usage](stream, wire.MaxFromGuest)
	}
	return usage
}
