package vm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/text"
)

// QEMUProgram is the program that QEMU's packages install.
const QEMUProgram = "qemu-system-x86_64"

// QEMU runs machines with KVM, or in software.
type QEMU struct {
	Program string
	// Emulated says why KVM is not used. It is empty where it is.
	Emulated string
	// Booted, if it is set, keeps machines that have booted, for later ones to start from.
	Booted string
}

var versionNumber = text.Pattern(`\d+(\.\d+)+`)

func versionOf(ctx context.Context, program string) string {
	out, _ := exec.CommandContext(ctx, program, "--version").Output()
	return string(versionNumber().Find(out))
}

// Engine says too how machines run.
func (q QEMU) Engine(ctx context.Context) (name, version string) {
	if q.Emulated != "" {
		return "qemu", versionOf(ctx, q.Program) + " with software emulation"
	}
	return "qemu", versionOf(ctx, q.Program) + " with KVM"
}

// Arguments describe a machine that has no device but a console, which is QEMU's standard output.
func (q QEMU) Arguments(h Hardware, kernel, initramfs string) []string {
	accelerator, processor, arguments := "kvm", "host", KernelArguments
	if q.Emulated != "" {
		// An emulated processor has none of the flaws, and five levels of page tables or "fast" string moves would slow it.
		accelerator, processor, arguments = "tcg", "max,la57=off,erms=off,fsrm=off", arguments+" mitigations=off"
	}
	return []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot", "-serial", "stdio",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-machine", "q35,sata=off,smbus=off,usb=off,smm=off,vmport=off", "-accel", accelerator, "-cpu", processor,
		"-smp", strconv.Itoa(h.CPUs), "-m", strconv.FormatInt(h.MemoryMiB, 10), "-kernel", kernel, "-initrd", initramfs, "-append", arguments,
	}
}

// Boot starts a machine.
func (q QEMU) Boot(ctx context.Context, h Hardware) (*driver.Process, io.ReadWriteCloser, error) {
	if q.Booted != "" {
		return q.resume(ctx, h)
	}
	return q.launch(ctx, h, nil, func(stream io.ReadCloser) error { return awaitGreeting(ctx, stream) })
}

// launch hands QEMU its files open, since it may not walk to them, and returns once ready has.
func (q QEMU) launch(ctx context.Context, h Hardware, state *stateAccess, ready func(stream io.ReadCloser) error) (*driver.Process, io.ReadWriteCloser, error) {
	stream, port, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	cmd := &exec.Cmd{Path: q.Program, Dir: "/", Env: []string{}, ExtraFiles: []*os.File{port}, SysProcAttr: unprivileged(q.Emulated == "")}
	hand := func(name string) string {
		file, openErr := os.Open(name)
		err, cmd.ExtraFiles = errors.Join(err, openErr), append(cmd.ExtraFiles, file)
		return fmt.Sprint("/proc/self/fd/", 2+len(cmd.ExtraFiles))
	}
	cmd.Args = slices.Concat([]string{q.Program}, q.Arguments(h, hand(h.Kernel), hand(h.Initramfs)), []string{
		"-chardev", "socket,id=stream,fd=3", "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=stream,nr=1",
	})
	for i, name := range []string{h.Root, h.Program, h.Scratch} {
		cmd.Args = append(cmd.Args,
			"-drive", fmt.Sprintf("id=disk%d,if=none,format=raw,file=%s,file.locking=off,cache=unsafe,werror=report,read-only=%s", i, hand(name), onOff(name != h.Scratch)),
			"-device", fmt.Sprintf("virtio-blk-pci,drive=disk%d,num-queues=1", i))
	}
	opened := cmd.ExtraFiles
	if state != nil {
		cmd.Args = append(cmd.Args, state.arguments(h, 3+len(opened))...)
		cmd.ExtraFiles, opened = append(slices.Clip(opened), state.memory, state.theirs), append(opened, state.theirs)
	}
	var process *driver.Process
	if err == nil {
		process, err = driver.Launch(cmd, func() error {
			return confine(q.Program, []string{h.Kernel, h.Initramfs, h.Root, h.Program}, []string{h.Scratch, KVMDevice})
		})
	}
	for _, file := range opened {
		_ = file.Close()
	}
	if err != nil {
		return nil, nil, errors.Join(err, stream.Close())
	}
	if err := ready(stream); err != nil {
		_ = stream.Close()
		return nil, nil, abandon(ctx, process, err)
	}
	return process, stream, nil
}

func onOff(is bool) string {
	if is {
		return "on"
	}
	return "off"
}
