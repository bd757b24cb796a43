package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

// ServeHTTP is the HTTP proxy that a sandbox sees.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		g.serveConnect(w, r)
		return
	}
	if r.URL.Scheme != "http" || r.URL.Host == "" {
		http.Error(w, "this is caulk's egress proxy; it takes CONNECT and absolute http:// URLs", http.StatusBadRequest)
		return
	}
	if d, err := DestinationOf(r.URL); err == nil {
		if handler, _ := g.standIn(d); handler != nil {
			handler(w, r)
			return
		}
	}
	forward := httputil.ReverseProxy{
		Rewrite:       func(*httputil.ProxyRequest) {},
		Transport:     g,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { writeFailure(w, err) },
	}
	forward.ServeHTTP(w, r)
}

func (g *Gate) serveConnect(w http.ResponseWriter, r *http.Request) {
	remote, err := g.Dial(r.Context(), r.URL.Host)
	if err != nil {
		writeFailure(w, err)
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = remote.Close()
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	readAhead := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	Splice(r.Context(), bufferedConn{client, io.MultiReader(readAhead, client)}, remote)
}

func writeFailure(w http.ResponseWriter, err error) {
	if refusal, ok := errors.AsType[Refusal](err); ok {
		http.Error(w, refusal.Error(), http.StatusForbidden)
		return
	}
	http.Error(w, "caulk: "+err.Error(), http.StatusBadGateway)
}

// route carries a decision from RoundTrip to the transport that acts on it.
type route struct {
	decision Decision
	port     uint16
	upstream *url.URL
}

type routeKey struct{}

func routeOf(ctx context.Context) route {
	r, _ := ctx.Value(routeKey{}).(route)
	return r
}

// RoundTrip sends one HTTP request, if policy allows its destination. A read from
// one of the policy's registries gets its credential, unless it has its own.
func (g *Gate) RoundTrip(request *http.Request) (*http.Response, error) {
	d, err := DestinationOf(request.URL)
	if err != nil {
		return nil, g.refuse(request.URL.Host, err)
	}
	request = request.Clone(request.Context())
	var about Decision
	via := g.strict
	if g.policy.authorise(request, &about).Insecure {
		via = g.insecure
	}
	decision, upstream, err := g.admit(request.Context(), d, request.URL.Scheme, about)
	if err != nil {
		return nil, err
	}
	request = request.WithContext(context.WithValue(request.Context(), routeKey{}, route{decision, d.Port, upstream}))
	if request.Host == "" {
		request.Host = request.URL.Host
	}
	request.URL.Host = d.String()
	if upstream != nil {
		// A proxy goes by the request's Host, so it gets the spelling that was checked.
		request.Host = ""
		if d.Port == defaultPort(request.URL) && !d.Host.addr.Is6() {
			request.URL.Host = d.Host.String()
		}
		return via.proxied.RoundTrip(request)
	}
	return via.direct.RoundTrip(request)
}

// DestinationOf returns where an http or https URL leads.
func DestinationOf(u *url.URL) (Destination, error) { return ParseDestination(u.Host, defaultPort(u)) }

func defaultPort(u *url.URL) uint16 {
	if u.Scheme == "http" {
		return portHTTP
	}
	return portHTTPS
}

type transports struct{ direct, proxied *http.Transport }

func (g *Gate) transports(config *tls.Config) transports {
	transport := func() *http.Transport {
		return &http.Transport{
			TLSClientConfig:       config.Clone(),
			ForceAttemptHTTP2:     true,
			DisableCompression:    true,
			MaxIdleConnsPerHost:   16,
			TLSHandshakeTimeout:   dialTimeout,
			ResponseHeaderTimeout: 5 * time.Minute, // a module proxy may fetch before it answers
		}
	}
	direct, proxied := transport(), transport()
	direct.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		r := routeOf(ctx)
		return g.dialChecked(ctx, r.decision.Addresses, r.port)
	}
	proxied.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return g.network.Dial(ctx, address) }
	proxied.Proxy = func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).upstream, nil }
	return transports{direct, proxied}
}
