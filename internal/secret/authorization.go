package secret

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
)

// minTokenBytes is the length from which a user name is taken for a token.
const minTokenBytes = 20

// Authorization is the whole value of an HTTP Authorization header.
type Authorization struct{ reveal func() string }

// NewAuthorization hides a value such as "Bearer TOKEN".
func NewAuthorization(value string) Authorization {
	return Authorization{func() string { return value }}
}

// Authorization returns the login as basic authentication. It is unset if the login is.
func (l Login) Authorization() Authorization {
	if !l.IsSet() {
		return Authorization{}
	}
	return Authorization{l.BasicAuth}
}

// IsSet reports whether there is a value.
func (a Authorization) IsSet() bool { return a.reveal != nil }

// Header returns the value. Only the code that sends the request should call it.
func (a Authorization) Header() string { return a.reveal() }

// forms returns the spellings in which a server may give the credential back.
func (a Authorization) forms() []string {
	if !a.IsSet() {
		return nil
	}
	value := a.reveal()
	scheme, token, hasScheme := strings.Cut(value, " ")
	if !hasScheme {
		token = value
	}
	forms := []string{token}
	if login, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(login), ":")
		forms = append(forms, password, base64.RawStdEncoding.EncodeToString([]byte(password)), url.QueryEscape(password))
		if password == "" || len(user) >= minTokenBytes && !strings.Contains(user, "@") {
			forms = append(forms, user)
		}
	}
	return slices.DeleteFunc(slices.Compact(forms), func(form string) bool { return form == "" })
}

// Scrub removes the credential from text that a server may have echoed it in.
func (a Authorization) Scrub(s string) string {
	for _, form := range a.forms() {
		s = strings.ReplaceAll(s, form, Placeholder)
	}
	return s
}

// Format prints a placeholder for every verb.
func (Authorization) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Placeholder) }
