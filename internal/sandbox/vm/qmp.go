package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// stateAccess is the host's hold on a machine's state: its memory, and QEMU's control protocol for the rest.
type stateAccess struct {
	memory *os.File
	// ours and theirs are the two ends of the control socket.
	ours, theirs *os.File
	incoming     bool
}

func newStateAccess(h Hardware, incoming bool) (s *stateAccess, err error) {
	s = &stateAccess{incoming: incoming}
	if s.memory, err = newMemory(h.MemoryMiB << 20); err == nil {
		s.ours, s.theirs, err = socketPair()
	}
	if err != nil {
		s.close()
	}
	return s, err
}

func (s *stateAccess) close() { _, _, _ = s.memory.Close(), s.ours.Close(), s.theirs.Close() }

// arguments are for a QEMU that has memory, and then theirs, from the descriptor first on.
func (s *stateAccess) arguments(h Hardware, first int) []string {
	args := []string{
		"-object", fmt.Sprintf("memory-backend-file,id=memory,size=%dM,share=on,mem-path=/proc/self/fd/%d", h.MemoryMiB, first), "-machine", "memory-backend=memory",
		"-chardev", fmt.Sprintf("socket,id=control,fd=%d", first+1), "-mon", "chardev=control,mode=control",
	}
	if s.incoming {
		args = append(args, "-incoming", "defer")
	}
	return args
}

// qmpMessage is an answer, or an event.
type qmpMessage struct {
	Return json.RawMessage
	Error  *struct{ Desc string }
	Event  string
	Data   struct{ Status string }
}

// migrate writes or reads the state of all but the memory, and returns when that is done.
func (s *stateAccess) migrate(ctx context.Context, command string, devices *os.File) error {
	conn, err := net.FileConn(s.ours)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	messages, status := json.NewDecoder(conn), ""
	next := func() (message qmpMessage, err error) {
		if err = messages.Decode(&message); err == nil && message.Error != nil {
			err = errors.New(message.Error.Desc)
		} else if message.Event == "MIGRATION" {
			status = message.Data.Status
		}
		return message, err
	}
	for _, step := range []struct {
		request string
		rights  []byte
	}{
		{`{"execute": "qmp_capabilities"}`, nil},
		{`{"execute": "migrate-set-capabilities", "arguments": {"capabilities": [{"capability": "x-ignore-shared", "state": true}, {"capability": "events", "state": true}]}}`, nil},
		{`{"execute": "getfd", "arguments": {"fdname": "devices"}}`, syscall.UnixRights(descriptor(devices))},
		{`{"execute": "` + command + `", "arguments": {"uri": "fd:devices"}}`, nil},
	} {
		_, _, err := conn.(*net.UnixConn).WriteMsgUnix([]byte(step.request), step.rights, nil)
		for message := (qmpMessage{}); err == nil && message.Return == nil; {
			message, err = next()
		}
		if err != nil {
			return fmt.Errorf("QEMU's %s: %w; run `caulk gc --caches`", command, err)
		}
	}
	for status != "completed" {
		if _, err := next(); err != nil || status == "failed" {
			return fmt.Errorf("QEMU's %s failed; run `caulk gc --caches`", command)
		}
	}
	return nil
}
