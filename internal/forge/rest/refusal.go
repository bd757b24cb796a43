package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxRefusal = 64 << 10
	maxMessage = 400
)

// Refusal is a forge's answer other than success or a rate limit.
type Refusal struct {
	Status  int
	Message string
	// kind is one of forge's errors, or nil if the failure may pass.
	kind error
}

func (r Refusal) Unwrap() error { return r.kind }

func (r Refusal) Error() string {
	said := strings.TrimSpace(fmt.Sprintf("%d %s", r.Status, r.Message))
	switch {
	case r.kind == nil:
		return fmt.Sprintf("the forge could not do it now (%s); try again later", said)
	case errors.Is(r.kind, forge.ErrDenied):
		return fmt.Sprintf("%v (%s); check that it is current, and has the rights in docs/forges.md", r.kind, said)
	case errors.Is(r.kind, forge.ErrNotFound):
		return fmt.Sprintf("%v (%s); check the name, and the credential's access", r.kind, said)
	}
	return fmt.Sprintf("%v (%s)", r.kind, said)
}

// Recast gives kind to a refusal with that status whose message holds phrase, which is in
// lower case. A nil kind means that it may pass. Any other error is returned as it is.
func Recast(err error, status int, phrase string, kind error) error {
	refusal, ok := errors.AsType[Refusal](err)
	if !ok || refusal.Status != status || !strings.Contains(strings.ToLower(refusal.Message), phrase) {
		return err
	}
	refusal.kind = kind
	return refusal
}

func (c Client) refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status says enough without it
	message := text.Shorten(text.Line(c.Login.Scrub(messageIn(body))), maxMessage)
	if limit, ok := rateLimit(response, message); ok {
		return limit
	}
	return Refusal{response.StatusCode, message, kindOf(response.StatusCode)}
}

func kindOf(status int) error {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return forge.ErrDenied
	case http.StatusNotFound, http.StatusGone:
		return forge.ErrNotFound
	case http.StatusRequestTimeout, http.StatusTooEarly:
		return nil
	}
	if status < http.StatusInternalServerError {
		return forge.ErrInvalid
	}
	return nil
}

// elsewhere reports the failure of a host that the forge redirected to. It never saw
// the credential, and its answer may quote a signed address.
func elsewhere(response *http.Response) error {
	refusal := Refusal{Status: response.StatusCode, Message: "from " + response.Request.URL.Host}
	if response.StatusCode == http.StatusNotFound {
		refusal.kind = forge.ErrNotFound
	}
	return refusal
}

// messageIn joins the fields in which forges explain. Each may be a text, a list or an object.
func messageIn(body []byte) string {
	var answer struct {
		Message, Errors, Error json.RawMessage
		Description            json.RawMessage `json:"error_description"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return ""
	}
	var parts []string
	for _, field := range []json.RawMessage{answer.Message, answer.Errors, answer.Error, answer.Description} {
		var part string
		if json.Unmarshal(field, &part) != nil {
			part = string(field)
		}
		if part != "" && part != "[]" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}
