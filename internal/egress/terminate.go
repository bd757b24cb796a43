package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
)

// secureHosts returns the hosts for which a gate ends TLS.
func (p Policy) secureHosts() []Host {
	var hosts []Host
	for _, registry := range p.Registries {
		if d, err := DestinationOf(registry.URL); err == nil && registry.URL.Scheme == "https" && !slices.Contains(hosts, d.Host) {
			hosts = append(hosts, d.Host)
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
		return nil, fmt.Errorf("making the certificates for private registries: %w", err)
	}
	return a.pem, nil
}

// standIn returns what answers in place of d, if the gate does, and whether
// that speaks TLS. Whatever host a request names, it goes to d.
func (g *Gate) standIn(d Destination) (handler http.HandlerFunc, secure bool) {
	if relay, found := g.policy.relayAt(d); found {
		return func(w http.ResponseWriter, r *http.Request) { g.serveRelay(w, r, relay) }, false
	}
	if registry, found := g.policy.registryAt(d); found && g.policy.Decide(d).Allowed {
		return func(w http.ResponseWriter, r *http.Request) { g.serveRegistry(w, r, registry.URL, d) }, registry.URL.Scheme == "https"
	}
	return nil, false
}

// terminate returns a connection to host whose other end is handler.
func (g *Gate) terminate(ctx context.Context, host Host, handler http.Handler, secure bool) (net.Conn, error) {
	client, server := net.Pipe()
	if secure {
		a, err := g.authority()
		if err != nil {
			return nil, err
		}
		server = tls.Server(server, &tls.Config{Certificates: []tls.Certificate{a.leaves[host]}, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}})
	}
	go Serve(ctx, server, handler)
	return client, nil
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
