package forgetest_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/gitea"
	"github.com/caulk-project/caulk/internal/forge/github"
	"github.com/caulk-project/caulk/internal/forge/gitlab"
	"github.com/caulk-project/caulk/internal/secret"
)

func sign(key, body string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return mac.Sum(nil)
}

func inHex(name, prefix string) func(key, body string) http.Header {
	return func(key, body string) http.Header {
		return http.Header{name: {prefix + hex.EncodeToString(sign(key, body))}}
	}
}

func signedAt(sent time.Time) func(key, body string) http.Header {
	return func(key, body string) http.Header {
		signature := base64.StdEncoding.EncodeToString(sign(key, fmt.Sprintf("id.%d.%s", sent.Unix(), body)))
		return http.Header{"Webhook-Id": {"id"}, "Webhook-Timestamp": {fmt.Sprint(sent.Unix())}, "Webhook-Signature": {"v1,b2xk v1," + signature}}
	}
}

func signingToken(key string) secret.Token {
	return secret.NewToken("whsec_" + base64.StdEncoding.EncodeToString([]byte(key)))
}

func TestHooks(t *testing.T) {
	const ofRepository, ofProject = `{"repository": {"full_name": "acme/api"}}`, `{"project": {"path_with_namespace": "acme/api"}}`
	for name, c := range map[string]struct {
		hook      forge.Hook
		event     string
		header    func(key, body string) http.Header
		key       func(string) secret.Token
		signsBody bool
	}{
		"GitHub":         {github.Hook, ofRepository, inHex("X-Hub-Signature-256", "sha256="), secret.NewToken, true},
		"Gitea":          {gitea.Hook, ofRepository, inHex("X-Gitea-Signature", ""), secret.NewToken, true},
		"Forgejo":        {gitea.Hook, ofRepository, inHex("X-Forgejo-Signature", ""), secret.NewToken, true},
		"GitLab":         {gitlab.Hook, ofProject, func(key, _ string) http.Header { return http.Header{"X-Gitlab-Token": {key}} }, secret.NewToken, false},
		"GitLab, signed": {gitlab.Hook, ofProject, signedAt(time.Now()), signingToken, true},
	} {
		t.Run(name, func(t *testing.T) {
			for body, want := range map[string]string{c.event: api, `{"action": "ping"}`: ""} {
				repository, err := c.hook(c.header("key", body), []byte(body), c.key("key"))
				must(t, err)
				same(t, repository, want)
			}
			refused := func(header http.Header, key secret.Token) {
				t.Helper()
				repository, err := c.hook(header, []byte(c.event), key)
				mustBe(t, err, forge.ErrSignature)
				same(t, repository, "")
			}
			refused(http.Header{}, c.key("key"))
			refused(c.header("other", c.event), c.key("key"))
			refused(c.header("", c.event), c.key(""))
			refused(http.Header{}, secret.Token{})
			if c.signsBody {
				refused(c.header("key", "{}"), c.key("key"))
			}
			if _, err := c.hook(c.header("key", "text"), []byte("text"), c.key("key")); err == nil || errors.Is(err, forge.ErrSignature) {
				t.Errorf("a body that is not JSON: %v", err)
			}
		})
	}
}

func TestAnOldSignedDeliveryIsRefused(t *testing.T) {
	mustBe(t, errOf(gitlab.Hook(signedAt(time.Now().Add(-time.Hour))("key", "{}"), []byte("{}"), signingToken("key"))), forge.ErrSignature)
}
