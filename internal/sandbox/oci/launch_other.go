//go:build !linux

package oci

import (
	"errors"
	"os/exec"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
)

var errNotLinux = errors.New("sandboxes need Linux")

func launch(*exec.Cmd, *bundle) (<-chan struct{}, error) { return nil, errNotLinux }

func seccompProfile(*specs.Spec, bool) (*specs.LinuxSeccomp, error) { return nil, errNotLinux }

func inNewUserNamespace() *syscall.SysProcAttr { return nil }
