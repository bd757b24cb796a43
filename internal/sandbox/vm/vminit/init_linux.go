package vminit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/guest"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const enterArgument = "enter"

// Like the guest, it takes over before the rest of caulk is initialised.
func init() {
	switch {
	case slices.Equal(os.Args[1:], []string{link.Command}) && os.Getpid() == 1:
		if err := serve(); err != nil {
			fmt.Fprintln(os.Stderr, "machine:", err)
			_ = unix.IoctlSetInt(int(os.Stderr.Fd()), unix.TCSBRK, 1) // waits for the console
		}
		_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART) // which ends the monitor
		os.Exit(1)
	case slices.Equal(os.Args[1:], []string{link.Command, enterArgument}) && os.Getppid() == 1:
		if err := enter(); err != nil {
			fmt.Fprintln(os.Stderr, "entering the sandbox:", err)
			os.Exit(1)
		}
		os.Exit(guest.Main())
	}
}

// machine is the state of the first process.
type machine struct {
	host     *yamux.Session
	guest    *os.File
	children children
	layers   map[string]*layer
}

func serve() (err error) {
	m := &machine{layers: map[string]*layer{}}
	if err := errors.Join(mountKernelFiles(), makeGroups()); err != nil {
		return err
	}
	if m.guest, err = m.spawnGuest(); err != nil {
		return err
	}
	// Nothing here may depend on the host or the scratch disk: the machine may be saved once it has greeted.
	stream, err := openStream()
	if err := cmp.Or(err, loadModules(link.ForFiles), raiseLoopback()); err != nil {
		return err
	}
	if err := mountFiles(func() (net.Conn, error) { return m.host.Open() }); err != nil {
		return fmt.Errorf("mounting the sandbox's root: %w", err)
	}
	// A serial port holds the greeting back until the host's end is connected. Until then a read would find the stream ended.
	if _, err := io.CopyN(stream, m.guest, 1); err != nil {
		return err
	}
	if m.host, err = wire.Connect(stream, false); err != nil {
		return err
	}
	for {
		stream, err := m.host.Accept()
		if err != nil {
			return nil //nolint:nilerr // the end of the stream is the order to stop
		}
		go m.obey(stream)
	}
}

func (m *machine) obey(stream net.Conn) {
	defer stream.Close()
	order, err := wire.Receive[link.Order](stream, wire.MaxFromHost)
	if err != nil {
		return
	}
	switch order.Op {
	case link.Start:
		if err := m.start(order); wire.Send(stream, wire.ReplyTo(err)) == nil && err == nil {
			go func() { _, _ = io.Copy(m.guest, stream) }()
			_, _ = io.Copy(stream, m.guest)
		}
	case link.Measure:
		_ = wire.Send(stream, measure())
	case link.Export:
		if err := m.layers[order.Target].export(stream); err != nil {
			fmt.Fprintln(os.Stderr, "exporting files:", err) // the host sees a stream that was cut short
		}
	}
}

// spawnGuest starts the guest's process ahead of time, and returns its standard input and output.
func (m *machine) spawnGuest() (*os.File, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(ends[1])
	if err := unix.SetNonblock(ends[0], true); err != nil {
		return nil, err
	}
	stdio := uintptr(ends[1])
	_, err = m.children.start(commandsGroup, []string{link.ProgramDir + "/caulk", link.Command, enterArgument}, []string{wire.PlainGuestEnv, "GOMAXPROCS=2"}, stdio, stdio, os.Stderr.Fd())
	return os.NewFile(uintptr(ends[0]), "guest"), err
}

func (m *machine) start(order link.Order) error {
	now := unix.NsecToTimeval(order.Now.UnixNano())
	if err := errors.Join(unix.Settimeofday(&now), reseed(order.Seed), unix.Sethostname([]byte("sandbox")), setLimits(order), mountScratch(), m.mountSandbox(order.Layers)); err != nil {
		return err
	}
	if err := m.offerDocker(); err != nil {
		return err
	}
	_, err := m.guest.Write([]byte{link.Greeting})
	return err
}

// enter greets, and waits until the sandbox is there.
func enter() error {
	if _, err := os.Stdout.Write([]byte{link.Greeting}); err != nil {
		return err
	}
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return err
	}
	return errors.Join(unix.Chroot(link.SandboxDir), os.Chdir("/"), syscall.Setgroups(nil), syscall.Setgid(wire.UserID), syscall.Setuid(wire.UserID))
}
