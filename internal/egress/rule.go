package egress

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const (
	portHTTP  = 80
	portHTTPS = 443
)

// Rule matches destinations: a name, *.name, an address or a CIDR range, on one port.
// Written as a URL, it matches only some of the requests there.
type Rule struct {
	name       string
	subdomains bool
	prefix     netip.Prefix
	port       uint16 // zero matches every port
	requests   requests
	// forReads limits it to reads wherever requests are inspected.
	forReads bool
	source   string
}

// ParseAllow reads an allow rule, whose port defaults to 443. Source names the
// setting it came from.
func ParseAllow(s, source string) (Rule, error) { return parseRule(s, portHTTPS, source) }

// ParseDeny reads a deny rule, which covers every port unless it names one.
func ParseDeny(s, source string) (Rule, error) { return parseRule(s, 0, source) }

func parseRule(s string, defaultPort uint16, source string) (Rule, error) {
	hostText, narrowed, err := cutRequests(strings.TrimSpace(s))
	if err != nil {
		return Rule{}, err
	}
	hostText, port, err := splitPort(hostText, defaultPort)
	if err != nil {
		return Rule{}, err
	}
	rule := Rule{port: port, requests: narrowed, source: source}
	if strings.Contains(hostText, "/") {
		prefix, err := netip.ParsePrefix(hostText)
		if err != nil {
			return Rule{}, fmt.Errorf("%q is not a valid range; write it like 10.0.0.0/8:443", s)
		}
		if mappedBits := 128 - 32; prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
		}
		rule.prefix = prefix.Masked()
		return rule, nil
	}
	hostText, rule.subdomains = strings.CutPrefix(hostText, "*.")
	host, err := ParseHost(hostText)
	if err != nil || rule.subdomains && host.name == "" {
		return Rule{}, fmt.Errorf("%q is not a valid rule; write HOST:PORT, *.DOMAIN:PORT or CIDR:PORT", s)
	}
	rule.name = host.name
	if host.addr.IsValid() {
		rule.prefix = netip.PrefixFrom(host.addr, host.addr.BitLen())
	}
	return rule, nil
}

// ForReads returns a rule that allows only GET and HEAD wherever requests are inspected.
func (r Rule) ForReads() Rule {
	r.forReads = true
	return r
}

func (r Rule) matchesHost(h Host) bool {
	switch {
	case h.addr.IsValid():
		return r.prefix.Contains(h.addr)
	case r.subdomains:
		return strings.HasSuffix(h.name, "."+r.name)
	}
	return r.name != "" && r.name == h.name
}

func (r Rule) matches(d Destination) bool {
	return (r.port == 0 || r.port == d.Port) && r.matchesHost(d.Host)
}

func (r Rule) String() string {
	host := r.name
	switch {
	case r.subdomains:
		host = "*." + host
	case r.prefix.IsSingleIP():
		host = r.prefix.Addr().String()
	case r.prefix.IsValid():
		host = r.prefix.String()
	}
	if r.port != 0 {
		host = net.JoinHostPort(host, strconv.Itoa(int(r.port)))
	}
	if r.requests.isSet() {
		host = r.requests.at(host)
	}
	return host + " (" + r.source + ")"
}
