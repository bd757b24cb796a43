package rest

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/caulk-project/caulk/internal/secret"
)

// IsSigned reports whether signature is the HMAC-SHA256 of data, in hex.
func IsSigned(data []byte, key secret.Token, signature string) bool {
	mac := hmac.New(sha256.New, []byte(key.Reveal()))
	mac.Write(data)
	given, err := hex.DecodeString(signature)
	return key.IsSet() && err == nil && hmac.Equal(given, mac.Sum(nil))
}

// Payload returns a delivery's JSON, which GitHub and Gitea can also send as a form's field.
func Payload(header http.Header, body []byte) []byte {
	if !strings.HasPrefix(header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return body
	}
	form, _ := url.ParseQuery(string(body)) // a broken form has no payload, and so no event
	return []byte(form.Get("payload"))
}

// RepositoryIn returns the repository that an event names: GitLab's project, or the others' repository.
func RepositoryIn(payload []byte) (string, error) {
	var event struct {
		Repository struct {
			Name string `json:"full_name"`
		}
		Project struct {
			Name string `json:"path_with_namespace"`
		}
	}
	if err := json.Unmarshal(payload, &event); err != nil {
		return "", fmt.Errorf("the webhook's body is not an event (%w); have the forge send its own JSON", err)
	}
	return cmp.Or(event.Repository.Name, event.Project.Name), nil
}
