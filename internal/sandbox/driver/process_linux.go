package driver

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func isMainThread() bool { return unix.Gettid() == unix.Getpid() }

// DieWithCaulk returns attributes for a program that the kernel kills when caulk dies.
func DieWithCaulk() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
