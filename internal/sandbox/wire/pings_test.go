package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/iotest"
)

type trickle struct {
	io.Reader
	io.WriteCloser
}

func TestAPingEndsTheSessionAndDataThatLooksLikeOneDoesNot(t *testing.T) {
	near, far := net.Pipe()
	host, hostErr := Connect(trickle{iotest.HalfReader(near), near}, true)
	guest, err := Connect(far, false)
	if err := errors.Join(hostErr, err); err != nil {
		t.Fatal(err)
	}
	defer guest.Close()
	sent := bytes.Repeat([]byte{0, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 7}, 5000)
	go func() {
		if stream, err := guest.Open(); err == nil {
			_, _ = stream.Write(sent)
			_ = stream.Close()
		}
	}()
	stream, err := host.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(stream); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
	if _, err := guest.Ping(); err == nil {
		t.Error("a ping was answered")
	}
}
