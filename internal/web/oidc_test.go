package web

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/caulk-project/caulk/internal/config"
)

// This provider says what a real one would not. cmd/caulk/testdata/slow/oidc.txtar signs in with Gitea.
func TestOIDCGivesARoleOnlyForASoundAnswer(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	var asked url.Values
	var said jwt.MapClaims
	var info string
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch self := "http://" + r.Host; r.URL.Path {
		case "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer": %q, "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys", "userinfo_endpoint": "%[1]s/info"}`, self)
		case "/keys":
			fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "e": "AQAB", "n": %q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
		case "/info":
			fmt.Fprint(w, info)
		case "/token":
			if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != asked.Get("code_challenge") {
				http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
				return
			}
			claims := jwt.MapClaims{"iss": self, "aud": "caulk", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce")}
			maps.Copy(claims, said)
			signed, _ := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
			if said["forged"] != nil {
				signed, _ = jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)
			}
			fmt.Fprintf(w, `{"access_token": "a", "token_type": "Bearer", "id_token": %q}`, signed)
		}
	}))
	defer provider.Close()
	r := newRig(t, Access{URL: "http://127.0.0.1:8420", OIDC: config.OIDC{
		Issuer: provider.URL, ClientID: "caulk", Operators: config.Members{Groups: []string{"security"}}, Viewers: config.Members{Emails: []string{"*@example.com"}},
	}})
	for name, c := range map[string]struct {
		said              jwt.MapClaims
		info, state, want string
	}{
		"by group":           {said: jwt.MapClaims{"groups": []string{"a", "security"}}, want: "operator"},
		"by address":         {said: jwt.MapClaims{"email": "Ann@Example.com", "email_verified": true}, want: "viewer"},
		"by the user's info": {info: `{"sub": "1", "groups": "security"}`, want: "operator"},
		"another's info":     {info: `{"sub": "2", "groups": "security"}`},
		"unverified":         {said: jwt.MapClaims{"email": "ann@example.com"}, info: `{"sub": "1", "email": "ann@example.org", "email_verified": true}`},
		"a stranger":         {said: jwt.MapClaims{"email": "ann@example.com.example.org", "email_verified": true, "groups": []string{"Security"}}},
		"another client":     {said: jwt.MapClaims{"groups": "security", "aud": "other"}},
		"another issuer":     {said: jwt.MapClaims{"groups": "security", "iss": "https://other.example"}},
		"expired":            {said: jwt.MapClaims{"groups": "security", "exp": 1}},
		"replayed":           {said: jwt.MapClaims{"groups": "security", "nonce": "old"}},
		"unsigned":           {said: jwt.MapClaims{"groups": "security", "forged": true}},
		"another browser":    {said: jwt.MapClaims{"groups": "security"}, state: "x"},
	} {
		begun := r.expect(http.StatusFound, "GET /signin/oidc?back=/runs")
		to, err := url.Parse(begun.Header().Get("Location"))
		must(t, err)
		asked, said, info = to.Query(), c.said, c.info
		ended := r.ask("GET "+callbackPath+"?code=c&state="+asked.Get("state")+c.state, cookieIn(begun))
		page := r.ask("GET /runs", cookieIn(ended))
		if c.want == "" && (ended.Code != http.StatusForbidden || page.Code != http.StatusSeeOther) || c.want != "" && (ended.Header().Get("Location") != "/runs" || !strings.Contains(page.Body.String(), "· "+c.want)) {
			t.Errorf("%s: got %d and then %d, want %q", name, ended.Code, page.Code, c.want)
		}
	}
}
