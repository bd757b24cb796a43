package change

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
)

// secretPattern holds formats that issuers publish, so a match is no guess.
var secretPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`-----BEGIN [A-Z ]*PRIVATE KEY`,
		`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`,
		`\bgh[pousr]_[A-Za-z0-9]{36}`, `\bgithub_pat_\w{40}`, `\bglpat-[\w-]{20}`,
		`\bxox[abeprs]-[A-Za-z0-9-]{10}`,
		`\bsk-(?:ant-|proj-)[\w-]{20}`, `\b[rs]k_live_[A-Za-z0-9]{20}`,
		`\bAIza[\w-]{35}`, `\bnpm_[A-Za-z0-9]{36}`, `\bpypi-AgE[\w-]{40}`,
		`://[^/\s:@]+:[^/\s:@$%{<]{8,}@`,
	}, "|"))
})

// addedSecret never quotes what it found: its answer ends up in logs and summaries.
func addedSecret(e edit) string {
	if base := strings.ToLower(path.Base(e.name)); e.old == nil && (base == ".env" || base == ".netrc") {
		return "such a file holds secrets"
	}
	had := map[string]bool{}
	for line := range bytes.Lines(e.before) {
		had[string(line)] = true
	}
	number := 0
	for line := range bytes.Lines(e.after) {
		if number++; !had[string(line)] && secretPattern().Match(line) {
			return fmt.Sprintf("line %d holds what looks like a secret", number)
		}
	}
	return ""
}
