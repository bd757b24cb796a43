package gitlab

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
	"github.com/caulk-project/caulk/internal/secret"
)

// maxAge is how long a signed delivery is good for.
const maxAge = 5 * time.Minute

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

// isSigned checks a signature in the form of Standard Webhooks.
func isSigned(header http.Header, body []byte, key secret.Token) bool {
	encoded, isSigningToken := strings.CutPrefix(key.Reveal(), "whsec_")
	raw, keyErr := base64.StdEncoding.DecodeString(encoded)
	sent, timeErr := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64)
	if !isSigningToken || keyErr != nil || len(raw) == 0 || timeErr != nil || time.Since(time.Unix(sent, 0)).Abs() > maxAge {
		return false
	}
	mac := hmac.New(sha256.New, raw)
	mac.Write(fmt.Appendf(nil, "%s.%d.%s", header.Get("Webhook-Id"), sent, body))
	wanted := []byte("v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return slices.ContainsFunc(strings.Fields(header.Get("Webhook-Signature")), func(given string) bool { return hmac.Equal([]byte(given), wanted) })
}
