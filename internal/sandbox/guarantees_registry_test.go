package sandbox_test

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/secret"
)

func TestGuarantee10ARegistryIsReadAtItsOwnAddress(t *testing.T) {
	const token = "correct-horse-battery"
	registry := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch given := r.Header.Get("Authorization"); {
		case given != "Bearer "+token:
			http.Error(w, "who are you", http.StatusUnauthorized)
		case r.URL.Path == "/base/echo":
			http.Error(w, "bad login "+given, http.StatusBadRequest)
		default:
			fmt.Fprint(w, "reached")
		}
	})
	atEachLevel(t, func(l *lab) {
		plain := httptest.NewServer(registry)
		defer plain.Close()
		l.server = httptest.NewTLSServer(registry) // its certificate is also for example.com
		defer l.server.Close()
		network := l.network()
		network.Roots = x509.NewCertPool()
		network.Roots.AddCert(l.server.Certificate())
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

		echoed, _ := l.exec(box, sandbox.Program, "get", "direct", "https://example.com/base/echo")
		logged, err := json.Marshal(l.decisions)
		must(l.T, err)
		seen := fmt.Sprintf("%s %s %s %+v", logged, echoed, l.shell(box, `env; cat "$PIP_CERT"`), policy)
		if !strings.Contains(echoed, "bad login") || strings.Contains(seen, token) || strings.Contains(seen, "PRIVATE KEY") {
			l.Errorf("a secret shows in %s", seen)
		}
		if !strings.Contains(string(logged), `"request":"GET /index","with_login":true`) {
			l.Errorf("the log is %s", logged)
		}

		// No other sandbox trusts the gate, and none leaves a root of its own behind.
		l.shell(l.online(l.policy("example.com:443"), network), "test ! -e "+sandbox.GateBundle)
		before, _ := os.ReadDir(filepath.Join(l.manager.Dir, "roots"))
		l.online(policy, network)
		if after, _ := os.ReadDir(filepath.Join(l.manager.Dir, "roots")); len(before) == 0 || len(after) != len(before) {
			l.Errorf("%d roots became %d", len(before), len(after))
		}
	})
}

func TestGuarantee10AToolsSettingsAmongTheSystemsFilesAreBlank(t *testing.T) {
	atEachLevel(t, func(l *lab) {
		defer sandbox.Hide("/usr/bin/ye[s]")() // a test may not write below /usr
		l.shell(l.start(sandbox.Spec{}), "test -f /usr/bin/yes; test ! -s /usr/bin/yes && test -s /usr/bin/env")
	})
}
