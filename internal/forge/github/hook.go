package github

import (
	"net/http"
	"strings"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
	"github.com/caulk-project/caulk/internal/secret"
)

// Hook is a forge.Hook. It takes no SHA-1 signature.
func Hook(header http.Header, body []byte, key secret.Token) (string, error) {
	if !rest.IsSigned(body, key, strings.TrimPrefix(header.Get("X-Hub-Signature-256"), "sha256=")) {
		return "", forge.ErrSignature
	}
	return rest.RepositoryIn(rest.Payload(header, body))
}
