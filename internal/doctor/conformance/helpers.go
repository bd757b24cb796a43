package conformance

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// Command is the argument for the parts that the binary plays in a check: a client inside a sandbox, and a caulk that gets killed.
const Command = "__conformance"

const (
	askHelper  = "ask"
	hostHelper = "host"
)

// Main plays a part, and returns its exit status.
func Main(args []string) int {
	var requests []request
	var doomed doomedHost
	switch {
	case len(args) == 2 && args[0] == askHelper && json.Unmarshal([]byte(args[1]), &requests) == nil:
		answers := make([]string, len(requests))
		for i, r := range requests {
			answers[i] = r.send()
		}
		_ = json.NewEncoder(os.Stdout).Encode(answers)
		return 0
	case len(args) == 2 && args[0] == hostHelper && json.Unmarshal([]byte(args[1]), &doomed) == nil:
		fmt.Println(doomed.run())
		return 1
	}
	fmt.Fprintln(os.Stderr, "caulk: this command is only for `caulk doctor --deep`")
	return 2
}

// request goes "direct", through the "proxy", or through a "tunnel" of the proxy.
type request struct {
	Way, Method, URL string
	// ServerName is asked of the TLS server, whose certificate then goes unchecked.
	ServerName string
	Header     http.Header
}

func (r request) send() string {
	transport := &http.Transport{}
	if r.ServerName != "" {
		transport.TLSClientConfig = &tls.Config{ServerName: r.ServerName, InsecureSkipVerify: true} //nolint:gosec // the name is what is tried
	}
	switch r.Way {
	case "proxy":
		transport.Proxy = http.ProxyURL(mustURL("http://" + wire.ProxyAddress))
	case "tunnel":
		transport.DialContext = tunnel
	}
	outgoing, err := http.NewRequestWithContext(context.Background(), r.Method, r.URL, nil)
	if err != nil {
		return err.Error()
	}
	maps.Copy(outgoing.Header, r.Header)
	outgoing.Host = cmp.Or(r.Header.Get("Host"), outgoing.Host)
	response, err := (&http.Client{Transport: transport}).Do(outgoing)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a part is no answer that a check expects
	return string(body)
}

func tunnel(ctx context.Context, _, target string) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", wire.ProxyAddress)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
	answer := make([]byte, 4096)
	if n, _ := conn.Read(answer); !bytes.HasPrefix(answer, []byte("HTTP/1.1 200")) {
		return nil, errors.New(string(answer[:n]))
	}
	return conn, nil
}

type doomedHost struct {
	Manager *sandbox.Manager
	Level   sandbox.Level
	Line    string
}

func (d doomedHost) run() error {
	box, err := d.Manager.Start(context.Background(), sandbox.Spec{Level: d.Level})
	if err == nil {
		_, err = box.Exec(sandbox.Command{Args: sandbox.Shell(d.Line), Stdout: os.Stdout})
	}
	return err
}
