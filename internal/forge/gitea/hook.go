package gitea

import (
	"cmp"
	"net/http"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
	"github.com/caulk-project/caulk/internal/secret"
)

// Hook is a forge.Hook.
func Hook(header http.Header, body []byte, key secret.Token) (string, error) {
	payload := rest.Payload(header, body) // Gitea signs this, and not the form around it
	if !rest.IsSigned(payload, key, cmp.Or(header.Get("X-Gitea-Signature"), header.Get("X-Forgejo-Signature"))) {
		return "", forge.ErrSignature
	}
	return rest.RepositoryIn(payload)
}
