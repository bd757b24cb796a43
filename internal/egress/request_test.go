package egress

import (
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// policyOf takes allow rules, and deny rules that start with "!".
func policyOf(t interface{ Fatal(...any) }, rules ...string) (policy Policy) {
	for _, written := range rules {
		parse, into := ParseAllow, &policy.Allow
		if strings.HasPrefix(written, "!") {
			parse, into = ParseDeny, &policy.Deny
		}
		rule, err := parse(strings.TrimPrefix(written, "!"), "test")
		if err != nil {
			t.Fatal(err)
		}
		*into = append(*into, rule)
	}
	return policy
}

func TestRulesForRequestsAreReadAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]string{
		"GET,HEAD https://Example.com/a/":  "GET,HEAD https://example.com:443/a",
		"get, head  HTTP://a.test:81/a/**": "GET,HEAD http://a.test:81/a",
		"https://*.a.test":                 "https://*.a.test:443/",
		"PUT http://[::1]/x%20y":           "PUT http://[::1]:80/x%20y",
		"GET example.com":                  "",
		"FETCH https://a.test":             "",
		"GET ftp://a.test":                 "",
		"https://a.test/*.zip":             "",
		"https://a.test/a/../b":            "",
		"https://a.test/?q":                "",
		"://a.test":                        "",
		"https://user:hunter2@a.test":      "",
	} {
		rule, err := ParseAllow(written, "")
		if want == "" && (err == nil || strings.Contains(err.Error(), "hunter2")) || want != "" && (err != nil || rule.String() != want+" ()") {
			t.Errorf("%q gives %s, %v", written, rule, err)
		}
	}
}

func TestInspectionLetsAPresetsRegistryOnlyBeRead(t *testing.T) {
	policy := policyOf(t, "registry.test", "POST https://registry.test/-/audit", "other.test", "database.test:5432")
	policy.Allow[0], policy.Inspect = policy.Allow[0].ForReads(), true
	for request, want := range map[string]bool{
		"GET https://registry.test/lib": true, "PUT https://registry.test/lib": false, "POST https://registry.test/-/audit": true, "PUT https://other.test/x": true,
	} {
		method, address, _ := strings.Cut(request, " ")
		u, _ := url.Parse(address)
		if got := policy.DecideRequest(method, u); got.Allowed != want || got.Request == "" {
			t.Errorf("%s: %+v", request, got)
		}
	}
	if d, _ := ParseDestination("database.test:5432", 0); policy.inspects(d) {
		t.Error("a port that is not the web's is inspected")
	}
}

func TestTheAdviceForAPrivateAddressOpensNoMoreRequests(t *testing.T) {
	policy := policyOf(t, "GET,HEAD https://registry.test/pkg")
	d, _ := ParseDestination("registry.test", portHTTPS)
	_, needs := policy.objection(d, netip.MustParseAddr("10.0.0.5"))
	policy.Allow = append(policy.Allow, policyOf(t, needs).Allow...)
	reason, _ := policy.objection(d, netip.MustParseAddr("10.0.0.5"))
	if put := policy.DecideRequest("PUT", &url.URL{Scheme: "https", Host: "10.0.0.5", Path: "/pkg"}); reason != "" || put.Allowed {
		t.Errorf("with %s: %q, %+v", needs, reason, put)
	}
}

func TestRequestProperties(t *testing.T) {
	paths := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"/a", "/A", "/b", "/ab", "/..", "/%2e%2e", "%2fb", "/", "/a;x"}), 0, 3), func(parts []string) string { return strings.Join(parts, "") })
	methods := rapid.SampledFrom([]string{"GET", "PUT"})
	rapid.Check(t, func(t *rapid.T) {
		policy := policyOf(t, "GET https://a.test/a", "!https://a.test/a/b")
		var decisions []Decision
		requests := map[*url.URL]string{}
		for range rapid.IntRange(1, 4).Draw(t, "requests") {
			u, err := url.Parse("https://a.test/" + strings.TrimPrefix(paths.Draw(t, "path"), "/"))
			if err != nil {
				t.Fatal(err)
			}
			method := methods.Draw(t, "method")
			decision, place := policy.DecideRequest(method, u), strings.ToLower(path.Clean(u.Path))+"/"
			if decision.Allowed && (method != "GET" || !strings.HasPrefix(place, "/a/") || strings.HasPrefix(place, "/a/b/")) {
				t.Fatalf("%s %s is allowed", method, u)
			}
			if decisions = append(decisions, decision); decision.Needs != "" {
				requests[u] = method
			}
		}
		// What is learnt allows all that a rule could, and no deny rule gives way.
		_, rules := Learn(decisions)
		policy.Allow = append(policy.Allow, policyOf(t, rules...).Allow...)
		for u, method := range requests {
			if !policy.DecideRequest(method, u).Allowed {
				t.Fatalf("%q do not allow %s %s", rules, method, u)
			}
		}
		if policy.DecideRequest("GET", &url.URL{Scheme: "https", Host: "a.test", Path: "/a/b"}).Allowed {
			t.Fatalf("%q open what is denied", rules)
		}
	})
}

func TestLearningPrefersAPortThatWasDialledAndWidensNothing(t *testing.T) {
	refused, rules := Learn([]Decision{
		{Destination: "a.test", Needs: "a.test:443"}, {Destination: "a.test:80", Needs: "a.test:80"}, {Destination: "a.test:80", Needs: "a.test:80"},
		{Destination: "b.test", Needs: "b.test:443"}, {Destination: "denied.test:443"}, {Destination: "open.test:443", Allowed: true},
		{Destination: "c.test:443", Needs: "*.test:443"}, {Destination: "d.test:443", Needs: "0.0.0.0/0:443"},
	})
	if !slices.Equal(rules, []string{"a.test:80", "b.test:443"}) || len(refused) != 5 || refused[0].Times != 2 {
		t.Errorf("got %q from %+v", rules, refused)
	}
}

func FuzzParseRule(f *testing.F) {
	for _, seed := range []string{"GET,HEAD https://a.test/a/**", "*.a.test:80", "http://[::1]/%2f", "10.0.0.0/8:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		if rule, err := ParseAllow(written, ""); err == nil && (rule.port == 0 || rule.name == "" && !rule.prefix.IsValid()) {
			t.Fatalf("%q gives %s, which names no one destination", written, rule)
		}
	})
}
