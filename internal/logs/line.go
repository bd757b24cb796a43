// Package logs reads an application's logs into an index, answers queries on
// it, and ranks what is unusual. All that a log says is untrusted.
package logs

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Line is one of a log. A request has a Status, and a message of the application's has none.
type Line struct {
	File string    `json:"file"`
	Line int       `json:"line"`
	Time time.Time `json:"time"`
	// Client is an address, and User the login that the server knew.
	Client string `json:"client,omitempty"`
	User   string `json:"user,omitempty"`
	Method string `json:"method,omitempty"`
	// Target is the path and query as they were sent, and Route the path without what varies.
	Target string `json:"target,omitempty"`
	Route  string `json:"route,omitempty"`
	Body   string `json:"body,omitempty"`
	Status int    `json:"status,omitempty"`
	Bytes  int64  `json:"bytes,omitempty"`
	Level  string `json:"level,omitempty"`
	Text   string `json:"text"`

	// isLocal means that the time was written without a zone.
	isLocal bool
}

// Ref is how a line is cited.
func (l Line) Ref() string { return fmt.Sprint(l.File, ":", l.Line) }

// Succeeded reports whether a request was answered with what it asked for.
func (l Line) Succeeded() bool { return l.Status/100 == 2 }

// parser reads the lines of one file, each in whichever format it has.
type parser struct {
	zone *time.Location
	// modified gives a year to times that have none.
	modified time.Time
	// last is the message that a line without a time continues.
	last Line
}

// parse returns why a line cannot be read, or "".
func (p *parser) parse(text string) (Line, string) {
	l, problem := p.parseAlone(text)
	switch {
	case problem == "" && l.Status == 0 && !isJSON(text):
		p.last = l
	case problem == "":
		p.last = Line{}
	case !p.last.Time.IsZero() && !strings.Contains(text, `] "`) && !strings.HasPrefix(text, `{"`): // a stack trace, say
		l, problem = Line{Time: p.last.Time, Level: p.last.Level, isLocal: p.last.isLocal}, ""
	}
	l.Text = text
	return l, problem
}

func isJSON(text string) bool { return strings.HasPrefix(strings.TrimLeft(text, " \t"), "{") }

func (p *parser) parseAlone(text string) (Line, string) {
	if isJSON(text) {
		return p.parseJSON(text)
	}
	if l, isRequest := p.parseAccess(text); isRequest {
		return l, ""
	}
	const mostBeforeTime = 40
	for at := 0; at < min(len(text), mostBeforeTime); at++ {
		if at > 0 && strings.IndexByte(` [="`, text[at-1]) < 0 {
			continue
		} else if strings.Contains(text[:at], " - ") {
			return Line{}, "it begins like a request, and is cut short or in another format"
		}
		if l, length := p.timeAt(text[at:]); length > 0 {
			l.Level = levelIn(text[:at] + text[at+length:min(len(text), at+length+60)])
			return l, ""
		}
	}
	return Line{}, "it is no request, and has no time near its start"
}

// parseAccess reads `[PREFIX] CLIENT IDENT USER [TIME] "REQUEST" STATUS BYTES ["REFERRER" "AGENT" ["FORWARDED-FOR"]]`.
func (p *parser) parseAccess(text string) (l Line, _ bool) {
	head, rest, found := strings.Cut(text, `] "`)
	if strings.HasPrefix(head, "[") { // Django names no client
		head = " " + head
	}
	open := strings.LastIndex(head, " [")
	if !found || open < 0 {
		return l, false
	}
	l, length := p.timeAt(head[open+2:])
	request, rest := cutQuoted(rest)
	status, rest, _ := strings.Cut(strings.TrimPrefix(rest, " "), " ")
	size, rest, _ := strings.Cut(rest, " ")
	if l.Status, _ = strconv.Atoi(status); length == 0 || l.Status < 100 || l.Status > 999 {
		return l, false
	}
	l.Bytes, _ = strconv.ParseInt(size, 10, 64)
	client, who, _ := strings.Cut(withoutPrefix(head[:open]), " ")
	_, l.User, _ = strings.Cut(who, " ")
	l.Method, l.Target = splitRequest(unescaped(request))
	forwarded := ""
	for i := 0; i < 3 && strings.HasPrefix(rest, `"`); i++ {
		var value string
		if value, rest = cutQuoted(rest[1:]); i == 2 {
			forwarded = value
		}
		rest = strings.TrimPrefix(rest, " ")
	}
	l.Client, l.User = clientOf(client, forwarded), withoutDash(unescaped(l.User))
	return l, true
}

// withoutPrefix drops a virtual host, or what syslog, Compose or Kubernetes put first. It stops at the first client, since a user's name can hold another.
func withoutPrefix(head string) string {
	for rest := head; rest != ""; {
		word, after, _ := strings.Cut(rest, " ")
		if strings.HasPrefix(after, "- ") && (rest == head || addressIn(word) != "") {
			return rest
		}
		rest = after
	}
	return head
}

func withoutDash(s string) string {
	if s == "-" || s == `""` {
		return ""
	}
	return s
}

// cutQuoted ends at the first quote that no backslash escapes.
func cutQuoted(s string) (inside, rest string) {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

// unescaped undoes what Apache and nginx do to quotes and odd bytes.
func unescaped(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var plain []byte
	for i := 0; i < len(s); i++ {
		c := s[i]
		if rest := s[i+1:]; c == '\\' && rest != "" && (rest[0] == '"' || rest[0] == '\\') {
			c, i = rest[0], i+1
		} else if c == '\\' && len(rest) > 2 && rest[0] == 'x' {
			if b, err := strconv.ParseUint(rest[1:3], 16, 8); err == nil {
				c, i = byte(b), i+3
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}

// splitRequest returns nothing for what is no HTTP, such as a TLS greeting.
func splitRequest(request string) (method, target string) {
	method, target, found := strings.Cut(request, " ")
	if end := strings.LastIndex(target, " HTTP/"); end >= 0 {
		target = target[:end]
	}
	if !found || !IsMethod(method) {
		return "", ""
	}
	return method, PathOf(target)
}

// IsMethod reports whether a word could be one of HTTP's.
func IsMethod(word string) bool {
	return word != "" && len(word) < 20 && !strings.ContainsFunc(word, func(r rune) bool { return r < 'A' || r > 'Z' })
}

// PathOf drops the scheme and host of a target that has them.
func PathOf(target string) string {
	scheme, rest, isURL := strings.Cut(target, "://")
	if !isURL || !strings.EqualFold(scheme, "http") && !strings.EqualFold(scheme, "https") {
		return target
	}
	if start := strings.IndexAny(rest, "/?"); start >= 0 {
		return "/" + strings.TrimPrefix(rest[start:], "/")
	}
	return "/"
}

// The levels of a message.
const (
	Debug   = "debug"
	Info    = "info"
	Warning = "warning"
	Error   = "error"
)

func levelIn(words string) string {
	for word := range strings.FieldsFuncSeq(strings.ToLower(words), func(r rune) bool { return r < 'a' || r > 'z' }) {
		switch word {
		case "trace", "debug":
			return Debug
		case "info", "information", "notice":
			return Info
		case "warn", "warning":
			return Warning
		case "err", "error", "severe", "crit", "critical", "alert", "emerg", "fatal", "panic":
			return Error
		}
	}
	return ""
}
