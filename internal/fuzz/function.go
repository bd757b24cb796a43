package fuzz

import (
	"regexp"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// Definitions returns the first and last line of each function of that name, in source with braces.
func Definitions(source, name string) [][2]int {
	if name == "" || !strings.Contains(source, name) {
		return nil
	}
	code := withoutComments(source)
	var found [][2]int
	for _, at := range regexp.MustCompile(`\b`+regexp.QuoteMeta(strings.ToValidUTF8(name, ""))+`\s*[(<\[]`).FindAllStringIndex(code, 1000) {
		if end := bodyEnd(code, at[0]); end >= 0 {
			found = append(found, [2]int{1 + strings.Count(code[:at[0]], "\n"), 1 + strings.Count(code[:end], "\n")})
		}
	}
	return found
}

// Function returns the one of Definitions that has line, or else the first. It returns zeros if there is none.
func Function(source, name string, line int) (first, last int) {
	for _, lines := range Definitions(source, name) {
		if first == 0 || lines[0] <= line && line <= lines[1] {
			first, last = lines[0], lines[1]
		}
	}
	return first, last
}

// FunctionText is Function, as text with its spacing and comments evened out.
func FunctionText(source, name string, line int) string {
	first, last := Function(source, name, line)
	if first == 0 {
		return ""
	}
	body := strings.Join(strings.Split(source, "\n")[first-1:last], "\n")
	return strings.Join(strings.Fields(commentOrLiteral().ReplaceAllStringFunc(body, func(match string) string {
		if match[0] == '/' {
			return " "
		}
		return match
	})), " ")
}

// bodyEnd returns the offset of the brace that ends a definition, or -1 for a call or a declaration.
func bodyEnd(code string, name int) int {
	lead := code[strings.LastIndexByte(code[:name], '\n')+1 : name]
	if statement().MatchString(lead) {
		return -1
	}
	parens, braces := 0, 0
	for i := name; i < len(code); i++ {
		switch c := code[i]; {
		case c == '(' || c == '[':
			parens++
		case c == ')' || c == ']':
			if parens--; parens < 0 {
				return -1
			}
		case parens > 0:
		case c == '{':
			braces++
		case c == '}':
			if braces--; braces < 0 {
				return -1
			}
			if braces == 0 && !strings.HasSuffix(code[:i], "interface{") {
				return i
			}
		case c == ';' && braces == 0:
			return -1
		}
	}
	return -1
}

var (
	statement        = text.Pattern(`^\s+$|[=.!]|\b(if|for|while|return|switch|match|go|defer)\b`)
	commentOrLiteral = text.Pattern("(?s)//[^\n]*|/\\*.*?\\*/|\"(?:\\\\.|[^\"\\\\\n])*\"|'(?:\\\\.[^'\n]{0,8}|[^'\\\\\n])'|`[^`]*`")
)

// withoutComments blanks comments and literals, and keeps every offset and line.
func withoutComments(source string) string {
	return commentOrLiteral().ReplaceAllStringFunc(source, func(match string) string {
		blank := []byte(match)
		for i, c := range blank {
			if c != '\n' {
				blank[i] = ' '
			}
		}
		return string(blank)
	})
}
