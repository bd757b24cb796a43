package crash

import (
	"encoding/json"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxLineBytes    = 16 << 10
	maxFrames       = 256
	maxMessageWidth = 300
	// maxGap is the most lines between two parts of one report.
	maxGap = 60
)

// reader takes the lines of one report.
type reader interface {
	// read reports whether the line belongs to the report.
	read(line string) bool
	// reports returns what was read; that may be nothing, or several leaks.
	reports() []Report
}

// parser finds its marks anywhere in a line, so whatever a CI system or a
// logger puts in front does not matter.
type parser struct {
	log     Log
	current reader
	gap     int
	// cut means that the line is the last, and lacks its end.
	cut bool
	// lastWords is what a program said just before it aborted.
	lastWords   string
	bareSignals int
}

// Parse finds every report in a log. It cannot fail: what it does not know is passed over.
func Parse(data []byte) Log {
	var p parser
	for rest := string(text.Decode(data)); rest != ""; {
		line, after, whole := strings.Cut(rest, "\n")
		rest, p.cut = after, !whole
		for part := range strings.SplitSeq(line, "\r") {
			if part != "" {
				p.take(clean(part[:min(len(part), maxLineBytes)]))
			}
		}
	}
	p.finish()
	if p.bareSignals > 1 && len(p.log.Reports) == 0 && p.log.MachineFault == "" {
		p.log.MachineFault = "AddressSanitizer:DEADLYSIGNAL with no report"
	}
	return p.log
}

func (p *parser) take(line string) {
	if p.current != nil && p.current.read(line) {
		p.gap = 0
		return
	}
	if next := p.begin(line); next != nil {
		p.finish()
		p.current, p.lastWords = next, ""
	} else if p.gap++; p.gap > maxGap {
		p.finish()
		p.lastWords = ""
	}
}

func (p *parser) begin(line string) reader {
	if !containsAny(line, ":", "terminate called", "=== RUN", "overflowed its stack", "bytes failed") {
		return nil
	}
	if isMachineFault(line) {
		if p.log.MachineFault == "" {
			p.log.MachineFault = message(line)
		}
		return nil
	}
	for _, begin := range []func(*parser, string) reader{beginSanitizer, beginRust, beginGo, beginUndefined, beginGoTest} {
		if r := begin(p, line); r != nil {
			return r
		}
	}
	switch {
	case strings.HasSuffix(line, "Sanitizer:DEADLYSIGNAL"):
		p.bareSignals++
	case strings.Contains(line, ": Assertion "):
		p.lastWords, p.gap = from(line, "Assertion "), 0
	case strings.Contains(line, "terminate called"):
		p.lastWords, p.gap = from(line, "terminate called"), 0
	}
	return nil
}

func (p *parser) finish() {
	if p.current != nil {
		p.log.Reports = append(p.log.Reports, p.current.reports()...)
	}
	p.current, p.gap = nil, 0
}

// clean removes colour codes, and the wrapping of `go test -json` and of Docker's logs.
func clean(line string) string {
	if line[0] == '{' {
		var wrapped struct{ Output, Log string }
		if json.Unmarshal([]byte(line), &wrapped) == nil && wrapped.Output+wrapped.Log != "" {
			line = wrapped.Output + wrapped.Log
		}
	}
	line = text.WithoutColour(line)
	return strings.TrimRight(strings.ReplaceAll(line, "\u00a0", " "), " \t\r\n") // a log copied from a web page has no-break spaces
}

// message copies s, so that a report does not keep its whole log in memory.
func message(s string) string {
	return strings.Clone(text.Shorten(strings.ToValidUTF8(strings.TrimSpace(s), "?"), maxMessageWidth))
}

func after(line, mark string) (string, bool) {
	_, rest, found := strings.Cut(line, mark)
	return rest, found
}

func from(line, mark string) string { return line[max(strings.Index(line, mark), 0):] }

func firstWord(s string) string {
	word, _, _ := strings.Cut(strings.TrimSpace(s), " ")
	return word
}

func lastWord(s string) string { return s[strings.LastIndexAny(s, " \t")+1:] }

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

// phrase maps words in a message to a kind.
type phrase struct{ words, kind string }

func kindOf(message string, phrases []phrase, otherwise string) string {
	for _, p := range phrases {
		if strings.Contains(message, p.words) {
			return p.kind
		}
	}
	return otherwise
}

func push(stack *[]Frame, f Frame) {
	if stack != nil && len(*stack) < maxFrames {
		*stack = append(*stack, f)
	}
}
