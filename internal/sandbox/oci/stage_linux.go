package oci

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

// show gives the calling thread private mounts, for root's runtime to inherit.
func (b *bundle) show() error {
	if !driver.IsRoot() {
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

func show(m driver.Mount) error {
	const ownerRuns, everyoneRuns = 0o100, 0o005
	switch info, err := os.Stat(m.Source); {
	case err != nil:
		return err
	case info.IsDir():
		_ = os.Mkdir(m.Target, 0o700) // the mount reports a failure
	case info.Mode()&ownerRuns != 0 && info.Mode()&everyoneRuns != everyoneRuns:
		// A program installed under a strict umask is root's alone.
		program, err := os.ReadFile(m.Source)
		return errors.Join(err, os.WriteFile(m.Target, program, 0o700), driver.Own(m.Target)) //nolint:gosec // it must run
	default:
		_ = os.WriteFile(m.Target, nil, 0o600)
	}
	return unix.Mount(m.Source, m.Target, "", unix.MS_BIND|unix.MS_REC, "")
}

func inNewUserNamespace() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
}
