// Package firecrackertest stands in for Firecracker and its jailer, which need KVM. It keeps
// to their published command lines, API and vsock handshake, and is no evidence about them beyond that.
package firecrackertest

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/sandbox/vm"
	"github.com/caulk-project/caulk/internal/sandbox/vm/kit"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/text"
)

// Behaviour is what the stand-in does for a machine.
type Behaviour string

// The behaviours.
const (
	// Echo listens after a while, greets, and sends back what it gets.
	Echo Behaviour = "echo"
	// BootQEMU has QEMU boot the machine, with a serial port in place of vsock.
	BootQEMU Behaviour = "qemu"
	// NoKVM refuses to start it.
	NoKVM Behaviour = "no-kvm"
	// Crash exits as it starts.
	Crash Behaviour = "crash"
)

const argument = "__firecracker"

// Install returns a directory with the programs firecracker and jailer. They run the test's binary, which must call Intercept.
func Install(t *testing.T, behaviour Behaviour) string {
	t.Helper()
	dir := t.TempDir()
	self, err := os.Executable()
	for _, name := range []string{"firecracker", "jailer"} {
		script := fmt.Sprintf("#!/bin/sh\nPATH=%s exec %s %s %s %s \"$@\"\n", text.ShellWord(os.Getenv("PATH")), text.ShellWord(self), argument, name, behaviour)
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700)) //nolint:gosec // it must run
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Intercept takes the process over if it was started as one of those programs.
func Intercept() {
	if len(os.Args) < 4 || os.Args[1] != argument {
		return
	}
	if os.Args[2] == "jailer" {
		log.Fatal(jail(os.Args[4:]))
	}
	log.Fatal(serve(Behaviour(os.Args[3]), os.Args[4:]))
}

var validID = regexp.MustCompile(`^[A-Za-z0-9-]{1,64}$`)

// jail goes to the jail's directory, but neither makes it the root nor changes user.
func jail(args []string) error {
	flags := flag.NewFlagSet("jailer", flag.ExitOnError)
	id, program, base := flags.String("id", "", ""), flags.String("exec-file", "", ""), flags.String("chroot-base-dir", "", "")
	uid, gid := flags.Int("uid", 0, ""), flags.Int("gid", 0, "")
	if err := flags.Parse(args); err != nil || !validID.MatchString(*id) || *uid == 0 || *gid == 0 || *base == "" {
		return fmt.Errorf("wrong arguments %q", args)
	}
	if err := os.Chdir(filepath.Join(*base, filepath.Base(*program), *id, "root")); err != nil {
		return err
	}
	return syscall.Exec(*program, append([]string{*program, "--id=" + *id}, flags.Args()...), nil)
}

func serve(behaviour Behaviour, args []string) error {
	flags := flag.NewFlagSet("firecracker", flag.ExitOnError)
	id, socket, version := flags.String("id", "", ""), flags.String("api-sock", "", ""), flags.Bool("version", false, "")
	if err := flags.Parse(args); err == nil && *version {
		fmt.Println("Firecracker v0.0.0")
		os.Exit(0)
	} else if err != nil || !validID.MatchString(*id) {
		return fmt.Errorf("wrong arguments %q", args)
	}
	listener, err := net.Listen("unix", *socket) //nolint:noctx // lives as long as the process
	if err != nil {
		return err
	}
	return http.Serve(listener, (&api{behaviour: behaviour}).handler()) //nolint:gosec // one client
}

// serveVsock closes each connection until there is a guest, and those to another port.
func serveVsock(listener net.Listener, guest <-chan io.ReadWriter) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		if line, _ := bufio.NewReader(conn).ReadString('\n'); line == fmt.Sprintf("CONNECT %d\n", link.VsockPort) && len(guest) > 0 {
			stream := <-guest
			fmt.Fprintf(conn, "OK 1073741824\n%c", link.Greeting)
			go func() { _, _ = io.Copy(stream, conn); os.Exit(0) }()
			_, _ = io.Copy(conn, stream)
			os.Exit(0)
		}
		_ = conn.Close()
	}
}

func (a *api) boot() io.ReadWriter {
	if a.behaviour == Echo {
		time.Sleep(50 * time.Millisecond)
		from, to := io.Pipe()
		return struct {
			io.Reader
			io.Writer
		}{from, to}
	}
	program, err := exec.LookPath(vm.QEMUProgram)
	if err != nil || a.behaviour == Crash || len(a.drives) != 3 {
		log.Fatal("Kernel panic - not syncing")
	}
	hardware := vm.Hardware{
		Kit:     kit.Kit{Kernel: a.source.Kernel, Initramfs: a.source.Initramfs, Root: a.drives[0].Path, Program: a.drives[1].Path},
		Scratch: a.drives[2].Path, MemoryMiB: a.machine.MemoryMiB, CPUs: a.machine.CPUs,
	}
	_, stream, err := vm.QEMU{Program: program, Emulated: "it is a stand-in"}.Boot(context.Background(), hardware)
	if err != nil {
		log.Fatal(err)
	}
	return stream
}
