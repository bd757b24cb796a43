package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/caulk-project/caulk/internal/secret"
)

func (g *Gate) upstreamFor(d Destination, scheme string) (*url.URL, error) {
	if g.network.Upstream == nil {
		return nil, nil
	}
	upstream, err := g.network.Upstream(&url.URL{Scheme: scheme, Host: d.String()})
	if err != nil || upstream != nil && upstream.Scheme != "http" && upstream.Scheme != "https" {
		// The cause could quote the proxy's password.
		return nil, errors.New("the upstream proxy is not an http:// or https:// URL; correct HTTPS_PROXY and HTTP_PROXY")
	}
	return upstream, nil
}

// tunnel reaches d through the upstream proxy. If that fails, there is no other way.
func (g *Gate) tunnel(ctx context.Context, upstream *url.URL, d Destination) (net.Conn, error) {
	proxy, login, err := secret.SplitURL(upstream.String())
	if err != nil {
		return nil, err
	}
	conn, err := g.network.Dial(ctx, net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxy.Scheme)))
	if err != nil {
		return nil, fmt.Errorf("the upstream proxy cannot be reached: %w", err)
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), MinVersion: tls.VersionTLS12})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: d.String()}, Host: d.String(), Header: http.Header{}}
	if login.IsSet() {
		request.Header.Set("Proxy-Authorization", login.BasicAuth())
	}
	reader := bufio.NewReader(conn)
	if err := handshake(conn, reader, request); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the upstream proxy did not connect to %s: %w", d, err)
	}
	return bufferedConn{conn, reader}, nil
}

func handshake(conn net.Conn, reader *bufio.Reader, request *http.Request) error {
	if err := errors.Join(conn.SetDeadline(time.Now().Add(dialTimeout)), request.Write(conn)); err != nil {
		return err
	}
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return conn.SetDeadline(time.Time{})
}
