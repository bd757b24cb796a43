package secret

import (
	"fmt"
	"io"
	"strings"
)

// Token is an API key. The zero Token is unset.
type Token struct{ reveal func() string }

// NewToken hides a key.
func NewToken(key string) Token {
	if key == "" {
		return Token{}
	}
	return Token{func() string { return key }}
}

// IsSet reports whether there is a key.
func (t Token) IsSet() bool { return t.reveal != nil }

// Reveal returns the key, or "". Only the code that sends the request should call it.
func (t Token) Reveal() string {
	if !t.IsSet() {
		return ""
	}
	return t.reveal()
}

// Scrub removes the key from text. A very short one, such as local servers take, is no secret and would match anywhere.
func (t Token) Scrub(s string) string {
	if key := t.Reveal(); len(key) >= 8 {
		return strings.ReplaceAll(s, key, Placeholder)
	}
	return s
}

// Format prints a placeholder for every verb.
func (Token) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Placeholder) }
