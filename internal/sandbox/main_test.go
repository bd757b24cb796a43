package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/guest"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// The test binary is also the guest, a client inside the sandbox, and a host that gets killed.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case wire.GuestCommand:
			os.Exit(guest.Main())
		case "get":
			os.Exit(get(os.Args[2], os.Args[3]))
		case "host":
			os.Exit(hostUntilKilled(os.Args[2], sandbox.Level(os.Args[3]), os.Args[4]))
		}
	}
	goleak.VerifyTestMain(m)
}

// get fetches a URL "direct", through the "proxy", or through a "tunnel" of the proxy.
func get(way, address string) int {
	transport := &http.Transport{}
	switch way {
	case "proxy":
		transport.Proxy = http.ProxyURL(mustURL("http://" + wire.ProxyAddress))
	case "tunnel":
		transport.DialContext = func(_ context.Context, _, target string) (net.Conn, error) {
			conn, err := net.Dial("tcp", wire.ProxyAddress)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
			answer := make([]byte, 4096)
			if n, _ := conn.Read(answer); !bytes.HasPrefix(answer, []byte("HTTP/1.1 200")) {
				return nil, errors.New(string(answer[:n]))
			}
			return conn, nil
		}
	}
	response, err := (&http.Client{Transport: transport}).Get(address)
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
	if response.StatusCode != http.StatusOK {
		return 1
	}
	return 0
}

func hostUntilKilled(dir string, level sandbox.Level, line string) int {
	box, err := (&sandbox.Manager{Dir: dir}).Start(context.Background(), sandbox.Spec{Level: level})
	if err == nil {
		_, err = box.Exec(sandbox.Command{Args: sandbox.Shell(line), Stdout: os.Stdout})
	}
	fmt.Println(err)
	return 1
}

// TestAsOrdinaryUser runs this package's tests again without root.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Log("the tests already run as an ordinary user")
		return
	}
	dir := ordinaryHome(t)
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "tests"), "-test.v")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS: TestGuarantee12")) {
		t.Fatalf("%v\n%s", err, out)
	}
}

// withSubordinates is set for tests whose user has subordinate ids.
const withSubordinates = "TEST_WITH_SUBORDINATES"

// TestWithSubordinateIDs gives an ordinary user such ids, in a mount namespace of its own.
func TestWithSubordinateIDs(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Log("the tests already run as an ordinary user")
		return
	}
	if _, err := exec.LookPath("newuidmap"); err != nil {
		t.Skip(err)
	}
	dir := ordinaryHome(t)
	const script = `echo "$1:1800000000:65536" >ids; chmod 644 ids; mount --bind ids /etc/subuid; mount --bind ids /etc/subgid
exec setpriv --reuid "$1" --regid "$1" --clear-groups ./tests -test.v -test.run ManyUsers/container`
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec", script, "sh", strconv.Itoa(user))
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir, withSubordinates + "=1"}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: TestManyUsersAreConfinedToo/container")) {
		t.Fatalf("%v\n%s", err, out)
	}
}

const user = 65534

// ordinaryHome returns a directory of that user's, with these tests and runsc.
func ordinaryHome(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "caulk-user-") //nolint:usetesting // another user cannot enter t.TempDir
	must(t, err)
	t.Cleanup(func() { must(t, disk.RemoveAll(dir)) })
	must(t, os.Chown(dir, user, user))
	self, selfErr := os.Executable()
	runsc, runscErr := (&sandbox.Manager{}).FindEngine(sandbox.GVisor)
	must(t, errors.Join(selfErr, runscErr))
	for name, source := range map[string]string{"tests": self, "runsc": runsc} {
		program, err := os.ReadFile(source)
		must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, name), program, 0o755), os.Chown(filepath.Join(dir, name), user, user)))
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lab is one level's sandboxes, with a network that leads only to the test's own server.
type lab struct {
	*testing.T
	level   sandbox.Level
	manager *sandbox.Manager
	server  *httptest.Server

	mu                sync.Mutex
	addresses         func(name string) []string
	resolved, dialled []string
	decisions         []egress.Decision
}

// publicAddress is reserved for documentation. Only the injected dialer sees it.
const publicAddress = "192.0.2.1"

func atEachLevel(t *testing.T, test func(*lab)) {
	t.Helper()
	for _, level := range sandbox.Levels() {
		t.Run(string(level), func(t *testing.T) {
			dir := t.TempDir()
			t.Cleanup(func() { must(t, disk.RemoveAll(dir)) })
			l := &lab{T: t, level: level, manager: &sandbox.Manager{Dir: dir}, addresses: func(string) []string { return []string{publicAddress} }}
			l.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
			t.Cleanup(l.server.Close)
			test(l)
		})
	}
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
		Dial: func(_ context.Context, address string) (net.Conn, error) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.dialled = append(l.dialled, address); strings.HasPrefix(address, "127.0.0.1:") {
				return net.Dial("tcp", address)
			}
			return net.Dial("tcp", l.server.Listener.Addr().String())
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
		must(l.T, err)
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
	l.Helper()
	spec.Level = l.level
	box, err := l.manager.Start(l.Context(), spec)
	must(l.T, err)
	l.Cleanup(func() { must(l.T, box.Close()) })
	return box
}

func (l *lab) exec(box *sandbox.Sandbox, args ...string) (string, bool) {
	l.Helper()
	var out bytes.Buffer
	status, err := box.Exec(sandbox.Command{Args: args, Stdout: &out})
	must(l.T, err)
	return out.String(), status == 0
}

func (l *lab) shell(box *sandbox.Sandbox, line string) string {
	l.Helper()
	out, ok := l.exec(box, sandbox.Shell(line)...)
	if !ok {
		l.Fatalf("%s failed: %s", line, out)
	}
	return out
}

var allWays = []string{"direct", "proxy", "tunnel"}

func (l *lab) expect(box *sandbox.Sandbox, reachable bool, address string, ways ...string) {
	l.Helper()
	for _, way := range ways {
		if out, ok := l.exec(box, sandbox.Program, "get", way, address); ok != reachable || reachable != (out == "reached") {
			l.Errorf("%s by %s: got %q, want reachable=%t", address, way, out, reachable)
		}
	}
}

func (l *lab) expectCalls(what string, got *[]string, want ...string) {
	l.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(*got, want) {
		l.Errorf("%s %q, want %q", what, *got, want)
	}
	*got = nil
}
