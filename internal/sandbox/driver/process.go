package driver

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is an engine's program at work.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	log    tail
}

// Launch starts cmd from a thread that lives exactly as long as it. The thread
// is the parent for DieWithCaulk, and cmd inherits all that prepare does to it.
func Launch(cmd *exec.Cmd, prepare func() error) (*Process, error) {
	p, started := &Process{cmd: cmd, exited: make(chan struct{})}, make(chan error)
	if cmd.Stderr = &p.log; cmd.Stdout == nil {
		cmd.Stdout = &p.log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// In a session of its own it has no terminal, and Ctrl-C goes to caulk alone.
	cmd.SysProcAttr.Setsid, cmd.WaitDelay = true, time.Second
	go onDisposableThread(func() {
		defer close(p.exited)
		var err error
		if prepare != nil {
			err = prepare()
		}
		if err == nil {
			err = cmd.Start()
		}
		started <- err
		if err == nil {
			_ = cmd.Wait() // the log says more than the status
		}
	})
	return p, <-started
}

// onDisposableThread runs f on a thread that then exits. The main thread never
// does, and would keep whatever f did to it.
func onDisposableThread(f func()) {
	runtime.LockOSThread()
	if !isMainThread() {
		f()
		return
	}
	defer runtime.UnlockOSThread()
	done := make(chan struct{})
	go func() {
		defer close(done)
		onDisposableThread(f)
	}()
	<-done
}

// LaunchPiped is Launch for a program whose standard input and output are the guest's.
func LaunchPiped(cmd *exec.Cmd, prepare func() error) (*Process, io.ReadWriteCloser, error) {
	guestIn, toGuest, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer guestIn.Close()
	fromGuest, guestOut, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, toGuest.Close())
	}
	defer guestOut.Close()
	cmd.Stdin, cmd.Stdout = guestIn, guestOut
	stream := pipes{fromGuest, toGuest}
	p, err := Launch(cmd, prepare)
	if err != nil {
		return nil, nil, errors.Join(err, stream.Close())
	}
	return p, stream, nil
}

type pipes struct{ in, out *os.File }

func (p pipes) Read(b []byte) (int, error)  { return p.in.Read(b) }
func (p pipes) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p pipes) Close() error                { return errors.Join(p.out.Close(), p.in.Close()) }

// Pid returns the program's process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited is closed when the program has exited.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitsWithin reports whether the program ends by itself in time.
func (p *Process) ExitsWithin(patience time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(patience):
		return false
	}
}

// Status is -1 until the program has exited.
func (p *Process) Status() int {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode()
	default:
		return -1
	}
}

// Kill ends the program, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// Log returns the end of what the program said.
func (p *Process) Log() string { return p.log.String() }

// tail keeps the last bytes that it is given, since a guest can write without end.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const most = 2000
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p[max(len(p)-most, 0):]...)
	t.kept = t.kept[max(len(t.kept)-most, 0):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ReplaceAll(string(t.kept), "\r", ""))
}
