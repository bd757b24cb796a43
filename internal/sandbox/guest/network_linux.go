package guest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/yamux"

	"github.com/caulk-project/caulk/internal/egress/splice"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const maxNames = 4096

// network gives each allowed name a loopback address of its own, and carries
// connections to that address over to the host.
type network struct {
	host *yamux.Session

	mu        sync.Mutex
	addresses map[string]netip.Addr
	last      netip.Addr
}

func newNetwork(host *yamux.Session) *network {
	return &network{host: host, addresses: map[string]netip.Addr{}, last: netip.AddrFrom4([4]byte{127, 77, 0, 0})}
}

func (n *network) start(setup wire.Request) error {
	err := n.offer(setup.Forward, func(address string) string { return strings.Replace(address, "localhost", "127.0.0.1", 1) })
	if err != nil || !setup.Routed {
		return err
	}
	// A container has a loopback of its own, and finds the same at its gateway.
	n.mu.Lock()
	n.last = netip.MustParseAddr(wire.Gateway)
	n.addresses[wire.GatewayName] = n.last
	n.mu.Unlock()
	return n.offer(setup.Forward, func(address string) string { return wire.Gateway + address[strings.LastIndexByte(address, ':'):] })
}

// offer serves DNS, the proxy and the host's loopback, each where at puts its usual address.
func (n *network) offer(hostLoopback []string, at func(address string) string) error {
	queries, err := net.ListenPacket("udp4", at("127.0.0.1:53")) //nolint:noctx // lives as long as the guest
	if err != nil {
		return err
	}
	go serveDNS(queries, n.addressOf)
	if err := n.listen(at(wire.ProxyAddress), wire.Request{Op: wire.OpProxy}); err != nil {
		return err
	}
	for _, target := range hostLoopback {
		err := n.listen(at(target), wire.Request{Op: wire.OpDial, Target: target})
		if err != nil && !errors.Is(err, syscall.EADDRINUSE) { // localhost and 127.0.0.1 may both be allowed
			return err
		}
	}
	return nil
}

// addressOf returns false for a name that the host refuses.
func (n *network) addressOf(name string) (netip.Addr, bool) {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr, known := n.addresses[name]; known {
		return addr, true
	}
	stream, reply, err := n.ask(wire.Request{Op: wire.OpLookup, Target: name})
	if err != nil {
		return netip.Addr{}, false
	}
	_ = stream.Close()
	if len(reply.Ports) == 0 || len(n.addresses) == maxNames {
		return netip.Addr{}, false
	}
	n.last = n.last.Next()
	n.addresses[name] = n.last
	for _, port := range reply.Ports {
		// If a command holds the port on all addresses, the HTTP proxy still works.
		_ = n.listen(netip.AddrPortFrom(n.last, port).String(), wire.Request{Op: wire.OpDial, Target: fmt.Sprintf("%s:%d", name, port)})
	}
	return n.last, true
}

func (n *network) listen(address string, request wire.Request) error {
	listener, err := net.Listen("tcp", address) //nolint:noctx // lives as long as the guest
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go n.carry(conn, request)
		}
	}()
	return nil
}

func (n *network) carry(conn net.Conn, request wire.Request) {
	stream, _, err := n.ask(request)
	if err != nil {
		_ = conn.Close()
		return
	}
	splice.Join(context.Background(), conn, stream)
}

func (n *network) ask(request wire.Request) (net.Conn, wire.Reply, error) {
	stream, err := n.host.Open()
	if err != nil {
		return nil, wire.Reply{}, err
	}
	var reply wire.Reply
	if err = wire.Send(stream, request); err == nil {
		reply, err = wire.Receive[wire.Reply](stream, wire.MaxFromHost)
	}
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		_ = stream.Close()
		return nil, reply, err
	}
	return stream, reply, nil
}
