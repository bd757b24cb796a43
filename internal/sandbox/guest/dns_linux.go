package guest

import (
	"net"
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"
)

func serveDNS(conn net.PacketConn, addressOf func(name string) (netip.Addr, bool)) {
	buffer := make([]byte, 1500)
	for {
		n, client, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		if answer, err := answerDNS(buffer[:n], addressOf); err == nil {
			_, _ = conn.WriteTo(answer, client)
		}
	}
}

func answerDNS(query []byte, addressOf func(name string) (netip.Addr, bool)) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	answer := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	addr, allowed := addressOf(question.Name.String())
	if !allowed {
		answer.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		answer.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 3600},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		}}
	}
	return answer.Pack()
}
