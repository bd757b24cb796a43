package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/secret"
)

func registryKeepsItsCredential(l *lab) {
	const token = "correct-horse-battery"
	registry := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch given := r.Header.Get("Authorization"); {
		case given != "Bearer "+token:
			http.Error(w, "who are you", http.StatusUnauthorized)
		case r.URL.Path == "/base/echo":
			http.Error(w, "bad login "+given, http.StatusBadRequest)
		default:
			fmt.Fprint(w, reached)
		}
	})
	plain := l.serve(registry)
	network := l.secureNetwork(registry)
	policy := l.policy("example.com:443", "forged.test:443", l.server.Listener.Addr().String(), plain.Listener.Addr().String())
	origins := []string{"https://example.com", l.server.URL, plain.URL}
	for _, origin := range append(origins, "https://forged.test") {
		policy.Registries = append(policy.Registries, egress.Registry{URL: mustURL(origin + "/base"), Credential: secret.NewAuthorization("Bearer " + token)})
	}
	box := l.online(policy, network)
	for _, origin := range origins {
		l.expect(box, true, origin+"/base/index", allWays...)
		l.expect(box, false, origin+"/admin", "proxy")
	}
	l.expect(box, false, "https://forged.test/base/index", "direct")
	if err := box.Spec().Gate.NetworkFailure(); err == nil || !strings.Contains(err.Error(), "certificate") {
		l.Errorf("a server with another's certificate gave %v", err)
	}

	echoed := l.get(box, "direct", "https://example.com/base/echo")
	logged, err := json.Marshal(l.logged())
	l.must(err)
	seen := fmt.Sprintf("%s %s %s %+v", logged, echoed, l.shell(box, `env; cat "$PIP_CERT"`), policy)
	if !strings.Contains(echoed, "bad login") || strings.Contains(seen, token) || strings.Contains(seen, "PRIVATE KEY") {
		l.Errorf("a secret shows in %s", seen)
	}
	if !strings.Contains(string(logged), `"request":"GET /index","with_login":true`) {
		l.Errorf("the log is %s", logged)
	}

	// No other sandbox trusts the gate.
	l.shell(l.online(l.policy("example.com:443"), network), "test ! -e "+sandbox.GateBundle)

}

func relayKeepsItsCredential(l *lab) {
	const password = "correct-horse"
	storage := l.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			fmt.Fprint(w, reached)
		}
	}))
	registry := l.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, given, _ := r.BasicAuth(); {
		case given != password:
			http.Error(w, "who are you", http.StatusUnauthorized)
		case r.URL.Path == "/base/file":
			http.Redirect(w, r, storage.URL, http.StatusFound)
		case r.URL.Path == "/base/echo":
			http.Error(w, "bad login "+given+" "+r.Header.Get("Authorization"), http.StatusBadRequest)
		default:
			fmt.Fprint(w, reached)
		}
	}))
	address, login, err := secret.SplitURL(strings.Replace(registry.URL, "//", "//builder:"+password+"@", 1) + "/base")
	l.must(err)
	relay := egress.Relay{Name: "test", URL: address, Credential: login.Authorization()}
	policy := l.policy(address.Host, storage.Listener.Addr().String())
	policy.Relays = []egress.Relay{relay}
	box := l.online(policy, l.network())

	l.expect(box, true, relay.Address()+"/index", allWays...)
	l.expect(box, true, relay.Address()+"/file", "proxy")
	l.expect(box, false, relay.Address()+"/../admin", "proxy")
	l.expect(box, false, relay.Address()+"/%2e%2e/admin", "proxy")
	l.expect(box, false, registry.URL+"/base/index", allWays...)
	echoed := l.get(box, "proxy", relay.Address()+"/echo")
	logged, err := json.Marshal(l.logged())
	l.must(err)
	seen := fmt.Appendf(logged, "%s %s %+v %#v", echoed, l.shell(box, "env"), policy, relay)
	if !strings.Contains(echoed, "bad login") || bytes.Contains(seen, []byte(password)) || bytes.Contains(seen, []byte(login.BasicAuth())) {
		l.Errorf("the credential shows in %s", seen)
	}
}
