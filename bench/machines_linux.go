package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/cavaliergopher/cpio"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm"
)

// bareInit is all that the peer runs.
const bareInit = "#!/busybox sh\necho ready\n/busybox sleep 600\n"

// machines times a boot until the first command has spoken.
func (b *bench) machines() error {
	ctx, manager := context.Background(), b.manager()
	found, err := manager.DriverFor(ctx, sandbox.MicroVM)
	if err != nil {
		return err
	}
	machines := found.(vm.Driver)
	qemu, hardware := machines.Monitor.(vm.QEMU), machines.HardwareFor(driver.Config{MemoryBytes: sandbox.Limits{}.WithDefaults().Memory})
	initramfs := filepath.Join(b.scratch, "initramfs")
	if err := writeBareInitramfs(hardware.Initramfs, initramfs); err != nil {
		return err
	}
	medians, err := race(1, 7,
		func() (sample, error) {
			began := time.Now()
			box, err := manager.Start(ctx, sandbox.Spec{Level: sandbox.MicroVM})
			if err != nil {
				return sample{}, err
			}
			defer box.Close()
			_, err = box.Exec(sandbox.Command{Args: []string{"echo", "ready"}})
			return sample{elapsed: time.Since(began)}, err
		},
		func() (sample, error) {
			began, bare := time.Now(), exec.Command(qemu.Program, qemu.Arguments(hardware, hardware.Kernel, initramfs)...)
			console, err := bare.StdoutPipe()
			if err := errors.Join(err, bare.Start()); err != nil {
				return sample{}, err
			}
			defer func() { _, _ = bare.Process.Kill(), bare.Wait() }()
			for lines := bufio.NewScanner(console); lines.Scan(); {
				if strings.HasSuffix(lines.Text(), "ready") {
					return sample{elapsed: time.Since(began)}, nil
				}
			}
			return sample{}, errors.New("bare QEMU ended early")
		})
	if err == nil {
		_, version := qemu.Engine(ctx)
		printTimes("boot to the first command, against bare QEMU "+version, medians[0], medians[1], atMost(1.5))
	}
	return err
}

// manager keeps its machines for all of a run's benchmarks.
func (b *bench) manager() *sandbox.Manager {
	return &sandbox.Manager{Dir: filepath.Join(b.scratch, "sandboxes")}
}

// writeBareInitramfs takes busybox from caulk's own.
func writeBareInitramfs(own, target string) error {
	content, err := os.ReadFile(own)
	if err != nil {
		return err
	}
	source := cpio.NewReader(bytes.NewReader(content))
	for header, err := source.Next(); err != nil || header.Name != "busybox"; header, err = source.Next() {
		if err != nil {
			return err
		}
	}
	busybox, err := io.ReadAll(source)
	var packed bytes.Buffer
	archive := cpio.NewWriter(&packed)
	for name, data := range map[string][]byte{"init": []byte(bareInit), "busybox": busybox} {
		headerErr := archive.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg | 0o755, Size: int64(len(data))})
		_, writeErr := archive.Write(data)
		err = errors.Join(err, headerErr, writeErr)
	}
	return errors.Join(err, archive.Close(), os.WriteFile(target, packed.Bytes(), 0o644))
}
