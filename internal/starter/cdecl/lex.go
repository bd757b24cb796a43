package cdecl

import (
	"strings"
)

// token is a word, a literal, a punctuator or a whole preprocessor line.
type token struct {
	text string
	line int
}

func isWordByte(c byte) bool {
	return c == '_' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}

func isIdentifier(s string) bool { return s != "" && isWordByte(s[0]) && (s[0] < '0' || s[0] > '9') }

// lex splits src into tokens, without its comments.
func lex(src string) []token {
	tokens := make([]token, 0, len(src)/4)
	var directive *strings.Builder
	line := 1
	endDirective := func() {
		if directive != nil {
			tokens, directive = append(tokens, token{directive.String(), line}), nil
		}
	}
	for src != "" {
		size, blank := measure(src)
		piece := src[:size]
		switch {
		case piece == "\n":
			endDirective()
		case directive != nil && blank:
			directive.WriteByte(' ')
		case directive != nil:
			directive.WriteString(piece)
		case piece == "#":
			directive = &strings.Builder{}
			directive.WriteString(piece)
		case !blank:
			tokens = append(tokens, token{piece, line})
		}
		src, line = src[size:], line+strings.Count(piece, "\n")
	}
	endDirective()
	return tokens
}

// measure returns the length of what src starts with, and whether that is only space.
func measure(src string) (size int, blank bool) {
	switch c := src[0]; {
	case c <= ' ' || c == '\\':
		if strings.HasPrefix(src, "\\\n") {
			return 2, true
		}
		return 1, true
	case strings.HasPrefix(src, "//"):
		if end := strings.IndexByte(src, '\n'); end >= 0 {
			return end, true
		}
		return len(src), true
	case strings.HasPrefix(src, "/*"):
		return through(src, 2, "*/"), true
	case strings.HasPrefix(src, `R"`):
		if open := strings.IndexByte(src[:min(len(src), 19)], '('); open >= 0 {
			return through(src, open, ")"+src[2:open]+`"`), false
		}
	case c == '"' || c == '\'':
		return quoted(src), false
	case strings.HasPrefix(src, "..."):
		return 3, false
	case strings.HasPrefix(src, "::"), strings.HasPrefix(src, "->"):
		return 2, false
	}
	number := src[0] >= '0' && src[0] <= '9'
	for size < len(src) && (isWordByte(src[size]) || number && src[size] == '\'') {
		size++
	}
	return max(size, 1), false
}

func through(src string, from int, end string) int {
	if i := strings.Index(src[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(src)
}

// quoted measures a literal. One that is not closed ends with its line.
func quoted(src string) int {
	for i := 1; i < len(src); i++ {
		switch src[i] {
		case '\\':
			i++
		case '\n':
			return i
		case src[0]:
			return i + 1
		}
	}
	return len(src)
}
