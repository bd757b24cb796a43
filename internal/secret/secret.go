// Package secret holds credentials in a form that cannot be printed.
package secret

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Placeholder stands where a secret was.
const Placeholder = "[secret]"

// Login is a user name and password. Either may be the secret: some
// registries take a token as the user name.
type Login struct {
	// A function is never followed by fmt, even from an unexported field.
	reveal func() (user, password string)
}

// SplitURL parses raw and returns it without its login. Errors never quote raw.
func SplitURL(raw string) (*url.URL, Login, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return nil, Login{}, errors.New("not a valid URL; percent-encode any special character in its password")
	}
	if u.User == nil {
		return u, Login{}, nil
	}
	user := u.User.Username()
	password, _ := u.User.Password()
	u.User = nil
	return u, NewLogin(user, password), nil
}

// NewLogin hides a user name and password.
func NewLogin(user, password string) Login {
	return Login{func() (string, string) { return user, password }}
}

// IsSet reports whether there is a login.
func (l Login) IsSet() bool { return l.reveal != nil }

// BasicAuth returns the value of an Authorization header. Only the code that
// sends the request should call it.
func (l Login) BasicAuth() string {
	user, password := l.reveal()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Format prints a placeholder for every verb.
func (Login) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Placeholder) }

// DropLoginOnRedirect is an http.Client's CheckRedirect that sends a login to
// the exact origin it was meant for. Go alone would also send it to
// subdomains and other ports.
func DropLoginOnRedirect(next *http.Request, previous []*http.Request) error {
	if len(previous) >= 10 {
		return errors.New("stopped after 10 redirects")
	}
	next.Header.Del("Referer") // a path can hold a token too
	if first := previous[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

// WithoutURL drops the URL from an http.Client's error. Its path or query may hold a token.
func WithoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
