package egress

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// Policy says where a sandbox may connect. The zero Policy allows nothing.
type Policy struct {
	Allow []Rule
	Deny  []Rule
	// Named are the registries in the operator's own tool configuration. Once
	// allowed, they may have private addresses.
	Named []Destination
	// Relays are registries that the host reads on the sandbox's behalf.
	Relays []Relay
	// Registries must be allowed as well.
	Registries []Registry
	// CacheDir keeps the immutable files of relays and registries.
	CacheDir string
	// Advice replaces a refusal's usual advice, where no allow rule would help.
	Advice string

	// Inspect has the gate end TLS on the web's ports and at named registries, and judge and log each request.
	Inspect bool
	// Learning answers every lookup, so that the refusal that follows knows the port.
	Learning bool

	anyPublic, anyAddress bool
}

const hostReads = "a registry that the host reads, or where it redirects to"

// WithPublic returns a policy that also allows every public address. It is for
// what the host itself reads from a registry, never for a sandbox.
func (p Policy) WithPublic() Policy {
	return Policy{Allow: p.Allow, Deny: p.Deny, Named: p.Named, Registries: p.Registries, anyPublic: true}
}

// Decision is one verdict, as the log keeps it. The zero Decision refuses.
type Decision struct {
	Time        time.Time `json:"time,omitzero"`
	Destination string    `json:"destination"`
	Allowed     bool      `json:"allowed"`
	Reason      string    `json:"reason"`
	// Addresses are the ones that were checked, and the only ones dialled.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// ByNameOnly means that an upstream proxy resolves the name, unchecked.
	ByNameOnly bool `json:"by_name_only,omitempty"`
	// Request is the method, and the path below its URL, of a read from a private registry; or the method and path of a request that was inspected.
	Request string `json:"request,omitempty"`
	// Needs is the rule that would have allowed what was refused, if there is one.
	Needs string `json:"needs,omitempty"`
	// WithLogin means that the host added the registry's credential.
	WithLogin bool `json:"with_login,omitempty"`
}

// Refusal is the error for a connection that policy forbids.
type Refusal struct{ Decision Decision }

func (r Refusal) Error() string {
	return fmt.Sprintf("caulk's egress policy refused %s: %s", r.Decision.Destination, r.Decision.Reason)
}

// Offline reports whether the reason is that nothing public may be reached.
func (r Refusal) Offline() bool { return r.Decision.Reason == offlineReason }

func howToAllow(rule string) string {
	return fmt.Sprintf("to allow it, pass --allow %s or list it under egress.allow", rule)
}

// Decide judges a destination as it is written, and looks nothing up.
func (p Policy) Decide(d Destination) Decision {
	decision := Decision{Destination: d.String()}
	if rule, denied := p.denial(d); denied {
		decision.Reason = fmt.Sprintf("denied by the rule %s; remove that rule to allow it", rule)
		return decision
	}
	i := slices.IndexFunc(p.Allow, func(r Rule) bool { return r.matches(d) })
	switch {
	case i >= 0:
		decision.Reason = fmt.Sprintf("allowed by the rule %s", p.Allow[i])
	case p.anyPublic:
		decision.Reason = hostReads
	default:
		decision.Reason, decision.Needs = "no rule allows it; "+cmp.Or(p.Advice, howToAllow(d.String())), d.String()
		return decision
	}
	if d.Host.addr.IsValid() {
		if reason, needs := p.objection(d, d.Host.addr); reason != "" {
			decision.Reason, decision.Needs = reason, needs
			return decision
		}
	}
	decision.Allowed = true
	return decision
}

func (p Policy) denial(d Destination) (Rule, bool) {
	embedded, isEmbedded := embeddedIPv4(d.Host.addr)
	for _, rule := range p.Deny {
		if !rule.requests.isSet() && (rule.matches(d) || isEmbedded && rule.matches(Destination{Host{addr: embedded}, d.Port})) {
			return rule, true
		}
	}
	return Rule{}, false
}

// objection says why an allowed destination may not be reached at addr, and which rule would open it.
func (p Policy) objection(d Destination, addr netip.Addr) (reason, needs string) {
	at := Destination{Host{addr: addr}, d.Port}
	if rule, denied := p.denial(at); denied {
		return fmt.Sprintf("its address %s is denied by the rule %s; remove that rule to allow it", addr, rule), ""
	}
	closed, isClosed := closedRangeOf(addr)
	if !isClosed || p.anyAddress || slices.Contains(p.Named, d) {
		return "", ""
	}
	if d.Host.IsLocalhost() && addr.IsLoopback() && slices.ContainsFunc(p.Allow, func(r Rule) bool { return r.matches(d) }) {
		return "", ""
	}
	// A rule names a closed range only from inside it: 0.0.0.0/0 opens none.
	if slices.ContainsFunc(p.Allow, func(r Rule) bool { return r.matches(at) && r.prefix.Bits() >= closed.prefix.Bits() }) {
		return "", ""
	}
	needs = at.String()
	// A rule for the whole address would open all the requests that the name's own rules leave out.
	if i := slices.IndexFunc(p.Allow, func(r Rule) bool { return r.requests.isSet() && r.matches(d) }); i >= 0 {
		needs = p.Allow[i].requests.at(needs)
	}
	return fmt.Sprintf("its address %s is %s; %s", addr, closed.kind, howToAllow(quoted(needs))), needs
}

// Ports returns the ports on which h is allowed.
func (p Policy) Ports(h Host) []uint16 {
	var ports []uint16
	for _, rule := range p.Allow {
		if rule.matchesHost(h) && p.Decide(Destination{h, rule.port}).Allowed {
			ports = append(ports, rule.port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Loopback returns the allowed destinations on the host's loopback interface.
// A sandbox has a loopback of its own, so these need forwarding by address.
func (p Policy) Loopback() []Destination {
	var found []Destination
	for _, rule := range p.Allow {
		d := Destination{Host{name: rule.name}, rule.port}
		if rule.prefix.IsSingleIP() {
			d.Host = Host{addr: rule.prefix.Addr()}
		} else if rule.prefix.IsValid() {
			d.Host = Host{addr: netip.AddrFrom4([4]byte{127, 0, 0, 1})}
		}
		if (d.Host.IsLocalhost() || d.Host.addr.IsLoopback()) && p.Decide(d).Allowed && !slices.Contains(found, d) {
			found = append(found, d)
		}
	}
	return found
}

// HasNameRule reports whether any destination is allowed by name.
func (p Policy) HasNameRule() bool {
	return slices.ContainsFunc(p.Allow, func(r Rule) bool { return r.name != "" && r.name != "localhost" })
}
