package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

func execute(stream io.ReadWriter, request wire.Request, limit *processLimit, kill <-chan struct{}) wire.Reply {
	out := &frameWriter{stream: stream}
	pipes, err := openPipes(out, request.Merge)
	if err != nil {
		return wire.ReplyTo(err)
	}
	cmd := &exec.Cmd{
		Args: request.Args, Dir: request.Dir, Env: request.Env,
		Stdout: pipes[0].write, Stderr: pipes[len(pipes)-1].write,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	cmd.Path, cmd.Err = findProgram(request)
	input, err := cmd.StdinPipe()
	if err == nil {
		err = start(cmd)
	}
	for _, pipe := range pipes {
		_ = pipe.write.Close()
	}
	if err != nil {
		out.send(wire.Stderr, fmt.Appendf(nil, "caulk: %v\n", err))
		if errors.Is(err, fs.ErrNotExist) {
			return wire.Reply{Status: wire.StatusNotFound}
		}
		return wire.Reply{Status: wire.StatusCannotRun}
	}
	go func() {
		_, _ = io.Copy(input, stream)
		_ = input.Close()
		_, _ = io.Copy(io.Discard, stream)
	}()
	reply := limit.wait(cmd, kill)
	for _, pipe := range pipes {
		pipe.finish()
	}
	return reply
}

// findProgram searches the command's PATH, where exec.LookPath would search the guest's.
func findProgram(request wire.Request) (string, error) {
	name := request.Args[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	var searched string
	for _, entry := range request.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			searched = value
		}
	}
	for _, dir := range filepath.SplitList(searched) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return found, nil
		}
	}
	return "", notFound(name)
}

type notFound string

func (n notFound) Error() string { return string(n) + ": no such program in the sandbox" }
func (notFound) Unwrap() error   { return fs.ErrNotExist }

func statusOf(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return wire.StatusSignalled + int(status.Signal())
	}
	return state.ExitCode()
}

type frameWriter struct {
	mu     sync.Mutex
	stream io.Writer
}

func (w *frameWriter) send(kind wire.Kind, data []byte) {
	if len(data) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = wire.WriteFrame(w.stream, kind, data) // without a host, the guest is about to exit
}
