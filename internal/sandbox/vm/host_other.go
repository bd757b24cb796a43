//go:build !linux

package vm

import (
	"errors"
	"os"
	"syscall"
)

var errNotLinux = errors.New("virtual machines need Linux")

func unprivileged(bool) *syscall.SysProcAttr       { return nil }
func inOwnNamespaces() *syscall.SysProcAttr        { return nil }
func confine(string, []string, []string) error     { return errNotLinux }
func socketPair() (ours, theirs *os.File, _ error) { return nil, nil, errNotLinux }
func newMemory(int64) (*os.File, error)            { return nil, errNotLinux }
func hostMemory() int64                            { return 0 }
