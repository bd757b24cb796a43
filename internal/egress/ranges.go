package egress

import (
	"net/netip"
	"sync"
)

// A closedRange is one that an allowed name may not lead into.
type closedRange struct {
	prefix netip.Prefix
	kind   string
	// ipv4At is where an IPv4 address is embedded, in bytes; zero for none.
	ipv4At int
}

// translated is the kind of range that a gateway may carry to any IPv4 address.
const translated = "IPv4-in-IPv6"

var closedRanges = sync.OnceValue(func() []closedRange {
	r := func(prefix, kind string, ipv4At int) closedRange {
		return closedRange{netip.MustParsePrefix(prefix), kind, ipv4At}
	}
	return []closedRange{
		r("127.0.0.0/8", "loopback", 0), r("::1/128", "loopback", 0),
		r("0.0.0.0/8", "unspecified", 0), r("::/128", "unspecified", 0),
		r("10.0.0.0/8", "private", 0), r("172.16.0.0/12", "private", 0), r("192.168.0.0/16", "private", 0),
		r("fc00::/7", "private", 0), r("fec0::/10", "private", 0),
		r("169.254.0.0/16", "link-local", 0), r("fe80::/10", "link-local", 0),
		r("100.64.0.0/10", "carrier-grade NAT", 0),
		r("192.0.0.0/24", "reserved", 0), r("198.18.0.0/15", "reserved", 0), r("240.0.0.0/4", "reserved", 0),
		r("224.0.0.0/4", "multicast", 0), r("ff00::/8", "multicast", 0),
		r("::/96", translated, 12), r("::ffff:0:0:0/96", translated, 12),
		r("64:ff9b::/96", translated, 12), r("64:ff9b:1::/48", translated, 12),
		r("2002::/16", translated, 2), r("2001::/32", translated, 0),
	}
})

func closedRangeOf(addr netip.Addr) (closedRange, bool) {
	for _, r := range closedRanges() {
		if r.prefix.Contains(addr) {
			return r, true
		}
	}
	return closedRange{}, false
}

// embeddedIPv4 returns the address that a translator would deliver addr to.
func embeddedIPv4(addr netip.Addr) (netip.Addr, bool) {
	r, ok := closedRangeOf(addr)
	if !ok || r.ipv4At == 0 {
		return netip.Addr{}, false
	}
	octets := addr.As16()
	return netip.AddrFromSlice(octets[r.ipv4At : r.ipv4At+4])
}
