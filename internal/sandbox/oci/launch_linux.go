package oci

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// launch starts the runtime from a thread that lives exactly as long as it.
// The thread carries root's private mounts, and is the parent for Pdeathsig.
func launch(cmd *exec.Cmd, b *bundle) (<-chan struct{}, error) {
	if b.runtime.GVisor {
		// runsc takes its sandbox down with it. runc would not, and relies on the guest.
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	}
	started, exited := make(chan error), make(chan struct{})
	go onDisposableThread(func() {
		defer close(exited)
		err := showBundle(b)
		if err == nil {
			err = cmd.Start()
		}
		started <- err
		if err == nil {
			_ = cmd.Wait() // the runtime's log says more than its status
		}
	})
	return exited, <-started
}

// onDisposableThread runs f on a thread that then exits. The main thread never
// does, and would keep whatever f did to it.
func onDisposableThread(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		f()
		return
	}
	defer runtime.UnlockOSThread()
	done := make(chan struct{})
	go func() {
		defer close(done)
		onDisposableThread(f)
	}()
	<-done
}

func showBundle(b *bundle) error {
	if !isRoot() {
		return nil
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("creating a mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := errors.Join(os.MkdirAll(stageDir, 0o700), unix.Mount("tmpfs", stageDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")); err != nil {
		return fmt.Errorf("preparing %s: %w", stageDir, err)
	}
	for _, m := range b.staged {
		if err := show(m); err != nil {
			return fmt.Errorf("mounting %s: %w", m.Source, err)
		}
	}
	return nil
}

func show(m Mount) error {
	const ownerRuns, everyoneRuns = 0o100, 0o005
	switch info, err := os.Stat(m.Source); {
	case err != nil:
		return err
	case info.IsDir():
		_ = os.Mkdir(m.Target, 0o700) // the mount reports a failure
	case info.Mode()&ownerRuns != 0 && info.Mode()&everyoneRuns != everyoneRuns:
		// A program installed under a strict umask is root's alone.
		program, err := os.ReadFile(m.Source)
		return errors.Join(err, os.WriteFile(m.Target, program, 0o700), own(m.Target)) //nolint:gosec // it must run
	default:
		_ = os.WriteFile(m.Target, nil, 0o600)
	}
	return unix.Mount(m.Source, m.Target, "", unix.MS_BIND|unix.MS_REC, "")
}

func inNewUserNamespace() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
}
