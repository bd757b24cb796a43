package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/egress/splice"
	"github.com/caulk-project/caulk/internal/transfer"
)

// ServeHTTP is the HTTP proxy that a sandbox sees.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		serveConnect(w, r, g.Dial)
		return
	}
	if r.URL.Scheme != "http" || r.URL.Host == "" {
		http.Error(w, "this is caulk's egress proxy; it takes CONNECT and absolute http:// URLs", http.StatusBadRequest)
		return
	}
	g.Forward(w, r)
}

// Forward answers a sandbox's request for an absolute URL.
func (g *Gate) Forward(w http.ResponseWriter, r *http.Request) {
	if d, err := DestinationOf(r.URL); err == nil {
		if handler := g.standIn(d); handler != nil {
			handler(w, r)
			return
		}
	}
	g.passOn(w, r, func(*httputil.ProxyRequest) {})
}

func (g *Gate) passOn(w http.ResponseWriter, r *http.Request, rewrite func(*httputil.ProxyRequest)) {
	forward := httputil.ReverseProxy{
		Rewrite:       rewrite,
		Transport:     g,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			note := func(err error) { g.noteFailure(r.Context(), r.URL.Host, err) }
			if isOutage(response.StatusCode) {
				note(fmt.Errorf("status %d", response.StatusCode))
			} else if response.StatusCode == http.StatusOK {
				response.Body = notingBody{response.Body, note}
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if _, refused := errors.AsType[Refusal](err); !refused {
				g.noteFailure(r.Context(), r.URL.Host, err)
			}
			writeFailure(w, err)
		},
	}
	forward.ServeHTTP(w, r)
}

func isOutage(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

// notingBody reports a download that is cut.
type notingBody struct {
	io.ReadCloser
	note func(error)
}

func (b notingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		b.note(err)
	}
	return n, err
}

// overrides are the headers by which a server may take a request for another than the one that was judged.
const overrides = "Connection Upgrade X-HTTP-Method X-HTTP-Method-Override X-Method-Override X-Original-URL X-Rewrite-URL X-Forwarded-Prefix"

// serveInspected sends a request to d, whatever host it names.
func (g *Gate) serveInspected(w http.ResponseWriter, r *http.Request, d Destination) {
	r.URL.Scheme, r.URL.Host, r.URL.Opaque, r.URL.User = schemeUsed(r), d.String(), "", nil
	g.passOn(w, r, func(p *httputil.ProxyRequest) {
		p.Out.Host = strings.TrimSuffix(d.String(), fmt.Sprint(":", defaultPort(r.URL)))
		for name := range strings.FieldsSeq(overrides) {
			p.Out.Header.Del(name)
		}
	})
}

func schemeUsed(r *http.Request) string {
	if r.TLS != nil || r.URL.Scheme == "https" {
		return "https"
	}
	return "http"
}

func serveConnect(w http.ResponseWriter, r *http.Request, dial func(context.Context, string) (net.Conn, error)) {
	remote, err := dial(r.Context(), r.URL.Host)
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
	splice.Join(r.Context(), bufferedConn{client, io.MultiReader(readAhead, client)}, remote)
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
	about := g.policy.DecideRequest(request.Method, request.URL)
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
	var transport http.RoundTripper = via.direct
	if upstream != nil {
		// A proxy goes by the request's Host, so it gets the spelling that was checked.
		request.Host = ""
		if d.Port == defaultPort(request.URL) && !d.Host.addr.Is6() {
			request.URL.Host = d.Host.String()
		}
		transport = via.proxied
	}
	if g.patience > 0 {
		transport = transfer.Watched{RoundTripper: transport, Patience: g.patience}
	}
	return transport.RoundTrip(request)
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
	return g.routed(&http.Transport{
		TLSClientConfig:       config,
		ForceAttemptHTTP2:     true,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   16,
		TLSHandshakeTimeout:   dialTimeout,
		ResponseHeaderTimeout: 5 * time.Minute, // a module proxy may fetch before it answers
	})
}

// routed returns transports like base that connect as RoundTrip has decided.
func (g *Gate) routed(base *http.Transport) transports {
	direct, proxied := base.Clone(), base.Clone()
	direct.Proxy = nil
	direct.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		r := routeOf(ctx)
		return g.dialChecked(ctx, r.decision.Addresses, r.port)
	}
	proxied.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return g.network.Dial(ctx, address) }
	proxied.Proxy = func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).upstream, nil }
	return transports{direct, proxied}
}

// bufferedConn is a connection whose first bytes were read ahead.
type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c bufferedConn) CloseWrite() error          { return splice.CloseWrite(c.Conn) }
