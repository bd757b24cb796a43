package fleet

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/secret"
)

func TestJudgingChecks(t *testing.T) {
	parse := func(written string) (checks []forge.Check) {
		for word := range strings.FieldsSeq(written) {
			name, state, _ := strings.Cut(word, "=")
			checks = append(checks, forge.Check{ID: name, Name: name, State: forge.CheckState(state)})
		}
		return checks
	}
	patience := config.CI{Start: config.Duration(10 * time.Minute), Timeout: config.Duration(time.Hour)}
	for _, test := range []struct {
		own, base string
		minutes   time.Duration
		want      store.State
	}{
		{"", "", 1, store.Watching}, {"", "", 11, store.NoChecks}, {"a=skipped", "", 11, store.NoChecks},
		{"a=passed b=skipped", "a=failed", 1, store.Green},
		{"a=passed", "a=passed slow=passed", 1, store.Watching}, {"a=passed", "a=passed deploy=passed", 11, store.Green},
		{"a=failed b=pending", "", 59, store.Watching}, {"a=passed b=pending", "", 61, store.TimedOut}, {"a=passed b=", "", 11, store.Watching},
		{"a=failed b=passed", "a=failed", 1, store.RedOnBase}, {"a=failed b=failed", "a=failed", 1, store.Repairing},
		{"a=failed", "a=pending", 1, store.Watching}, {"a=failed", "a=broken", 1, store.Repairing},
		{"a(pull_request)=failed", "a(push)=failed", 1, store.RedOnBase},
		{"retried=failed", "", 1, store.Watching},
	} {
		if got := judgeChecks(parse(test.own), parse(test.base), []string{"retried"}, test.minutes*time.Minute, patience); got.state != test.want {
			t.Errorf("%+v: got %s", test, got.state)
		}
	}
}

func TestOnlyTheEndOfALogBlamesTheInfrastructure(t *testing.T) {
	filler := strings.Repeat("ok\r\n", 100)
	for log, want := range map[string]bool{
		filler + "\x1b[31mnpm error code ECONNRESET\x1b[0m\n":                   true,
		"toomanyrequests: slow down\n##[error]Process completed\n" + filler:     true,
		"TLS handshake timeout, retrying\n" + filler + "app.go:3: undefined: x": false,
		"--- FAIL: TestTimeout\n": false,
	} {
		if got := infrastructureIn(forge.Check{State: forge.Failed}, log); (got != "") != want {
			t.Errorf("%.40q: got %q", log, got)
		}
	}
}

type logless struct{ forge.Forge }

func (logless) Log(context.Context, string, forge.Check) (string, error) {
	return "", forge.ErrUnsupported
}

func TestALinkInACheckIsFollowedOnlyToANamedServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/logs/away" {
			http.Redirect(w, r, "/admin", http.StatusFound)
			return
		}
		fmt.Fprint(w, strings.Repeat(" ", 3*forge.MaxLog), r.URL.Path, " ", r.Header.Get("Authorization"))
	}))
	defer server.Close()
	c := &Controller{logServers: []logServer{{server.URL + "/logs/", secret.NewAuthorization("Bearer the-logs-own-token")}}}
	for link, want := range map[string]string{"/logs/1": "/logs/1 ", "/admin": "", "/logs/../admin": "", "/logs/%2e%2e/admin": "", "/logs/away": ""} {
		log, err := c.logOf(t.Context(), connect.Place{Server: &connect.Server{Read: connect.Access{Forge: logless{}}}}, forge.Check{URL: server.URL + link})
		if got := strings.TrimSpace(log); err != nil || !strings.HasPrefix(got, want) || (got == "") != (want == "") || len(log) > forge.MaxLog || strings.Contains(got, "own-token") {
			t.Errorf("%s: got %q, %v", link, got, err)
		}
	}
}

func TestNoticesAreSignedAndCannotMention(t *testing.T) {
	n := Notice{Event: "green", Repository: "r", Title: "<!channel> <https://example.com|click>", Detail: strings.Repeat("<", 5000), URL: "https://example.com/1|x><!here"}
	inbox := fleettest.StartInbox(filepath.Join(t.TempDir(), "notices"))
	defer inbox.Close()
	must(t, listener{address: secret.NewToken(inbox.URL + "/slack"), isSlack: true}.post(t.Context(), n))
	if sent, _ := os.ReadFile(inbox.File); bytes.Count(sent, []byte(`\u003c`)) != 1 {
		t.Errorf("Slack would find more than the one link in %.600s", sent)
	}
	signed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mac := hmac.New(sha256.New, []byte("key"))
		if _, _ = io.Copy(mac, r.Body); r.Header.Get("X-Caulk-Signature-256") == "sha256="+hex.EncodeToString(mac.Sum(nil)) {
			w.Header().Set("Retry-After", "30")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer signed.Close()
	if err := (listener{address: secret.NewToken(signed.URL), key: secret.NewToken("key")}).post(t.Context(), n); !errors.As(err, new(putOff)) {
		t.Errorf("want a good signature, and to be put off; got %v", err)
	}
}
