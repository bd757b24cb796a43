// Package splice joins connections. It is apart from package egress so that a
// guest starts without initialising HTTP, and all of caulk that comes before it.
package splice

import (
	"context"
	"io"
	"net"
	"sync"
)

// Join copies between two connections until both directions end, passing
// half-closes on, or until ctx does. It then closes both.
func Join(ctx context.Context, a, b net.Conn) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	var wg sync.WaitGroup
	pass := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil {
			closeBoth()
			_, _ = io.Copy(io.Discard, from) // a half-closed stream's sender would block
		}
		_ = CloseWrite(to)
	}
	wg.Go(func() { pass(a, b) })
	pass(b, a)
	wg.Wait()
}

// CloseWrite falls back on Close, which is a half-close on a yamux stream.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
