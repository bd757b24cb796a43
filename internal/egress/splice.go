package egress

import (
	"context"
	"io"
	"net"
	"sync"
)

// Splice copies between two connections until both directions end, passing
// half-closes on, or until ctx does. It then closes both.
func Splice(ctx context.Context, a, b net.Conn) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	var wg sync.WaitGroup
	pass := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil {
			closeBoth()
			_, _ = io.Copy(io.Discard, from) // a half-closed stream's sender would block
		}
		_ = closeWrite(to)
	}
	wg.Go(func() { pass(a, b) })
	pass(b, a)
	wg.Wait()
}

// closeWrite falls back on Close, which is a half-close on a yamux stream.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// bufferedConn is a connection whose first bytes were read ahead.
type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c bufferedConn) CloseWrite() error          { return closeWrite(c.Conn) }
