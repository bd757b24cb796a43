package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// authorityLife outlasts any sandbox. The key itself ends with the gate.
const authorityLife = 7 * 24 * time.Hour

// authority vouches for a gate where it ends TLS. Its key is never written anywhere.
type authority struct {
	pem  []byte
	root tls.Certificate

	mu     sync.Mutex
	leaves map[Host]*tls.Certificate
}

// newAuthority returns one that is valid only for the hosts of some rules, or without any for all.
func newAuthority(hosts []Rule) (*authority, error) {
	template := certificate("caulk sandbox authority")
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	if len(hosts) > 0 {
		constrain(template, hosts)
	}
	root, err := issue(template, nil)
	if err != nil {
		return nil, err
	}
	return &authority{pem: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw}), root: root, leaves: map[Host]*tls.Certificate{}}, nil
}

func (a *authority) leaf(host Host) (*tls.Certificate, error) {
	const mostKept = 1024
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.leaves[host]; known != nil {
		return known, nil
	}
	leaf, err := issue(serverCertificate(host), &a.root)
	if err == nil && len(a.leaves) < mostKept {
		a.leaves[host] = &leaf
	}
	return &leaf, err
}

func certificate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(authorityLife), BasicConstraintsValid: true}
}

func serverCertificate(host Host) *x509.Certificate {
	leaf := certificate("caulk egress gate")
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if host.addr.IsValid() {
		leaf.IPAddresses = []net.IP{host.addr.AsSlice()}
	} else {
		leaf.DNSNames = []string{host.name}
	}
	return leaf
}

// constrain limits an authority to hosts. A kind of name that is not listed would be free.
func constrain(c *x509.Certificate, hosts []Rule) {
	for _, host := range hosts {
		if addr := host.prefix.Addr(); host.prefix.IsValid() {
			c.PermittedIPRanges = append(c.PermittedIPRanges, &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(host.prefix.Bits(), addr.BitLen())})
		} else {
			c.PermittedDNSDomains = append(c.PermittedDNSDomains, host.name)
		}
	}
	if c.PermittedDNSDomains == nil {
		c.PermittedDNSDomains = []string{"invalid"}
	}
	if c.PermittedIPRanges == nil {
		c.ExcludedIPRanges = []*net.IPNet{{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, {IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)}}
	}
}

// issue makes a key and its certificate, which signs itself if there is no parent.
func issue(template *x509.Certificate, parent *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
