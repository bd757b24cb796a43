package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/caulk-project/caulk/internal/egress/splice"
)

const maxHelloBytes = 64 << 10

// namedConn holds back a sandbox's first bytes until it is plain that they ask
// a TLS server for no other name than the allowed one. Many sites share an address.
type namedConn struct {
	net.Conn
	host   Host
	refuse func(error) error

	held   []byte
	passed bool
}

func (c *namedConn) CloseWrite() error { return splice.CloseWrite(c.Conn) }

func (c *namedConn) Write(p []byte) (int, error) {
	if c.passed {
		return c.Conn.Write(p)
	}
	c.held = append(c.held, p...)
	switch err := checkServerName(c.held, c.host); {
	case errors.Is(err, io.ErrUnexpectedEOF) && len(c.held) < maxHelloBytes:
		return len(p), nil
	case err != nil:
		return 0, c.refuse(err)
	}
	_, err := c.Conn.Write(c.held)
	c.held, c.passed = nil, true
	return len(p), err
}

// startsLikeTLS knows a record by its type.
func startsLikeTLS(first byte) bool { return first >= 20 && first <= 24 }

// checkServerName passes other protocols. It returns io.ErrUnexpectedEOF while it cannot tell.
func checkServerName(sent []byte, host Host) error {
	const noVersion = 0x10 // some servers take any lower one for a first record's
	switch {
	case len(sent) == 0 || len(sent) == 1 && startsLikeTLS(sent[0]):
		return io.ErrUnexpectedEOF
	case !startsLikeTLS(sent[0]) || sent[1] >= noVersion:
		return nil
	}
	var hello *tls.ClientHelloInfo
	err := tls.Server(recorded{reader: bytes.NewReader(sent)}, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = info
		return nil, errors.ErrUnsupported
	}}).HandshakeContext(context.Background())
	switch {
	case hello == nil && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
		return fmt.Errorf("its TLS greeting does not end: %w", io.ErrUnexpectedEOF)
	case hello == nil:
		return errors.New("its TLS greeting is malformed")
	}
	if asked, err := ParseHost(hello.ServerName); err != nil || asked != host {
		return fmt.Errorf("its TLS server name is %.80q, and must be the name that is allowed; connect to that server by its own name", hello.ServerName)
	}
	return nil
}

// recorded is a connection that replays bytes, and drops what it is sent.
type recorded struct {
	net.Conn
	reader io.Reader
}

func (r recorded) Read(p []byte) (int, error) { return r.reader.Read(p) }
func (recorded) Write(p []byte) (int, error)  { return len(p), nil }
