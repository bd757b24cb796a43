package secret

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	header, body := "-----BEGIN RSA PRIVATE"+" KEY-----", strings.Repeat("Ab1+", 16)
	for text, want := range map[string]string{
		`if line == "` + header + `" {`:                `if line == "` + header + `" {`,
		header + "\r\n" + body + "\r\n" + body + "\n-": "[secret]\n-",
		"1\t" + header + "\n2\t" + body:                "1\t[secret]",
		`"` + header + `\n` + body + `"`:               `"[secret]"`,
		"see https://me:" + "password1@example.com":    "see https://[secret]@example.com",
		"the-known-key, and local":                     "[secret], and local",
	} {
		if got := Redact(text, NewToken("the-known-key"), NewToken("local")); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
