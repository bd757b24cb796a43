package egress

import (
	"compress/gzip"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caulk-project/caulk/internal/secret"
)

const token = "correct-horse-battery"

func bearer(token string) secret.Authorization { return secret.NewAuthorization("Bearer " + token) }

func mustURL(raw string) *url.URL {
	u, err := url.Parse(raw)
	if err != nil {
		panic(err)
	}
	return u
}

func serverFor(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func allowing(t *testing.T, origins ...string) (policy Policy) {
	for _, origin := range origins {
		rule, err := ParseAllow(mustURL(origin).Host, "test")
		if err != nil {
			t.Fatal(err)
		}
		policy.Allow = append(policy.Allow, rule)
	}
	return policy
}

// guest is a gate with a client that uses it as a sandbox does.
type guest struct {
	*Gate
	client *http.Client
}

func guestOf(t *testing.T, policy Policy) guest {
	gate := NewGate(policy, Network{Dial: HostNetwork().Dial}, func(Decision) {})
	t.Cleanup(gate.Close)
	transport := &http.Transport{Proxy: http.ProxyURL(mustURL(serverFor(t, gate.ServeHTTP))), DisableKeepAlives: true}
	return guest{gate, &http.Client{Transport: transport}}
}

// ask returns all that the guest gets to see, and last the status and the body.
func (g guest) ask(method, address string, headers ...string) string {
	request, _ := http.NewRequest(method, address, nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := g.client.Do(request)
	if err != nil {
		return "cut"
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return string(body) + " cut"
	}
	return fmt.Sprint(response.Header, " ", response.StatusCode, " ", strings.TrimSpace(string(body)))
}

func TestTheCredentialCoversOnlyPlainReadsBelowTheURL(t *testing.T) {
	policy := Policy{Registries: []Registry{
		{URL: mustURL("https://registry.test/npm/acme/")},
		{URL: mustURL("https://git.test"), Repositories: func(name string) bool { return strings.HasPrefix(name, "/acme/") }},
	}}
	for request, want := range map[string]bool{
		"GET https://registry.test/npm/acme/lib": true, "HEAD https://REGISTRY.test.:443/npm/acme/@a%2fb": true, "GET https://registry.test/npm/acme/lib/?x=1": true,
		"PUT https://registry.test/npm/acme/lib": false, "POST https://registry.test/npm/acme/git-upload-pack": false,
		"GET http://registry.test:443/npm/acme/lib": false, "GET https://registry.test:8443/npm/acme/lib": false, "GET https://a.registry.test/npm/acme/lib": false,
		"GET https://registry.test/npm/acme-other/lib": false, "GET https://registry.test/npm%2Facme/lib": false, "GET https://registry.test/npm": false,
		"GET https://registry.test/npm/acme/../other": false, "GET https://registry.test/npm/acme/%2e%2e%2fother": false,
		"GET https://registry.test/npm/acme/%252e%252e/other": false, "GET https://registry.test/npm/acme/..;/other": false, "GET https://registry.test/npm/acme/..%5cother": false,
		"GET https://git.test/acme/lib?go-get=1": true, "GET https://git.test/acme/lib.git/info/refs?service=git-upload-pack": true, "POST https://git.test/acme/lib/git-upload-pack": true,
		"GET https://git.test/acme/lib/info/refs?service=git-receive-pack": false, "POST https://git.test/acme/lib/git-receive-pack": false,
		"GET https://git.test/acme/lib/settings": false, "POST https://git.test/other/lib/git-upload-pack": false,
	} {
		method, address, _ := strings.Cut(request, " ")
		if _, got := policy.RegistryFor(method, mustURL(address)); got != want {
			t.Errorf("%s: covered is %t", request, got)
		}
	}
}

func TestGuarantee10NoAnswerOfARegistryShowsTheCredential(t *testing.T) {
	var writes atomic.Int64
	storage := serverFor(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "stored%s%s", r.Header.Get("Authorization"), r.Referer())
	})
	origin := serverFor(t, func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		if !isRead(r.Method) || r.Header.Get("X-Http-Method-Override") != "" {
			writes.Add(1)
		}
		w.Header().Set("Set-Cookie", "session="+token)
		w.Header().Set("ETag", given)
		switch r.URL.Path {
		case "/base/file":
			http.Redirect(w, r, storage, http.StatusFound)
		case "/base/out":
			http.Redirect(w, r, "/admin", http.StatusFound)
		case "/base/signed":
			http.Redirect(w, r, "/base/index?key="+token, http.StatusFound)
		case "/base/error":
			http.Error(w, "bad "+given, http.StatusBadRequest)
		case "/base/settings":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, strings.Repeat("x", 100_000), given)
			packed.Close()
		case "/base/stale":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprint(w, map[string]string{"": "anonymous", "Bearer " + token: "known"}[given])
		}
	})
	policy := allowing(t, origin)
	named, _ := DestinationOf(mustURL(storage))
	policy.Named = []Destination{named} // in place of a public address
	policy.Registries = []Registry{{URL: mustURL(origin + "/base"), Credential: bearer(token), Advice: "set it anew"}}
	g := guestOf(t, policy)
	for request, want := range map[string]string{
		"GET /base/index": "200 known", "GET /admin": "200 anonymous", "GET /base/../admin": "200 anonymous", "GET /base/out": "200 anonymous",
		"GET /base/file": "200 stored", "GET /base/signed": "200 known", "GET /base/error": "400 bad Bearer [secret]", "GET /base/settings": "cut",
		"PUT /base/index": "may only read a private registry", "POST /admin": "may only read a private registry",
	} {
		method, name, _ := strings.Cut(request, " ")
		got := g.ask(method, origin+name, "Authorization: Bearer own", "X-HTTP-Method-Override: DELETE")
		if !strings.HasSuffix(got, want) || strings.Contains(got, token[:8]) {
			t.Errorf("%s gave %.300s, want %s", request, got, want)
		}
	}
	if got := g.ask("GET", storage); !strings.Contains(got, "403 caulk's egress policy") || writes.Load() > 0 {
		t.Errorf("%d writes; the storage host gave %s", writes.Load(), got)
	}
	g.ask("GET", origin+"/base/stale")
	if err := g.NetworkFailure(); !errors.Is(err, ErrLogin) || !strings.Contains(err.Error(), "set it anew") {
		t.Errorf("a refused login gave %v", err)
	}
	own := guest{g.Gate, &http.Client{Transport: g.Gate}}
	if below, beside := own.ask("GET", origin+"/base/index"), own.ask("GET", origin+"/base/out"); !strings.HasSuffix(below, "known") || !strings.HasSuffix(beside, "anonymous") {
		t.Errorf("the host's own client got %s and %s", below, beside)
	}
}

func TestAnArchiveThatIsCalledCompressedKeepsItsBytes(t *testing.T) {
	origin := serverFor(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, "its own bytes")
	})
	policy := allowing(t, origin)
	policy.Registries = []Registry{{URL: mustURL(origin), Credential: bearer(token)}}
	if got := guestOf(t, policy).ask("GET", origin+"/lib.tar.gz", "Accept-Encoding: identity"); !strings.HasSuffix(got, "200 its own bytes") {
		t.Errorf("got %s", got)
	}
}

// However often a server unescapes a covered path, it stays below the registry's.
func FuzzBelow(f *testing.F) {
	for _, seed := range []string{"/npm/acme/@a%2fb", "/npm/acme/%2e%2e/x", "/npm/acme/%252e%252e/x", "/npm%2facme/x", "/npm/acme//"} {
		f.Add(seed)
	}
	registry := Registry{URL: mustURL("https://registry.test/npm/acme/")}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.Parse("https://registry.test" + target)
		if err != nil {
			return
		}
		_, below := registry.Below(u)
		for name, i := u.EscapedPath(), 0; below && i < 3; i++ {
			name, _ = url.PathUnescape(name)
			if !strings.HasPrefix(path.Clean(strings.ReplaceAll(name, `\`, "/"))+"/", "/npm/acme/") {
				t.Fatalf("%q leads to %q", target, name)
			}
		}
	})
}

func TestTheAuthorityIsGoodForItsHostsAlone(t *testing.T) {
	for own, other := range map[string]string{"registry.test": "192.0.2.1", "192.0.2.1": "registry.test", "a.test": "b.test"} {
		host, _ := ParseHost(own)
		otherHost, _ := ParseHost(other)
		template := certificate("authority")
		template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
		rule, _ := ParseAllow(own, "")
		constrain(template, []Rule{rule})
		root, err := issue(template, nil)
		if err != nil {
			t.Fatal(err)
		}
		roots := x509.NewCertPool()
		roots.AddCert(root.Leaf)
		for _, h := range []Host{host, otherHost} {
			leaf, err := issue(serverCertificate(h), &root)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := leaf.Leaf.Verify(x509.VerifyOptions{DNSName: h.String(), Roots: roots}); (err == nil) != (h == host) {
				t.Errorf("%s by the authority of %s: %v", h, host, err)
			}
		}
	}
}
