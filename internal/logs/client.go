package logs

import (
	"net/netip"
	"strings"
)

// addressIn returns an address in one spelling and without its port, or "".
func addressIn(word string) string {
	if withPort, err := netip.ParseAddrPort(word); err == nil {
		return withPort.Addr().Unmap().String()
	}
	if address, err := netip.ParseAddr(word); err == nil {
		return address.Unmap().String()
	}
	return ""
}

// Client gives an address the spelling that the index has for it.
func Client(word string) string { return clientOf(strings.TrimSpace(word), "") }

// clientOf looks behind a proxy at a private address. Only the last hop counts, since a client can write the others.
func clientOf(peer, forwarded string) string {
	if strings.Contains(peer, ":") {
		if address := addressIn(peer); address != "" {
			peer = address
		}
	}
	if forwarded == "" || forwarded == "-" {
		return peer
	}
	if address, err := netip.ParseAddr(peer); err == nil && (address.IsPrivate() || address.IsLoopback()) {
		if behind := addressIn(strings.TrimSpace(forwarded[strings.LastIndexByte(forwarded, ',')+1:])); behind != "" {
			return behind
		}
	}
	return peer
}
