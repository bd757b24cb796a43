package secret

import (
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// pattern holds formats that issuers publish, so a match is no guess.
var pattern = text.Pattern(strings.Join([]string{
	`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-*(?:(?:\s|\\[rn])+(?:\S+[:\t-])?\s*[A-Za-z0-9+/=]{16,})*`,
	`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`,
	`\bgh[pousr]_[A-Za-z0-9]{36,}`, `\bgithub_pat_\w{40,}`, `\bglpat-[\w-]{20,}`,
	`\bxox[abeprs]-[A-Za-z0-9-]{10,}`,
	`\bsk-(?:ant-|proj-)[\w-]{20,}`, `\b[rs]k_live_[A-Za-z0-9]{20,}`,
	`\bAIza[\w-]{35}`, `\bnpm_[A-Za-z0-9]{36}`, `\bpypi-AgE[\w-]{40,}`,
	`://[^/\s:@"]+:[^/\s:@$%{<"]{8,}@`,
}, "|"))

// IsIn reports whether text holds what looks like a credential.
func IsIn(text []byte) bool { return pattern().Match(text) }

// Redact removes from text the known keys, and all that looks like a credential.
func Redact(text string, known ...Token) string {
	for _, token := range known {
		text = token.Scrub(text)
	}
	return pattern().ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "://") {
			return "://" + Placeholder + "@"
		}
		if strings.HasSuffix(match, "-") && strings.HasPrefix(match, "-----BEGIN") { // a parser of keys has their header in its source
			return match
		}
		return Placeholder
	})
}
