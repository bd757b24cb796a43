package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
	"github.com/caulk-project/caulk/internal/text"
)

// Command is a program to run in a sandbox.
type Command struct {
	Args []string
	// Dir is absolute, or relative to the workspace.
	Dir   string
	Env   []string
	Stdin io.Reader
	// Stdout also gets standard error if Stderr is nil.
	Stdout, Stderr io.Writer
	// Service frees the command from the time limit; it runs until the sandbox ends.
	Service bool
	// Bulk is for output that is a file: the disk limit bounds it, not the output limit.
	Bulk bool
	// Kill ends the command and its children when it is closed. The sandbox lives on.
	Kill <-chan struct{}
}

// Shell returns the arguments that run a shell line.
func Shell(line string) []string { return []string{"sh", "-ec", line} }

// Exec runs a command and returns its exit status. The error is a LimitError
// if a limit ended it. Commands may run side by side.
func (s *Sandbox) Exec(command Command) (int, error) {
	if len(command.Args) == 0 {
		return -1, errors.New("no command to run")
	}
	if !command.Service {
		defer s.withinTimeout()()
	}
	dir := s.resolve(command.Dir)
	request := wire.Request{
		Op: wire.OpExec, ID: s.commands.Add(1), Args: command.Args, Dir: dir, Merge: command.Stderr == nil,
		Env: extendPath(slices.Concat(s.env, []string{"PWD=" + dir}, command.Env)),
	}
	if command.Kill != nil {
		ended := make(chan struct{})
		defer close(ended)
		go func() {
			select {
			case <-ended:
			case <-command.Kill:
				_ = s.call(wire.Request{Op: wire.OpKill, ID: request.ID}, awaitReply) // the command reports a sandbox that has ended
			}
		}()
	}
	var reply wire.Reply
	err := s.call(request, func(stream net.Conn) (err error) {
		go func() {
			if command.Stdin != nil {
				_, _ = io.Copy(stream, command.Stdin)
			}
			_ = stream.Close() // a half-close: the end of input
		}()
		if reply, err = s.receiveOutput(stream, command); err == nil {
			s.blameLimit(reply)
		}
		return err
	})
	if err == nil && s.spec.FillCache {
		err = s.sync(CacheDir)
	}
	if err != nil {
		return -1, err
	}
	return reply.Status, nil
}

// extendPath lets an entry such as PATH=/opt/bin:$PATH add to the one before it.
func extendPath(env []string) []string {
	path := ""
	for i, entry := range env {
		if value, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			path = strings.NewReplacer("${PATH}", path, "$PATH", path).Replace(value)
			env[i] = "PATH=" + path
		}
	}
	return env
}

// nearlyFull allows for what a tool frees as it fails. Below it, a command's complaint of a full disk is believed, and is not the code's fault.
const nearlyFull = 1 << 30

func (s *Sandbox) receiveOutput(stream io.Reader, command Command) (wire.Reply, error) {
	left, limit := s.spec.Limits.Output, Output
	if command.Bulk {
		left, limit = s.spec.Limits.Disk, Disk
	}
	sawFullDisk := false
	for {
		kind, payload, err := wire.ReadFrame(stream, wire.MaxFromGuest)
		if err != nil {
			return wire.Reply{}, err
		}
		if kind == wire.Message {
			reply, err := decodeExit(payload)
			if err == nil && reply.Status != 0 && sawFullDisk && freeBytes(s.dir) < nearlyFull {
				err = fmt.Errorf("a sandbox filled the disk of %s: %w", filepath.Dir(s.dir), syscall.ENOSPC)
			}
			return reply, err
		}
		sawFullDisk = sawFullDisk || bytes.Contains(payload, []byte("o space left on device"))
		to := command.Stdout
		if kind == wire.Stderr && command.Stderr != nil {
			to = command.Stderr
		}
		if to != nil {
			if _, err := to.Write(payload[:min(int64(len(payload)), left)]); err != nil {
				return wire.Reply{}, fmt.Errorf("writing a command's output: %w", err)
			}
		}
		if left -= int64(len(payload)); left < 0 {
			s.exceed(limit)
			return wire.Reply{}, errClosed
		}
	}
}

func decodeExit(payload []byte) (wire.Reply, error) {
	var reply wire.Reply
	switch err := json.Unmarshal(payload, &reply); {
	case err != nil:
		return reply, err
	case reply.Error != "":
		return reply, errors.New(text.Line(reply.Error))
	case reply.Status < 0 || reply.Status > 255:
		return reply, fmt.Errorf("the guest sent the exit status %d", reply.Status)
	}
	return reply, nil
}

// blameLimit catches a limit that ended a command before the watchers looked.
func (s *Sandbox) blameLimit(reply wire.Reply) {
	switch {
	case reply.ProcessLimit:
		s.exceed(Processes)
	case reply.MemoryLimit || s.instance.OutOfMemory():
		s.exceed(Memory)
	case reply.Status != 0 || s.diskMayBeFull():
		s.checkDisk()
	}
}

// Failure is a command that ran and failed: the fault of the code, not the machine.
type Failure struct {
	// What names the work, or quotes the command.
	What string
	// Output is the most telling part of what it said.
	Output string
}

// Failed returns the Failure of a command line.
func Failed(command, output string) Failure { return Failure{"`" + command + "`", output} }

func (f Failure) Error() string { return strings.TrimSpace(f.What + " failed: " + f.Output) }

// IsFailure reports whether err is a Failure.
func IsFailure(err error) bool {
	_, ok := errors.AsType[Failure](err)
	return ok
}
