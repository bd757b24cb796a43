//go:build !linux

package driver

import "syscall"

func isMainThread() bool { return false }

// DieWithCaulk has no effect here.
func DieWithCaulk() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
