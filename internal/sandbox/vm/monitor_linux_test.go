package vm_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm"
	"github.com/caulk-project/caulk/internal/sandbox/vm/firecrackertest"
	"github.com/caulk-project/caulk/internal/sandbox/vm/kit"
)

func TestMain(m *testing.M) {
	firecrackertest.Intercept()
	goleak.VerifyTestMain(m)
}

// hardware has files of the right names and no content, in a directory whose path is too long for a socket's.
func hardware(t *testing.T) vm.Hardware {
	t.Helper()
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30), "caulk-test")
	file := func(name string) string {
		if err := errors.Join(disk.Write(filepath.Join(dir, name), nil), os.Chmod(filepath.Join(dir, name), 0o644)); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	return vm.Hardware{Kit: kit.Kit{Kernel: file("k"), Initramfs: file("i"), Root: file("r"), Program: file("p")}, Dir: dir, Scratch: file("s"), MemoryMiB: 512, CPUs: 3}
}

func TestFirecrackerIsDrivenAsItsDescriptionSays(t *testing.T) {
	for behaviour, failure := range map[firecrackertest.Behaviour]string{
		firecrackertest.Echo: "", firecrackertest.NoKVM: "PUT /actions: status 400: error creating KVM object", firecrackertest.Crash: "Kernel panic",
	} {
		programs := firecrackertest.Install(t, behaviour)
		monitors := []vm.Firecracker{{Program: programs + "/firecracker"}}
		if os.Geteuid() == 0 {
			monitors = append(monitors, vm.Firecracker{Program: programs + "/firecracker", Jailer: programs + "/jailer"})
		}
		for _, monitor := range monitors {
			process, stream, err := monitor.Boot(t.Context(), hardware(t))
			if failure != "" || err != nil {
				if failure == "" || !strings.Contains(fmt.Sprint(err), failure) {
					t.Errorf("%s, %+v: %v", behaviour, monitor, err)
				}
				continue
			}
			echoed := make([]byte, 4)
			_, _ = io.WriteString(stream, "ping")
			if _, err := io.ReadFull(stream, echoed); err != nil || string(echoed) != "ping" {
				t.Errorf("%+v: got %q, %v", monitor, echoed, err)
			}
			process.Kill()
			if _, err := stream.Read(echoed); !errors.Is(errors.Join(err, stream.Close()), io.EOF) {
				t.Errorf("%+v lives on: %v", monitor, err)
			}
		}
	}
}

// fakeQEMU is a shell script where another user can run it.
func fakeQEMU(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	program := filepath.Join(dir, "qemu")
	if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755), os.WriteFile(program, []byte("#!/bin/bash\nPATH=/usr/bin:/bin\n"+script), 0o755)); err != nil {
		t.Fatal(err)
	}
	return program
}

func TestKVMIsUsedOnlyWhereAMachineBootsOnIt(t *testing.T) {
	for _, c := range []struct{ device, script, want string }{
		{os.DevNull, `[[ $* = *"-accel kvm"* ]] && printf ! >&3; exec sleep 600`, ""},
		{os.DevNull, "exec sleep 600", "no machine booted"},
		{os.DevNull, "exit 1", "no machine booted"},
		{"/dev/absent", "printf ! >&3", "has no /dev/absent"},
	} {
		trial, program, k := vm.Trial{Device: c.device, Dir: t.TempDir(), Deadline: time.Second}, fakeQEMU(t, c.script), hardware(t).Kit
		if c.want == "" {
			trial.Deadline = time.Minute
		}
		for range 2 { // the second time from the record
			q, err := trial.Settle(t.Context(), program, k)
			if err != nil || !strings.Contains(q.Emulated, c.want) || (q.Emulated == "") != (c.want == "") {
				t.Errorf("%s: %+v, %v", c.script, q, err)
			}
			_ = os.Remove(program)
		}
	}
}

func TestAMonitorThatIsTakenOverHasNoPrivilegesSocketsOrFiles(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	private := fakeQEMU(t, "secret") // every user may read it
	program := fakeQEMU(t, fmt.Sprintf(`exec 2>/dev/null; echo "user $(id -u)"; cat %s; (: </dev/tcp/127.0.0.1/%d) && echo connected; echo x >/proc/self/fd/4 && echo wrote; echo end`,
		private, listener.Addr().(*net.TCPAddr).Port))
	_, _, err = vm.QEMU{Program: program, Emulated: "yes"}.Boot(t.Context(), hardware(t))
	uid, _ := driver.Owner()
	want := fmt.Sprintf("user %d\nend", uid)
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 {
		t.Log("this kernel has no Landlock, so files are not tried")
		want = "end"
	}
	if said := fmt.Sprint(err); !strings.HasSuffix(said, want) || strings.Contains(said, "connected") || strings.Contains(said, "user 0") {
		t.Errorf("got %s", said)
	}
}
