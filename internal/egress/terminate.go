package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// secureHosts returns rules for the hosts at which a gate may end TLS.
func (p Policy) secureHosts() (hosts []Rule) {
	for _, registry := range p.Registries {
		if d, err := DestinationOf(registry.URL); err == nil && registry.URL.Scheme == "https" {
			hosts = append(hosts, Rule{name: d.Host.name, prefix: netip.PrefixFrom(d.Host.addr, d.Host.addr.BitLen())})
		}
	}
	for i, rule := range slices.Concat(p.Allow, p.Deny) {
		if rule.requests.isSet() || p.Inspect && i < len(p.Allow) {
			hosts = append(hosts, rule)
		}
	}
	return hosts
}

// Authority returns, as PEM, the certificate that a sandbox behind the gate must trust. Mostly there is none.
func (g *Gate) Authority() ([]byte, error) {
	if len(g.policy.secureHosts()) == 0 {
		return nil, nil
	}
	a, err := g.authority()
	if err != nil {
		return nil, fmt.Errorf("making a certificate authority for the sandbox: %w", err)
	}
	return a.pem, nil
}

// standIn returns what answers in place of d, if the gate does. Whatever host a request names, it goes to d.
func (g *Gate) standIn(d Destination) http.HandlerFunc {
	if relay, found := g.policy.relayAt(d); found {
		return func(w http.ResponseWriter, r *http.Request) { g.serveRelay(w, r, relay) }
	}
	switch registry, isRegistry := g.policy.registryAt(d); {
	case !g.policy.Decide(d).Allowed:
	case isRegistry:
		return func(w http.ResponseWriter, r *http.Request) { g.serveRegistry(w, r, registry.URL, d) }
	case g.policy.inspects(d):
		return func(w http.ResponseWriter, r *http.Request) { g.serveInspected(w, r, d) }
	}
	return nil
}

// StandInForAll returns an HTTP proxy that connects nowhere. It hands every request to
// handler, with an absolute URL, and ends TLS under an authority whose certificate it returns too.
func StandInForAll(handler http.Handler) (proxy http.Handler, certificate []byte, _ error) {
	a, err := newAuthority(nil)
	if err != nil {
		return nil, nil, err
	}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		d, err := ParseDestination(address, 0)
		if err != nil {
			return nil, err
		}
		return terminate(ctx, d.Host, func(w http.ResponseWriter, r *http.Request) {
			r.URL.Scheme, r.URL.Host = schemeUsed(r), strings.TrimSuffix(d.String(), ":443")
			handler.ServeHTTP(w, r)
		}, func() (*authority, error) { return a, nil }), nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			serveConnect(w, r, dial)
		} else {
			handler.ServeHTTP(w, r)
		}
	}), a.pem, nil
}

// terminate returns a connection to host whose other end is handler, with or without TLS as the client begins.
func terminate(ctx context.Context, host Host, handler http.HandlerFunc, signer func() (*authority, error)) net.Conn {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		ahead := bufio.NewReader(server)
		first, err := ahead.Peek(1)
		if err != nil {
			return
		}
		var conn net.Conn = bufferedConn{server, ahead}
		if startsLikeTLS(first[0]) {
			conn = tls.Server(conn, &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				a, err := signer()
				if err != nil {
					return nil, err
				}
				return a.leaf(host)
			}})
		}
		Serve(ctx, conn, handler)
	}()
	return client
}

// Serve answers the requests on one connection of a sandbox's, until it is done with.
func Serve(ctx context.Context, conn net.Conn, handler http.Handler) {
	listener := &oneConnection{conn: conn, done: make(chan struct{})}
	hijacked := false
	server := http.Server{ //nolint:gosec // a slow client holds only its own sandbox's streams
		BaseContext:    func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			hijacked = state == http.StateHijacked
			if state == http.StateClosed {
				close(listener.done)
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				if hijacked {
					close(listener.done)
				}
			}()
			handler.ServeHTTP(w, r)
		}),
	}
	_ = server.Serve(listener)
}

type oneConnection struct {
	conn     net.Conn
	accepted bool
	done     chan struct{}
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.done
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }
