package egress

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawPolicy(t *rapid.T) Policy {
	rules := rapid.SliceOfN(rapid.SampledFrom([]string{
		"a.test", "*.a.test:80", "*.test", "0.0.0.0/0", "10.0.0.0/8:80", "10.1.2.3", "[::ffff:192.0.2.0/120]:443", "127.0.0.1:80", "[::/0]:80",
	}), 0, 4)
	var policy Policy
	for _, written := range rules.Draw(t, "allow") {
		rule, _ := ParseAllow(written, "")
		policy.Allow = append(policy.Allow, rule)
	}
	for _, written := range rules.Draw(t, "deny") {
		rule, _ := ParseDeny(written, "")
		policy.Deny = append(policy.Deny, rule)
	}
	return policy
}

func spellingsOf(host string) []string {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return []string{host, strings.ToUpper(host), host + ".", strings.ReplaceAll(host, ".", "。"), strings.Replace(host, "t", "ｔ", 1)}
	}
	b := addr.As4()
	n := binary.BigEndian.Uint32(b[:])
	return []string{host, host + ".", fmt.Sprint(n), fmt.Sprintf("0X%X", n), fmt.Sprintf("0%o.%d", b[0], n&0xffffff), "[::ffff:" + host + "]"}
}

func TestPolicyProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := drawPolicy(t)
		host := rapid.SampledFrom([]string{"a.test", "b.a.test", "ba.test", "test", "10.1.2.3", "10.9.9.9", "192.0.2.1", "127.0.0.1", "169.254.0.1"}).Draw(t, "host")
		port := rapid.SampledFrom([]uint16{80, 443, 22}).Draw(t, "port")
		d, err := ParseDestination(host, port)
		for _, spelling := range spellingsOf(host) {
			if other, otherErr := ParseDestination(spelling, port); err != nil || otherErr != nil || other != d {
				t.Fatalf("%s reads as %v (%v)", spelling, other, otherErr)
			}
		}
		if !policy.Decide(d).Allowed {
			return
		}
		if port == 22 || host == "169.254.0.1" || host == "test" {
			t.Fatalf("no rule names %s", d)
		}
		for _, rule := range policy.Deny {
			if (Policy{Allow: []Rule{rule}, Named: []Destination{d}}).Decide(d).Allowed {
				t.Fatalf("%s got past the deny rule %s", d, rule)
			}
		}
	})
}

func TestMalformedRulesAreRefused(t *testing.T) {
	for _, rule := range []string{"", "*", "a.test:0", "a.test:http", "a.test:65536", "ftp://a.test", "*.10.0.0.1", "a.*.test", "10.0.0.0/33", "[fe80::1%eth0]:80", "u@a.test", "256.1.1.1"} {
		if parsed, err := ParseAllow(rule, ""); err == nil {
			t.Errorf("%q reads as %s", rule, parsed)
		}
	}
}

func FuzzParseDestination(f *testing.F) {
	for _, seed := range []string{"A.test.:80", "[::1]:1", "0x7f.1", "bücher.test"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		if d, err := ParseDestination(written, 443); err == nil {
			if again, err := ParseDestination(d.String(), 0); err != nil || again != d {
				t.Errorf("%q is %v, and then %v (%v)", written, d, again, err)
			}
		}
	})
}
