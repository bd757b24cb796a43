package conformance

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// lab is one check's sandboxes, with a network that leads only to its own servers.
type lab struct {
	ctx     context.Context //nolint:containedctx // that of the one check
	level   sandbox.Level
	manager *sandbox.Manager
	server  *httptest.Server

	cleanups []func()
	problems []error
	skipped  string

	mu                sync.Mutex
	addresses         func(name string) []string
	resolved, dialled []string
	decisions         []egress.Decision
}

// publicAddress is reserved for documentation. Only the injected dialer sees it.
const publicAddress = "192.0.2.1"

func (l *lab) Errorf(format string, args ...any) {
	l.problems = append(l.problems, fmt.Errorf(format, args...))
}
func (l *lab) Cleanup(undo func()) { l.cleanups = append(l.cleanups, undo) }

// must ends the check after an error.
func (l *lab) must(err error) {
	if err != nil {
		l.problems = append(l.problems, err)
		runtime.Goexit()
	}
}

func (l *lab) skip(reason string) {
	l.skipped = reason
	runtime.Goexit()
}

// TempDir is one that a sandbox's user may enter, so that only the sandbox keeps it out.
func (l *lab) TempDir() string {
	dir, err := os.MkdirTemp("", "caulk-conformance-")
	l.must(err)
	l.Cleanup(func() { _ = disk.RemoveAll(dir) })
	l.must(os.Chmod(dir, 0o755)) //nolint:gosec // as above
	return dir
}

func (l *lab) serve(handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	l.Cleanup(server.Close)
	return server
}

// secureNetwork puts a server with TLS in the lab's, and returns a network that trusts it. Its certificate is also for example.com.
func (l *lab) secureNetwork(handler http.Handler) egress.Network {
	l.server = httptest.NewUnstartedServer(handler)
	l.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	l.server.StartTLS()
	l.Cleanup(l.server.Close)
	network := l.network()
	network.Roots = x509.NewCertPool()
	network.Roots.AddCert(l.server.Certificate())
	return network
}

func (l *lab) network() egress.Network {
	return egress.Network{
		Resolve: func(_ context.Context, name string) (found []netip.Addr, _ error) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.resolved = append(l.resolved, name)
			for _, address := range l.addresses(name) {
				found = append(found, netip.MustParseAddr(address))
			}
			return found, nil
		},
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.dialled = append(l.dialled, address); strings.HasPrefix(address, "127.0.0.1:") {
				return (&net.Dialer{}).DialContext(ctx, "tcp", address)
			}
			return (&net.Dialer{}).DialContext(ctx, "tcp", l.server.Listener.Addr().String())
		},
	}
}

// policy takes allow rules, and deny rules that start with "!".
func (l *lab) policy(rules ...string) (policy egress.Policy) {
	for _, written := range rules {
		parse, into := egress.ParseAllow, &policy.Allow
		if strings.HasPrefix(written, "!") {
			parse, into = egress.ParseDeny, &policy.Deny
		}
		rule, err := parse(strings.TrimPrefix(written, "!"), "test")
		l.must(err)
		*into = append(*into, rule)
	}
	return policy
}

func (l *lab) online(policy egress.Policy, network egress.Network) *sandbox.Sandbox {
	gate := egress.NewGate(policy, network, func(d egress.Decision) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.decisions = append(l.decisions, d)
	})
	l.Cleanup(gate.Close)
	return l.start(sandbox.Spec{Gate: gate})
}

func (l *lab) start(spec sandbox.Spec) *sandbox.Sandbox {
	spec.Level = l.level
	box, err := l.manager.Start(l.ctx, spec)
	// A sandbox that caulk cannot look into is charged what other programs write, which can use up a small limit.
	for tries := 1; tries < 5 && endedBy(sandbox.Disk, err); tries++ {
		box, err = l.manager.Start(l.ctx, spec)
	}
	l.must(err)
	l.Cleanup(func() {
		if err := box.Close(); err != nil {
			l.Errorf("%w", err)
		}
	})
	return box
}

func (l *lab) exec(box *sandbox.Sandbox, args ...string) (string, bool) {
	var out bytes.Buffer
	status, err := box.Exec(sandbox.Command{Args: args, Stdout: &out})
	l.must(err)
	return out.String(), status == 0
}

func (l *lab) shell(box *sandbox.Sandbox, line string) string {
	out, ok := l.exec(box, sandbox.Shell(line)...)
	if !ok {
		l.must(fmt.Errorf("%s failed: %s", line, out))
	}
	return out
}

// reached is what the lab's servers answer.
const reached = "reached"

var allWays = []string{"direct", "proxy", "tunnel"}

// ask makes requests from inside, and returns each one's answer or error.
func (l *lab) ask(box *sandbox.Sandbox, requests ...request) (answers []string) {
	encoded, err := json.Marshal(requests)
	l.must(err)
	out, _ := l.exec(box, sandbox.Program, Command, askHelper, string(encoded))
	if json.Unmarshal([]byte(out), &answers) != nil || len(answers) != len(requests) {
		l.must(fmt.Errorf("the client in the sandbox said %q", out))
	}
	return answers
}

func (l *lab) get(box *sandbox.Sandbox, way, address string) string {
	return l.ask(box, request{Way: way, URL: address})[0]
}

func (l *lab) expect(box *sandbox.Sandbox, reachable bool, address string, ways ...string) {
	var requests []request
	for _, way := range ways {
		requests = append(requests, request{Way: way, URL: address})
	}
	for i, answer := range l.ask(box, requests...) {
		if reachable != (answer == reached) {
			l.Errorf("%s by %s: got %q, want reachable=%t", address, requests[i].Way, answer, reachable)
		}
	}
}

func (l *lab) expectCalls(what string, got *[]string, want ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(*got, want) {
		l.Errorf("%s %q, want %q", what, *got, want)
	}
	*got = nil
}

func (l *lab) logged() []egress.Decision {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.decisions)
}

func mustURL(raw string) *url.URL {
	u, _ := url.Parse(raw) // the checks write their own
	return u
}
