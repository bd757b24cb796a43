package egress

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"testing"
)

// sink keeps what a client sends, and answers nothing.
type sink struct {
	net.Conn
	bytes.Buffer
}

func (s *sink) Read([]byte) (int, error)    { return 0, io.EOF }
func (s *sink) Write(p []byte) (int, error) { return s.Buffer.Write(p) }

func helloFor(name string) []byte {
	var sent sink
	_ = tls.Client(&sent, &tls.Config{ServerName: name}).Handshake()
	return sent.Bytes()
}

// inRecordsOf splits a greeting as TLS allows, and as a client may to hide its name.
func inRecordsOf(size int, hello []byte) (records []byte) {
	for part := range slices.Chunk(hello[5:], size) {
		records = append(append(records, hello[0], hello[1], hello[2], 0, byte(len(part))), part...)
	}
	return records
}

func TestNoByteOfAGreetingForAnotherNameGetsOut(t *testing.T) {
	host, _ := ParseHost("site.test")
	for name, c := range map[string]struct {
		sent   []byte
		passes bool
	}{
		"its own name":        {helloFor("Site.Test"), true},
		"in small records":    {inRecordsOf(7, helloFor("site.test")), true},
		"another protocol":    {[]byte("SSH-2.0-x\r\n"), true},
		"another name":        {helloFor("other.test"), false},
		"hidden in records":   {inRecordsOf(7, helloFor("other.test")), false},
		"of a future version": {append([]byte{22, 4}, helloFor("other.test")[2:]...), false},
		"behind an alert":     {append([]byte{21, 3, 1, 0, 2, 1, 90}, helloFor("other.test")...), false},
		"a greeting without":  {helloFor("192.0.2.1"), false},
	} {
		for _, size := range []int{1, 100, 1 << 16} {
			var out sink
			var err error
			conn := &namedConn{Conn: &out, host: host, refuse: func(err error) error { return err }}
			for part := range slices.Chunk(c.sent, size) {
				if _, err = conn.Write(part); err != nil {
					break
				}
			}
			if c.passes != (err == nil) || c.passes && !bytes.Equal(out.Bytes(), c.sent) || !c.passes && out.Len() > 0 {
				t.Errorf("%s, by %d bytes: %d got out, %v", name, size, out.Len(), err)
			}
		}
	}
}

func FuzzServerName(f *testing.F) {
	f.Add(helloFor("site.test"))
	host, _ := ParseHost("site.test")
	f.Fuzz(func(t *testing.T, sent []byte) {
		if bytes.HasPrefix(sent, []byte{22, 3}) && checkServerName(sent, host) == nil && !bytes.ContainsAny(sent, "sS") {
			t.Fatalf("%q passes without the name", sent)
		}
	})
}
