package cdecl

import (
	"slices"
	"strings"
)

type tokens []token

// at returns the text at i, or "" beyond either end.
func (t tokens) at(i int) string {
	if i < 0 || i >= len(t) {
		return ""
	}
	return t[i].text
}

func (t tokens) index(texts ...string) int {
	return slices.IndexFunc(t, func(tok token) bool { return slices.Contains(texts, tok.text) })
}

func (t tokens) has(texts ...string) bool { return t.index(texts...) >= 0 }

// from returns the tokens from i on, if there are any.
func (t tokens) from(i int) tokens { return t[min(i, len(t)):] }

// closing returns the index of the bracket that closes the one at open, or len(t).
func (t tokens) closing(open int) int {
	opener := t.at(open)
	closer := map[string]string{"(": ")", "[": "]", "{": "}", "<": ">"}[opener]
	depth := 0
	for i := open; i < len(t); i++ {
		switch t[i].text {
		case opener:
			depth++
		case closer:
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(t)
}

// inside returns what the bracket at open encloses.
func (t tokens) inside(open int) tokens { return t[:t.closing(open)].from(open + 1) }

// split cuts at the commas outside brackets.
func (t tokens) split() []tokens {
	var parts []tokens
	depth, start := 0, 0
	for i, tok := range t {
		switch tok.text {
		case "(", "[", "{", "<":
			depth++
		case ")", "]", "}", ">":
			depth = max(depth-1, 0)
		case ",":
			if depth == 0 {
				parts, start = append(parts, t[start:i]), i+1
			}
		}
	}
	if start < len(t) {
		parts = append(parts, t[start:])
	}
	return parts
}

// withoutAttributes drops what says nothing about a type.
func (t tokens) withoutAttributes() tokens {
	kept := make(tokens, 0, len(t))
	for i := 0; i < len(t); i++ {
		switch word := t[i].text; {
		case word == "[" && t.at(i+1) == "[":
			i = t.closing(i)
		case t.at(i+1) == "(" && slices.Contains([]string{"__attribute__", "__attribute", "__declspec", "alignas", "_Alignas", "__asm__", "noexcept", "throw"}, word):
			i = t.closing(i + 1)
		default:
			kept = append(kept, t[i])
		}
	}
	return kept
}

func (t tokens) String() string {
	var out strings.Builder
	for i, tok := range t {
		if previous := t.at(i - 1); previous == "," || isIdentifier(previous) && (isWordByte(tok.text[0]) || tok.text == "*") {
			out.WriteByte(' ')
		}
		out.WriteString(tok.text)
	}
	return out.String()
}
