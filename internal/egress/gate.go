package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/transfer"
)

const dialTimeout = 15 * time.Second

// Network is how a Gate reaches the world.
type Network struct {
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address string) (net.Conn, error)
	// Upstream returns the proxy for a URL, or nil. It may itself be nil.
	Upstream func(*url.URL) (*url.URL, error)
	// Roots are the authorities that the host's own requests trust. Nil means the system's.
	Roots *x509.CertPool
}

// HostNetwork uses the host's resolver, HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
func HostNetwork() Network {
	return Network{
		Resolve: remembering(func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}),
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		},
		Upstream: func(u *url.URL) (*url.URL, error) { return http.ProxyFromEnvironment(&http.Request{URL: u}) },
	}
}

// Gate enforces a Policy. Every connection that leaves a sandbox is made by one.
type Gate struct {
	policy  Policy
	network Network
	log     func(Decision)

	strict, insecure transports
	// patience is how long an answer may stall. Zero is without end.
	patience time.Duration
	// reader makes the requests of relays and registries.
	reader    *Gate
	cache     *cache
	authority func() (*authority, error)
	// Quota, if it is set before the gate is used, is asked about every request, and refuses it with an error.
	Quota func() error

	mu      sync.Mutex
	failure error
}

// NewGate returns a gate that reports each decision to log.
func NewGate(policy Policy, network Network, log func(Decision)) *Gate {
	g := newGate(policy, network, log)
	g.reader, g.cache = newGate(policy.forReads(), network, log), newCache(policy.CacheDir)
	g.patience, g.reader.patience = transfer.Patience, transfer.Patience
	g.authority = sync.OnceValues(func() (*authority, error) { return newAuthority(policy.secureHosts()) })
	return g
}

func newGate(policy Policy, network Network, log func(Decision)) *Gate {
	g := &Gate{policy: policy, network: network, log: log}
	g.strict = g.transports(&tls.Config{RootCAs: network.Roots, MinVersion: tls.VersionTLS12})
	g.insecure = g.transports(&tls.Config{InsecureSkipVerify: true}) //nolint:gosec // only where the operator asks for it
	return g
}

// Policy returns what the gate enforces.
func (g *Gate) Policy() Policy { return g.policy }

// Log keeps a decision that was made for the gate's sandbox elsewhere.
func (g *Gate) Log(decision Decision) { g.record(decision) }

// Close drops the gate's idle connections.
func (g *Gate) Close() {
	if g == nil {
		return
	}
	for _, t := range []transports{g.strict, g.insecure, g.reader.strict, g.reader.insecure} {
		t.direct.CloseIdleConnections()
		t.proxied.CloseIdleConnections()
	}
	g.cache.trim()
}

func (g *Gate) record(decision Decision) {
	decision.Time = time.Now().UTC()
	g.log(decision)
}

func (g *Gate) refuse(raw string, err error) error {
	decision := Decision{Destination: text.Shorten(raw, 80), Reason: err.Error()}
	g.record(decision)
	return Refusal{decision}
}

// Lookup answers a sandbox's DNS query with the ports on which name is allowed.
// It asks no resolver, so a query carries nothing out.
func (g *Gate) Lookup(name string) []uint16 {
	host, err := ParseHost(name)
	if err != nil {
		_ = g.refuse(name, err)
		return nil
	}
	if _, relayed := g.policy.relayAt(Destination{host, portHTTP}); relayed {
		return []uint16{portHTTP}
	}
	ports := g.policy.Ports(host)
	if len(ports) == 0 && (g.Quota == nil || g.Quota() == nil) { // an allowed name counts once it is dialled
		decision := g.policy.Decide(Destination{host, portHTTPS})
		decision.Destination = host.String()
		g.record(decision)
	}
	if g.policy.Learning {
		ports = slices.Compact(slices.Sorted(slices.Values(append(ports, portHTTP, portHTTPS))))
	}
	return ports
}

// Check completes the policy's decision on d. It resolves d once, and only if its name is allowed.
func (g *Gate) Check(ctx context.Context, d Destination, decision Decision) (Decision, error) {
	decision, _, err := g.check(ctx, d, schemeOf(d), decision)
	return decision, err
}

func schemeOf(d Destination) string {
	if d.Port == portHTTP {
		return "http"
	}
	return "https"
}

// check completes a decision on d with the perimeter's, and with that on its addresses.
func (g *Gate) check(ctx context.Context, d Destination, scheme string, decision Decision) (Decision, *url.URL, error) {
	bound, own := perimeter.Load(), perimeter.Load()
	if !g.policy.anyPublic { // a sandbox's own rules say what it may reach
		own = nil
	}
	if reason := own.objection(d, netip.Addr{}); decision.Allowed && reason != "" {
		decision.Allowed, decision.Reason = false, reason
	}
	if !decision.Allowed {
		return decision, nil, nil
	}
	if bound.keepsIn(d) { // so no upstream proxy is asked either
		return g.judgeAddresses(d, decision, bound.resolveWithin(ctx, d, g.resolve), own, offlineReason), nil, ctx.Err()
	}
	upstream, err := g.upstreamFor(d, scheme)
	if err != nil {
		return decision, nil, err
	}
	if upstream != nil {
		decision.ByNameOnly = true
		decision.Reason += "; an upstream proxy resolves it, so only its name and port were checked"
		return decision, upstream, nil
	}
	addresses, err := g.resolve(ctx, d.Host)
	if err != nil {
		return decision, nil, err
	}
	return g.judgeAddresses(d, decision, addresses, own, "it has no address"), nil, nil
}

func (g *Gate) judgeAddresses(d Destination, decision Decision, addresses []netip.Addr, own *enforced, withoutAny string) Decision {
	objection, needs := withoutAny, ""
	for _, addr := range addresses {
		addr = addr.Unmap().WithZone("")
		if reason := own.objection(d, addr); reason != "" {
			objection = reason
		} else if reason, opener := g.policy.objection(d, addr); reason != "" {
			objection, needs = reason, opener
		} else {
			decision.Addresses = append(decision.Addresses, addr)
		}
	}
	if len(decision.Addresses) == 0 {
		decision.Allowed, decision.Reason, decision.Needs = false, objection, needs
	}
	return decision
}

func (g *Gate) resolve(ctx context.Context, h Host) ([]netip.Addr, error) {
	switch {
	case h.addr.IsValid():
		return []netip.Addr{h.addr}, nil
	case h.IsLocalhost():
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	return g.network.Resolve(ctx, h.name)
}

func (g *Gate) withinQuota(d Destination) error {
	if g.Quota != nil {
		if err := g.Quota(); err != nil {
			return g.refuse(d.String(), err)
		}
	}
	return nil
}

// admit completes a decision, logs it, and turns a refusal into an error.
func (g *Gate) admit(ctx context.Context, d Destination, scheme string, decision Decision) (Decision, *url.URL, error) {
	if err := g.withinQuota(d); err != nil {
		return Decision{}, nil, err
	}
	decision, upstream, err := g.check(ctx, d, scheme, decision)
	decision.WithLogin = decision.WithLogin && decision.Allowed
	g.record(decision)
	if !decision.Allowed {
		err = Refusal{decision}
	}
	return decision, upstream, err
}

// Dial connects to HOST:PORT as a sandbox wrote it, if policy allows.
func (g *Gate) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := g.dial(ctx, address)
	if _, refused := errors.AsType[Refusal](err); err != nil && !refused {
		g.noteFailure(ctx, address, err)
	}
	return conn, err
}

// NetworkFailure returns, and forgets, the last time that an allowed destination
// could not be reached or broke down. It tells a fault of the network from one of a change.
func (g *Gate) NetworkFailure() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	err := g.failure
	g.failure = nil
	return err
}

func (g *Gate) noteFailure(ctx context.Context, destination string, err error) {
	if ctx.Err() != nil {
		return // the sandbox lost interest
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failure = fmt.Errorf("%s failed: %w", destination, err)
}

func (g *Gate) dial(ctx context.Context, address string) (net.Conn, error) {
	d, err := ParseDestination(address, 0)
	if err != nil {
		return nil, g.refuse(address, err)
	}
	if handler := g.standIn(d); handler != nil {
		return terminate(ctx, d.Host, handler, g.authority), nil
	}
	decision, upstream, err := g.admit(ctx, d, schemeOf(d), g.policy.Decide(d))
	var conn net.Conn
	if err == nil && upstream != nil {
		conn, err = g.tunnel(ctx, upstream, d)
	} else if err == nil {
		conn, err = g.dialChecked(ctx, decision.Addresses, d.Port)
	}
	if err != nil || d.Host.name == "" || d.Host.IsLocalhost() { // a rule for an address allows all that it serves
		return conn, err
	}
	return &namedConn{Conn: conn, host: d.Host, refuse: func(err error) error { return g.refuse(d.String(), err) }}, nil
}

func (g *Gate) dialChecked(ctx context.Context, addresses []netip.Addr, port uint16) (net.Conn, error) {
	var failures []error
	for _, addr := range addresses {
		conn, err := g.network.Dial(ctx, netip.AddrPortFrom(addr, port).String())
		if err == nil {
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("allowed, but not reachable: %w", errors.Join(failures...))
}
