package egress

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Perimeter bounds the connections that caulk makes for itself: for advisories,
// registries, models, forges and messages. The zero Perimeter bounds none.
type Perimeter struct {
	// Allow, unless it is empty, lists all that may be reached.
	Allow []Rule
	Deny  []Rule
	// Offline refuses every public address that Allow does not list, to sandboxes too.
	Offline bool
}

// perimeter is the process's, and not handed down, so that no client can be made without it.
var perimeter atomic.Pointer[enforced]

type enforced struct {
	Perimeter
	// unknown are the names that did not resolve. Without a network, each try could take many seconds.
	unknown sync.Map
}

// Enforce has p bound all later connections of this process. It must come before any client is made.
func (p Perimeter) Enforce() {
	if len(p.Allow)+len(p.Deny) == 0 && !p.Offline {
		return
	}
	perimeter.Store(&enforced{Perimeter: p})
	if usual, isPlain := http.DefaultTransport.(*http.Transport); isPlain {
		http.DefaultTransport = Guard(usual)
	}
}

// HasPerimeter reports whether one is enforced.
func HasPerimeter() bool { return perimeter.Load() != nil }

func ownGate() *Gate {
	return newGate(Policy{anyPublic: true, anyAddress: true}, HostNetwork(), func(Decision) {})
}

// Guard puts a transport of caulk's own under the perimeter.
func Guard(transport *http.Transport) http.RoundTripper {
	if !HasPerimeter() {
		return transport
	}
	g := ownGate()
	g.strict = g.routed(transport)
	return guarded{g}
}

type guarded struct{ gate *Gate }

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := g.gate.RoundTrip(request)
	if err == nil {
		response.Request = request // as its caller spelt it
	}
	return response, err
}

// ExplainOwn is the perimeter's verdict on a destination. It looks up a name that is not refused as such.
func ExplainOwn(ctx context.Context, d Destination) (Decision, error) {
	g := ownGate()
	return g.Check(ctx, d, Decision{Destination: d.String(), Allowed: true, Reason: "egress.controller has nothing against it"})
}

// CheckOwn judges a destination for a program that connects by itself, such as git.
func CheckOwn(ctx context.Context, d Destination) error {
	if !HasPerimeter() {
		return nil
	}
	decision, err := ExplainOwn(ctx, d)
	if err == nil && !decision.Allowed {
		return Refusal{decision}
	}
	return err
}

// CheckOwnURL is CheckOwn for an http, https or file URL.
func CheckOwnURL(ctx context.Context, u *url.URL) error {
	if u.Scheme == "file" {
		return nil
	}
	d, err := DestinationOf(u)
	if err != nil {
		return err
	}
	return CheckOwn(ctx, d)
}

func (p *enforced) lists(d Destination) bool {
	return slices.ContainsFunc(p.Allow, func(r Rule) bool { return r.matches(d) })
}

// keepsIn reports whether d may have only an address that is not public.
func (p *enforced) keepsIn(d Destination) bool { return p != nil && p.Offline && !p.lists(d) }

// objection says why caulk itself may not reach d, or an address that it has.
func (p *enforced) objection(d Destination, addr netip.Addr) string {
	if p == nil {
		return ""
	}
	for _, at := range []Destination{d, {Host{addr: addr}, d.Port}} {
		if rule, denied := (Policy{Deny: p.Deny}).denial(at); denied {
			return fmt.Sprintf("denied by the rule %s; remove that rule to allow it", rule)
		}
	}
	if len(p.Allow) > 0 && !p.lists(d) {
		return fmt.Sprintf("no rule lets caulk itself reach it; to allow it, list %s under egress.controller.allow", d)
	}
	return ""
}

const offlineReason = "--offline allows only loopback and private addresses, and what egress.controller.allow lists; use a mirror"

// resolveWithin returns the addresses of d that are not public.
func (p *enforced) resolveWithin(ctx context.Context, d Destination, resolve func(context.Context, Host) ([]netip.Addr, error)) []netip.Addr {
	const patience = 5 * time.Minute
	if since, known := p.unknown.Load(d.Host); known && time.Since(since.(time.Time)) < patience {
		return nil
	}
	addresses, err := resolve(ctx, d.Host)
	if err != nil && ctx.Err() == nil {
		p.unknown.Store(d.Host, time.Now())
	}
	return slices.DeleteFunc(addresses, func(addr netip.Addr) bool {
		closed, isClosed := closedRangeOf(addr.Unmap().WithZone(""))
		return !isClosed || closed.kind == translated
	})
}
