package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/vm/kit"
)

// KVMDevice is the kernel's hardware acceleration.
const KVMDevice = "/dev/kvm"

// CheckKVM says why the device cannot be used.
func CheckKVM(device string) error {
	file, err := os.OpenFile(device, os.O_RDWR, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("this machine has no %s", device)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("you may not open %s; join the group that owns it", device)
	case err != nil:
		return err
	}
	return file.Close()
}

// Trial finds out whether QEMU can use KVM. Inside another virtual machine the device often opens, and no guest boots.
type Trial struct {
	Device string
	// Dir keeps the verdict until the host restarts.
	Dir      string
	Deadline time.Duration
}

// Settle returns a QEMU that uses KVM only if a machine has booted on it.
func (t Trial) Settle(ctx context.Context, program string, k kit.Kit) (QEMU, error) {
	if err := CheckKVM(t.Device); err != nil {
		return QEMU{Program: program, Emulated: err.Error()}, nil
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	verdict := filepath.Join(t.Dir, fmt.Sprintf("kvm-%.8x", sha256.Sum256(fmt.Append(boot, program, k.Kernel))))
	trying, err := disk.WaitLock(ctx, filepath.Join(t.Dir, "kvm.lock"))
	if err != nil {
		return QEMU{}, err
	}
	defer trying.Release()
	if emulated, err := os.ReadFile(verdict); err == nil {
		return QEMU{Program: program, Emulated: string(emulated)}, nil
	}
	q, h := QEMU{Program: program}, Hardware{Kit: k, Scratch: filepath.Join(t.Dir, "kvm.ext4"), MemoryMiB: 256, CPUs: 1}
	defer os.Remove(h.Scratch)
	if err := h.makeScratch(ctx, 0); err != nil {
		return q, err
	}
	timed, cancel := context.WithTimeout(ctx, t.Deadline)
	defer cancel()
	if process, stream, err := q.Boot(timed, h); err == nil {
		process.Kill()
		_ = stream.Close()
	} else if ctx.Err() != nil {
		return q, context.Cause(ctx)
	} else {
		q.Emulated = fmt.Sprintf("%s opens, but no machine booted on it within %s", t.Device, t.Deadline)
	}
	return q, disk.Write(verdict, []byte(q.Emulated))
}
