package gitlab

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/http"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
	"github.com/caulk-project/caulk/internal/secret"
)

// Hook is a forge.Hook. The key is the webhook's secret token, or its signing token.
func Hook(header http.Header, body []byte, key secret.Token) (string, error) {
	if !key.IsSet() || !hasToken(header, key) && !isSigned(header, body, key) {
		return "", forge.ErrSignature
	}
	return rest.RepositoryIn(body)
}

// hasToken compares digests, so that the time does not tell the key's length either.
func hasToken(header http.Header, key secret.Token) bool {
	given, wanted := sha256.Sum256([]byte(header.Get("X-Gitlab-Token"))), sha256.Sum256([]byte(key.Reveal()))
	return hmac.Equal(given[:], wanted[:])
}

// isSigned checks a signature in the form of Standard Webhooks, which is good for five minutes.
func isSigned(header http.Header, body []byte, key secret.Token) bool {
	encoded, isSigningToken := strings.CutPrefix(key.Reveal(), "whsec_")
	hook, err := standardwebhooks.NewWebhook(encoded)
	return isSigningToken && encoded != "" && err == nil && hook.Verify(body, header) == nil
}
