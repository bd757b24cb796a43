package guest

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const maxPipeBytes = 1 << 20 // the most that Linux lets a pipe hold

// outputPipe sends a command's output to the host. A daemon that the command
// leaves behind may keep the pipe: it neither delays the result nor gets SIGPIPE.
type outputPipe struct {
	read, write *os.File
	sent        chan struct{}
}

func openPipes(out *frameWriter, merge bool) ([]*outputPipe, error) {
	kinds := []wire.Kind{wire.Stdout, wire.Stderr}
	if merge {
		kinds = kinds[:1]
	}
	var pipes []*outputPipe
	for _, kind := range kinds {
		read, write, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		pipe := &outputPipe{read: read, write: write, sent: make(chan struct{})}
		go pipe.pump(func(data []byte) { out.send(kind, data) })
		pipes = append(pipes, pipe)
	}
	return pipes, nil
}

func (p *outputPipe) pump(send func([]byte)) {
	defer p.read.Close()
	buffer := make([]byte, 64<<10)
	var err error
	for err == nil {
		var n int
		n, err = p.read.Read(buffer)
		send(buffer[:n])
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = p.read.SetReadDeadline(time.Time{})
		p.sendWhatIsBuffered(buffer, send)
	}
	close(p.sent)
	_, _ = io.Copy(io.Discard, p.read)
}

func (p *outputPipe) sendWhatIsBuffered(buffer []byte, send func([]byte)) {
	raw, err := p.read.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) bool {
		for total := 0; total < maxPipeBytes; {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				break
			}
			send(buffer[:n])
			total += n
		}
		return true
	})
}

// finish returns once all that the finished command wrote has been sent.
func (p *outputPipe) finish() {
	_ = p.read.SetReadDeadline(time.Now())
	<-p.sent
}
