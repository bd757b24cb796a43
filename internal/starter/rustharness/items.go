package rustharness

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// item is a function as its file declares it.
type item struct {
	name string
	line int
	// modules are the inline modules around it, and owner the type of its impl block.
	modules []string
	owner   string
	// qualifiers is what comes before `fn`.
	qualifiers, generics string
	params               []string
	// fromStr means that it implements the trait FromStr.
	fromStr bool
}

var (
	noise    = text.Pattern(`(?s)//[^\n]*|/\*.*?\*/|\br#+".*?"#+|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\[^']+|\\')'|#!?\[[^\]]*\]`)
	function = text.Pattern(`(?s)^(.*?)\bfn\s+(\w+)\s*(<.*?>)?\s*\((.*)$`)
	module   = text.Pattern(`^(?:pub\s+)?(?:pub\(.*\)\s*)?mod\s+(\w+)$`)
	impl     = text.Pattern(`^impl\s*(?:<[^>]*>)?\s*(?:(FromStr|(?:std|core)::str::FromStr|str::FromStr)\s+for\s+)?(\w+)\s*(?:<'\w+>)?$`)
)

// blanked replaces comments, literals and attributes with as many lines of nothing.
func blanked(code string) string {
	return noise().ReplaceAllStringFunc(code, func(found string) string { return " " + strings.Repeat("\n", strings.Count(found, "\n")) })
}

// block is an open pair of braces.
type block struct {
	item
	opaque bool
}

const maxModuleDepth = 32

func readItems(code string) []item {
	code = blanked(code)
	var items []item
	open := []block{{}}
	start, line, brackets := 0, 1, 0
	for i := range len(code) {
		switch c := code[i]; {
		case c == '[':
			brackets++
		case c == ']':
			brackets--
		case c == '{' || c == '}' || c == ';' && brackets <= 0:
			written := code[start:i]
			if outer := open[len(open)-1]; c == '{' {
				inner, found := outer.enter(written, line)
				if open = append(open, inner); found.name != "" {
					items = append(items, found)
				}
			} else if c == '}' && len(open) > 1 {
				open = open[:len(open)-1]
			}
			start, line = i+1, line+strings.Count(written, "\n")
		}
	}
	return items
}

// enter reads what stands before an opening brace.
func (b block) enter(written string, line int) (inner block, found item) {
	head := strings.TrimSpace(written)
	if b.opaque {
		return b, item{}
	}
	if match := module().FindStringSubmatch(head); match != nil && len(b.modules) < maxModuleDepth {
		b.modules = slices.Concat(b.modules, match[1:])
		return b, item{}
	}
	if match := impl().FindStringSubmatch(head); match != nil {
		b.owner, b.fromStr = match[2], match[1] != ""
		return b, item{}
	}
	if match := function().FindStringSubmatch(written); match != nil {
		found = b.item
		found.name, found.line = match[2], line+strings.Count(match[1], "\n")
		found.qualifiers, found.generics, found.params = strings.TrimSpace(match[1]), match[3], splitParams(match[4])
		if b.fromStr {
			found.qualifiers = "pub"
		}
	}
	return block{opaque: true}, found
}

// splitParams reads up to the bracket that closes a parameter list.
func splitParams(rest string) []string {
	var params []string
	depth, start := 0, 0
	for i, c := range strings.ReplaceAll(rest, "->", "  ") {
		if strings.ContainsRune("([<", c) {
			depth++
		} else if strings.ContainsRune(")]>", c) {
			depth--
		}
		if c == ',' && depth == 0 || depth < 0 {
			if param := strings.Join(strings.Fields(rest[start:i]), " "); param != "" {
				params = append(params, param)
			}
			if start = i + 1; depth < 0 {
				break
			}
		}
	}
	return params
}
