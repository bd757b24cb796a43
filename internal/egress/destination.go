// Package egress decides, on the host, where a sandbox may connect, and makes
// those connections for it.
package egress

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxNameBytes  = 253
	maxLabelBytes = 63
)

// Host is a name or an address in its one canonical spelling.
type Host struct {
	name string
	addr netip.Addr
}

// ParseHost canonicalises letter case, a trailing dot, Unicode names and every
// spelling of an address that a C library would take.
func ParseHost(s string) (Host, error) {
	malformed := fmt.Errorf("%q is not a valid host name or address", text.Shorten(s, 80))
	if len(s) > 4*maxNameBytes || !utf8.ValidString(s) {
		return Host{}, malformed
	}
	if addr, err := netip.ParseAddr(s); err == nil {
		if addr.Zone() != "" {
			return Host{}, malformed
		}
		return Host{addr: addr.Unmap()}, nil
	}
	profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	name, err := profile.ToASCII(s)
	name = strings.TrimSuffix(name, ".")
	if again, _ := profile.ToASCII(name); err != nil || again != name || len(name) > maxNameBytes {
		return Host{}, malformed
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > maxLabelBytes || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return Host{}, malformed
		}
	}
	if last := labels[len(labels)-1]; strings.Trim(last, "0123456789") != "" && !strings.HasPrefix(last, "0x") {
		return Host{name: name}, nil
	}
	addr, ok := parseLegacyIPv4(labels)
	if !ok {
		return Host{}, malformed
	}
	return Host{addr: addr}, nil
}

// parseLegacyIPv4 reads inet_aton's forms: 127.1, 0x7f.0.0.1, 0177.0.0.1, 2130706433.
func parseLegacyIPv4(parts []string) (netip.Addr, bool) {
	var octets [4]byte
	if len(parts) > len(octets) {
		return netip.Addr{}, false
	}
	for i, part := range parts {
		width := 1
		if i == len(parts)-1 {
			width = len(octets) - i
		}
		n, err := strconv.ParseUint(part, 0, 8*width)
		if err != nil || strings.Contains(part, "_") || strings.HasPrefix(part, "0b") || strings.HasPrefix(part, "0o") {
			return netip.Addr{}, false
		}
		for j := i + width - 1; j >= i; j-- {
			octets[j], n = byte(n&0xff), n>>8
		}
	}
	return netip.AddrFrom4(octets), true
}

// IsLocalhost reports whether h is the name that always means loopback.
func (h Host) IsLocalhost() bool { return h.name == "localhost" }

func (h Host) String() string {
	if h.addr.IsValid() {
		return h.addr.String()
	}
	return h.name
}

// Destination is a host and a TCP port.
type Destination struct {
	Host Host
	Port uint16
}

// ParseDestination reads HOST:PORT, or HOST alone for defaultPort.
func ParseDestination(s string, defaultPort uint16) (Destination, error) {
	hostText, port, err := splitPort(s, defaultPort)
	if err != nil {
		return Destination{}, err
	}
	if port == 0 {
		return Destination{}, fmt.Errorf("%q has no port; write it as HOST:PORT", text.Shorten(s, 80))
	}
	host, err := ParseHost(hostText)
	return Destination{host, port}, err
}

func splitPort(s string, defaultPort uint16) (string, uint16, error) {
	host, portText, err := net.SplitHostPort(s)
	if err != nil {
		if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
			s = s[1 : len(s)-1]
		}
		return s, defaultPort, nil // no port; whoever parses the host refuses the rest
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return "", 0, fmt.Errorf("%q does not end in a port from 1 to 65535; write it as HOST:PORT", text.Shorten(s, 80))
	}
	return host, uint16(port), nil
}

func (d Destination) String() string {
	return net.JoinHostPort(d.Host.String(), strconv.Itoa(int(d.Port)))
}
