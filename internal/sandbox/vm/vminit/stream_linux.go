package vminit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
)

func openStream() (*os.File, error) {
	// The kernel passes the arguments that it does not know as variables.
	if slices.Contains(os.Environ(), link.VsockArgument) {
		return acceptVsock()
	}
	return openSerial()
}

func openSerial() (*os.File, error) {
	if err := loadModules(link.ForSerial); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if ports, _ := filepath.Glob("/dev/vport*p1"); len(ports) > 0 {
			// Its file appears before its driver knows it.
			if port, err := os.OpenFile(ports[0], os.O_RDWR, 0); !errors.Is(err, unix.ENXIO) {
				return port, err
			}
		}
	}
	return nil, errors.New("no serial port appeared; the kernel needs virtio_console")
}

func acceptVsock() (*os.File, error) {
	if err := loadModules(link.ForVsock); err != nil {
		return nil, err
	}
	listener, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("the kernel has no vsock: %w", err)
	}
	defer unix.Close(listener)
	if err := errors.Join(unix.Bind(listener, &unix.SockaddrVM{CID: unix.VMADDR_CID_ANY, Port: link.VsockPort}), unix.Listen(listener, 1)); err != nil {
		return nil, err
	}
	for {
		conn, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if !errors.Is(err, unix.EINTR) {
			return os.NewFile(uintptr(conn), "vsock"), err
		}
	}
}
