package vminit

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// daemonSocket is where a container that is handed the socket expects it.
const daemonSocket = "/run/docker.sock"

// offerDocker listens for the daemon, and starts it for the first client. A sandbox that has no use for it pays nothing.
func (m *machine) offerDocker() error {
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(
		unix.Bind(listener, &unix.SockaddrUnix{Name: daemonSocket}), unix.Listen(listener, unix.SOMAXCONN),
		os.Chown(daemonSocket, wire.UserID, wire.UserID), bind(daemonSocket, inSandbox(link.DockerSocket)),
	); err != nil {
		return err
	}
	go func() {
		defer unix.Close(listener) // so that no client waits for a daemon that is gone
		if err := m.runDocker(listener); err != nil {
			fmt.Fprintln(os.Stderr, "starting Docker:", err)
		}
	}()
	return nil
}

//nolint:gosec // descriptors
func (m *machine) runDocker(listener int) error {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, -1)
	}
	log, err := os.Create(inSandbox(link.DockerLog))
	if err != nil {
		return err
	}
	defer log.Close()
	if err := loadModules(link.ForDocker); err != nil {
		fmt.Fprintln(log, err)
	}
	env := []string{
		"SANDBOX=" + link.SandboxDir, "SCRATCH=" + link.ScratchDir, "GATEWAY=" + wire.Gateway,
		"HTTP_PROXY=http://" + link.ImagesProxy, "HTTPS_PROXY=http://" + link.ImagesProxy, "SSL_CERT_FILE=" + inSandbox(link.ImagesAuthority),
	}
	ended, err := m.children.start(daemonGroup, []string{link.Busybox, "sh", "-e", link.DockerScript}, env, os.Stdin.Fd(), log.Fd(), log.Fd(), uintptr(listener))
	if err == nil {
		<-ended
	}
	return err
}
