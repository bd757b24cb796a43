package wire

import (
	"encoding/binary"
	"errors"
	"io"
)

// withoutPings ends a session at a ping. No guest sends one, and yamux would keep
// a goroutine for each until the guest cares to read the answer.
type withoutPings struct {
	io.ReadWriteCloser
	header [12]byte
	// filled is how much of a frame's header has been read, and body what is left of its data.
	filled int
	body   int64
}

func (w *withoutPings) Read(p []byte) (int, error) {
	const typeAt, lengthAt, data, ping = 1, 8, 0, 2
	n, err := w.ReadWriteCloser.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		skipped := min(w.body, int64(len(rest)))
		copied := copy(w.header[w.filled:], rest[skipped:])
		rest, w.body, w.filled = rest[int(skipped)+copied:], w.body-skipped, (w.filled+copied)%len(w.header)
		switch whole := copied > 0 && w.filled == 0; {
		case whole && w.header[typeAt] == ping:
			return 0, errors.New("the guest sent a ping")
		case whole && w.header[typeAt] == data:
			w.body = int64(binary.BigEndian.Uint32(w.header[lengthAt:]))
		}
	}
	return n, err
}
