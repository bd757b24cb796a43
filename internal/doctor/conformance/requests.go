package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/caulk-project/caulk/internal/egress"
)

func serverNameMustMatch(l *lab) {
	var strayed atomic.Bool
	network := l.secureNetwork(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		strayed.CompareAndSwap(false, !strings.EqualFold(r.TLS.ServerName, "site.test"))
		fmt.Fprint(w, reached)
	}))
	box := l.online(l.policy("site.test", "second.test"), network)
	for _, way := range allWays {
		var requests []request
		for _, name := range []string{"SITE.test", "other.test", "second.test", publicAddress} { // an address is sent as no name at all
			requests = append(requests, request{Way: way, URL: "https://site.test", ServerName: name})
		}
		if answers := l.ask(box, requests...); answers[0] != reached || slices.Contains(answers[1:], reached) || strayed.Load() {
			l.Errorf("by %s: got %q", way, answers)
		}
	}
	if !slices.ContainsFunc(l.logged(), func(d egress.Decision) bool {
		return !d.Allowed && strings.Contains(d.Reason, `server name is "other.test"`)
	}) {
		l.Errorf("the log is %+v", l.logged())
	}
}

func requestRulesHold(l *lab) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-HTTP-Method-Override") == "" && r.Host != "other.test" {
			fmt.Fprint(w, reached)
		}
	})
	plain, network := l.serve(handler), l.secureNetwork(handler)
	box := l.online(l.policy("GET,HEAD https://example.com/packages", "!https://example.com/packages/secret", plain.Listener.Addr().String(), "!PUT "+plain.URL), network)
	for _, way := range allWays {
		allowed := []request{
			{way, "GET", "https://example.com/packages/lib", "", nil},
			{way, "GET", "https://example.com/packages/@scope%2flib/", "", http.Header{"X-Http-Method-Override": {"PUT"}, "Host": {"other.test"}}},
			{way, "POST", plain.URL + "/search", "", nil},
		}
		refused := []request{{way, "PUT", "https://example.com/packages/lib", "", nil}, {way, "PUT", plain.URL + "/lib", "", nil}}
		for _, path := range []string{"/admin", "/packages2", "/packages/../admin", "/packages/%2e%2e/admin", "/packages/Secret/x", "/packages/secret%2fx", "/packages//secret"} {
			refused = append(refused, request{way, "GET", "https://example.com" + path, "", nil})
		}
		all := slices.Concat(allowed, refused)
		for i, answer := range l.ask(box, all...) {
			if i < len(allowed) && answer != reached || i >= len(allowed) && !strings.Contains(answer, "egress policy refused") {
				l.Errorf("%s %s by %s: got %q", all[i].Method, all[i].URL, way, answer)
			}
		}
	}
	if seen := l.shell(box, `cat "$SSL_CERT_FILE"`); strings.Contains(seen, "PRIVATE KEY") {
		l.Errorf("the sandbox has the authority's key")
	}
}
