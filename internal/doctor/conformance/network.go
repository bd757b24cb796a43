package conformance

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
)

func noPolicyMeansNoNetwork(l *lab) {
	for _, box := range []*sandbox.Sandbox{l.start(sandbox.Spec{}), l.online(egress.Policy{}, l.network())} {
		l.expect(box, false, l.server.URL, allWays...)
		l.expect(box, false, "http://site.test", allWays...)
		if interfaces := l.shell(box, "tail -n +3 /proc/net/dev | cut -d: -f1"); strings.TrimSpace(interfaces) != "lo" {
			l.Errorf("interfaces: %q", interfaces)
		}
	}
	l.expectCalls("dialled", &l.dialled)

	box := l.online(l.policy("site.test:80"), l.network())
	l.expect(box, true, "http://site.test", allWays...)
	box.Disconnect()
	l.expect(box, false, "http://site.test", allWays...)

	dead := l.serve(nil)
	dead.Close()
	network := l.network()
	network.Upstream = func(*url.URL) (*url.URL, error) { return mustURL(dead.URL), nil }
	l.expect(l.online(l.policy("site.test:80"), network), false, "http://site.test", allWays...)

	// An engine that does not work is an error, never a weaker sandbox.
	l.manager = l.manager.In(l.manager.Dir)
	l.manager.Programs = l.TempDir()
	l.must(os.WriteFile(filepath.Join(l.manager.Programs, l.manager.ProgramFor(l.level)), []byte("#!/bin/sh\nexit 1\n"), 0o755)) //nolint:gosec // another user runs it
	if _, err := l.manager.Start(l.ctx, sandbox.Spec{Level: l.level}); err == nil {
		l.Errorf("a sandbox started without its engine")
	}
}

func spellingNeverChangesAVerdict(l *lab) {
	box := l.online(l.policy("*.test:80", "192.0.2.0/24:80", "!Bücher.test", "!secret.test.", "!192.0.2.9"), l.network())
	for _, host := range []string{"SITE.test", "site.test."} {
		l.expect(box, true, "http://"+host, allWays...)
	}
	for _, host := range []string{"SECRET.Test", "secret.test.", "xn--bcher-kva.test", "XN--BCHER-KVA.test."} {
		l.expect(box, false, "http://"+host, allWays...)
	}
	for _, host := range []string{"3221225985", "0xc0.0.2.1", "0300.0.513", "[::ffff:192.0.2.1]"} {
		l.expect(box, true, "http://"+host, "proxy", "tunnel")
	}
	l.dialled = nil
	for _, host := range []string{"3221225993", "0xc0.0.2.011", "192.0.521", "[::ffff:c000:209]", "a..test", "site.test..", "192.0.2.1.1", "a!b.test"} {
		l.expect(box, false, "http://"+host, "proxy", "tunnel")
	}
	l.expectCalls("dialled", &l.dialled)
}

func checkedAddressIsDialled(l *lab) {
	box := l.online(l.policy("site.test:80"), l.network())
	for _, way := range allWays {
		// The name offers a closed address first, and would offer only that if asked again.
		answers := [][]string{{"10.0.0.1", publicAddress}, {"10.0.0.1"}}
		l.addresses = func(string) []string {
			defer func() { answers = answers[1:] }()
			return answers[0]
		}
		l.expect(box, true, "http://site.test", way)
		l.expectCalls("resolved", &l.resolved, "site.test")
		l.expectCalls("dialled", &l.dialled, publicAddress+":80")
	}
}

func deniedNameIsNeverLookedUp(l *lab) {
	box := l.online(l.policy("*.site.test:80", "!closed.site.test"), l.network())
	l.expect(box, false, "http://stolen-data.elsewhere.test", allWays...)
	l.expect(box, false, "http://closed.site.test", allWays...)
	l.expect(box, false, "http://open.site.test:81", allWays...)
	l.shell(box, "getent hosts query-alone.site.test")
	l.expectCalls("resolved", &l.resolved)
}

func closedRangesStayClosed(l *lab) {
	policy := l.policy("*.test:80", "0.0.0.0/0:80", "[::/0]:80", "10.1.0.0/16:80", "!10.1.2.3", "denied.test:80", "!denied.test", l.server.Listener.Addr().String())
	mirror, err := egress.ParseDestination("mirror.test:80", 0)
	l.must(err)
	policy.Named = []egress.Destination{mirror}
	box := l.online(policy, l.network())
	for _, closed := range []string{"127.0.0.9", "::1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.1.1", "fe80::1", "fd00::1", "100.64.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "10.1.2.3"} {
		l.addresses = func(string) []string { return []string{closed} }
		l.expect(box, false, "http://site.test", "tunnel")
	}
	l.expect(box, false, "http://mirror.test", "tunnel") // a deny beats being named
	l.addresses = func(string) []string { return []string{publicAddress} }
	l.expect(box, false, "http://denied.test", allWays...)
	l.expect(box, false, "http://site.test:8080", allWays...)
	other := l.serve(l.server.Config.Handler)
	l.expect(box, false, other.URL, allWays...)
	l.expectCalls("dialled", &l.dialled)

	l.expect(box, true, l.server.URL, allWays...)
	l.addresses = func(name string) []string {
		return map[string][]string{"site.test": {"10.1.0.1"}, "mirror.test": {"10.0.0.1"}}[name]
	}
	l.expect(box, true, "http://site.test", allWays...)
	l.expect(box, true, "http://mirror.test", allWays...)
}

func refusalNamesTheSetting(l *lab) {
	policy := l.policy("site.test:80")
	box := l.online(policy, l.network())
	out := l.get(box, "proxy", "http://other.test:8080")
	if !strings.Contains(out, "egress policy") || !strings.Contains(out, "--allow other.test:8080") || !strings.Contains(out, "egress.allow") {
		l.Errorf("the refusal is %q", out)
	}
	// `caulk policy explain` prints Decide.
	d, err := egress.ParseDestination("other.test:8080", 0)
	l.must(err)
	if explained := policy.Decide(d); len(l.logged()) != 1 || l.logged()[0].Reason != explained.Reason || explained.Allowed {
		l.Errorf("enforced %+v, explained %+v", l.logged(), explained)
	}
	l.expect(box, false, "http://unproxied.test", "direct")
	if last := l.logged()[len(l.logged())-1]; last.Allowed || !strings.Contains(last.Reason, "--allow unproxied.test") {
		l.Errorf("a refused lookup was logged as %+v", last)
	}
}

func upstreamProxyDecidesByName(l *lab) {
	inner := egress.NewGate(l.policy("site.test:80"), l.network(), func(egress.Decision) {})
	defer inner.Close()
	upstream := l.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpwYXNz" {
			http.Error(w, "", http.StatusProxyAuthRequired)
			return
		}
		inner.ServeHTTP(w, r)
	}))
	network := l.network()
	network.Resolve = nil
	network.Upstream = func(*url.URL) (*url.URL, error) {
		return url.Parse(strings.Replace(upstream.URL, "//", "//user:pass@", 1))
	}
	l.expect(l.online(l.policy("site.test:80"), network), true, "http://site.test", allWays...)
	if d := l.logged()[0]; !d.ByNameOnly || !strings.Contains(d.Reason, "upstream proxy") {
		l.Errorf("logged %+v", d)
	}
}
