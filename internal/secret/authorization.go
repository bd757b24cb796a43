package secret

import (
	"fmt"
	"io"
)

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

// Format prints a placeholder for every verb.
func (Authorization) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Placeholder) }
