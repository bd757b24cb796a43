package egress

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
)

func within(t *testing.T, offline bool, rules ...string) {
	t.Helper()
	usual, policy := http.DefaultTransport, policyOf(t, rules...)
	t.Cleanup(func() { perimeter.Store(nil); http.DefaultTransport = usual })
	Perimeter{policy.Allow, policy.Deny, offline}.Enforce()
}

// verdicts returns the destinations that are allowed, and the names that were looked up.
func verdicts(t *testing.T, policy Policy, proxied bool, destinations ...string) (allowed, resolved []string) {
	t.Helper()
	network := Network{Resolve: func(_ context.Context, name string) ([]netip.Addr, error) {
		resolved = append(resolved, name)
		addr, err := netip.ParseAddr(map[string]string{"public.test": "192.0.2.1", "listed.test": "192.0.2.2", "mirror.test": "10.0.0.1", "translated.test": "64:ff9b::c000:201"}[name])
		return slices.DeleteFunc([]netip.Addr{addr}, func(netip.Addr) bool { return err != nil }), err
	}}
	if proxied {
		network.Upstream = func(*url.URL) (*url.URL, error) { return url.Parse("http://proxy.test") }
	}
	for _, written := range destinations {
		d, _ := ParseDestination(written, portHTTPS)
		decision, err := NewGate(policy, network, nil).Check(t.Context(), d, policy.Decide(d))
		if err != nil {
			t.Fatal(err)
		}
		if decision.Allowed {
			allowed = append(allowed, written)
		}
	}
	return allowed, resolved
}

var own = Policy{anyPublic: true, anyAddress: true}

func TestOfflineKeepsCaulkAndItsSandboxesFromPublicAddresses(t *testing.T) {
	within(t, true)
	for _, policy := range []Policy{own, policyOf(t, "*.test", "10.0.0.0/8", "0.0.0.0/0", "[64:ff9b::/96]:443", "localhost")} {
		for _, proxied := range []bool{false, true} {
			allowed, _ := verdicts(t, policy, proxied, "public.test", "192.0.2.1", "translated.test", "unknown.test", "mirror.test", "localhost")
			if !slices.Equal(allowed, []string{"mirror.test", "localhost"}) {
				t.Errorf("allowed %q", allowed)
			}
		}
	}
}

func TestTheControllersRulesAreItsOwn(t *testing.T) {
	within(t, false, "listed.test", "mirror.test", "!10.0.0.0/8")
	if allowed, resolved := verdicts(t, own, false, "public.test", "listed.test", "listed.test:80", "mirror.test"); !slices.Equal(allowed, []string{"listed.test"}) || slices.Contains(resolved, "public.test") {
		t.Errorf("allowed %q, after looking up %q", allowed, resolved)
	}
	if allowed, _ := verdicts(t, policyOf(t, "public.test"), false, "public.test", "listed.test"); !slices.Equal(allowed, []string{"public.test"}) {
		t.Errorf("a sandbox is allowed %q", allowed)
	}
}

func TestAClientThatKnowsNothingOfThePerimeterKeepsToIt(t *testing.T) {
	var strayed atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	defer other.Close()
	listed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Connection", "close"); r.URL.Path == "/away" {
			http.Redirect(w, r, other.URL, http.StatusFound)
		}
	}))
	defer listed.Close()
	within(t, false, listed.Listener.Addr().String())
	for address, want := range map[string]bool{listed.URL: true, listed.URL + "/away": false, other.URL: false} {
		response, err := http.Get(address)
		if err == nil {
			_ = response.Body.Close()
		}
		if _, refused := errors.AsType[Refusal](err); want != (err == nil) || want == refused || strayed.Load() {
			t.Errorf("%s: %v", address, err)
		}
	}
}
