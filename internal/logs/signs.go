package logs

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Decoded undoes percent-encoding, twice over, and keeps what is malformed.
func Decoded(s string) string {
	s = strings.ReplaceAll(s, "+", " ")
	for range 2 {
		if !strings.Contains(s, "%") {
			break
		}
		plain := make([]byte, 0, len(s))
		for i := 0; i < len(s); i++ {
			c := s[i]
			if c == '%' && i+2 < len(s) {
				if b, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
					c, i = byte(b), i+2
				}
			}
			plain = append(plain, c)
		}
		s = string(plain)
	}
	return s
}

type sign struct {
	name    string
	pattern *regexp.Regexp
}

var signs = sync.OnceValue(func() (all []sign) {
	for _, s := range [][2]string{
		{"a path that climbs out", `\.\.[/\\;]|[/\\]\.\.$|[=/]/?(etc|proc)/\w|\x00|=[a-z]:\\`},
		{"SQL", `['")\d]\s*\b(or|and)\b\s+\S+\s*(=|<|>|like)|\bunion\b[\s(/*]+(all\s+)?select|['")]\s*(--|#|;|/\*|order by)|\b(sleep|benchmark|pg_sleep|waitfor)\s*[( ]|'($|&)`},
		{"markup", `<[a-z/!?]|javascript:|\bon(error|load|focus|mouse\w+)\s*=`},
		{"a shell command", "[;|`\n]\\s*(id|ls|cat|curl|wget|sh|bash|nc|ping|whoami|uname|echo)\\b|\\$\\("},
		{"a template", `\{\{|\$\{|<%|#\{`},
		{"an inner address", `=(file|gopher|dict):|=https?://(localhost|127\.|10\.|192\.168\.|169\.254\.|\[::)`},
	} {
		all = append(all, sign{s[0], regexp.MustCompile(s[1])})
	}
	return all
})

// Sign names the kind of attack that a request looks like, or returns "". It says nothing of whether that worked.
func (l Line) Sign() string {
	const most = 4 << 10
	sent := l.Target[:min(len(l.Target), most)] + "&" + l.Body[:min(len(l.Body), most)]
	isOdd := func(c rune) bool { return !isWordly(c) && !strings.ContainsRune("/?&=,+@", c) }
	if !strings.ContainsFunc(sent, isOdd) && !strings.Contains(sent, "..") && !strings.Contains(sent, "etc/") && !strings.Contains(sent, "proc/") && !strings.Contains(sent, "+") {
		return ""
	}
	sent = strings.ToLower(Decoded(sent))
	for _, s := range signs() {
		if s.pattern.MatchString(sent) {
			return s.name
		}
	}
	return ""
}
