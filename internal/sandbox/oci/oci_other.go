//go:build !linux

package oci

import (
	"errors"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
)

var errNotLinux = errors.New("sandboxes need Linux")

func (*bundle) show() error { return errNotLinux }

func seccompProfile(*specs.Spec, bool) (*specs.LinuxSeccomp, error) { return nil, errNotLinux }

func inNewUserNamespace() *syscall.SysProcAttr { return nil }
