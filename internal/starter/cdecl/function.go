package cdecl

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

var deallocator = text.Pattern(`(?i)free|dealloc|realloc`)

// looksLikeMacro reports whether a word is spelt as macros and compiler keywords are.
func looksLikeMacro(word string) bool {
	return strings.HasPrefix(word, "_") || word == strings.ToUpper(word)
}

// parseFunction reads the head of a prototype or definition.
func parseFunction(head tokens) (Function, bool) {
	function := Function{Template: head.has("template"), ExternC: head.has(`"C"`)}
	if function.Template {
		head = head.from(head.closing(head.index("template")+1) + 1)
	}
	name, open := findName(head)
	if name < 0 || head[:name].has("=", "operator", "~") {
		return Function{}, false
	}
	function.Name, function.Line, function.Static = head[name].text, head[name].line, head[:name].has("static")
	start := name
	for head.at(start-1) == "::" && isIdentifier(head.at(start-2)) {
		start -= 2
	}
	function.Scope = strings.TrimSuffix(head[start:name].String(), "::")
	if head.at(start-1) == "(" {
		start--
	}
	result := unwrapMacros(head[:start])
	if after := head.from(head.closing(open)); result.has("auto") && after.has("->") {
		result = after[after.index("->")+1:]
	}
	function.Result = parseType(result)
	function.readParams(head.inside(open), 0)
	return function, true
}

// findName returns the index of a function's name and of the bracket before its
// parameters. Macros with arguments may stand on either side of them.
func findName(head tokens) (name, open int) {
	name, open = -1, -1
	for i := 0; i < len(head); i++ {
		if head[i].text != "(" {
			continue
		}
		candidate, bracket := i-1, i
		switch {
		case isIdentifier(head.at(i+1)) && head.at(i+2) == ")" && head.at(i+3) == "(": // int (name)(void)
			candidate, bracket = i+1, i+3
		case head.at(i+1) == "(" && isIdentifier(head.at(i-2)) && !isKeyword(head.at(i-2)) && i > 2: // int name OF((void))
			candidate, bracket = i-2, i+1
		}
		word := head.at(candidate)
		if isIdentifier(word) && !isKeyword(word) && head.at(bracket+1) != "*" && !strings.HasPrefix(head.at(bracket+1), `"`) {
			if !looksLikeMacro(word) {
				return candidate, bracket
			}
			if name <= 0 {
				name, open = candidate, bracket
			}
		}
		i = head.closing(i)
	}
	return name, open
}

// unwrapMacros turns `API(char *)` into its argument, and drops other macro calls.
func unwrapMacros(written tokens) tokens {
	var plain, wrapped tokens
	for i := 0; i < len(written); i++ {
		if written.at(i+1) == "(" {
			wrapped, i = written.inside(i+1), written.closing(i+1)
		} else {
			plain = append(plain, written[i])
		}
	}
	if slices.ContainsFunc(plain, func(tok token) bool {
		return tok.text == "*" || isIdentifier(tok.text) && !looksLikeMacro(tok.text) && !specifiers[tok.text]
	}) || wrapped == nil {
		return plain
	}
	return wrapped
}

func (f *Function) readParams(list tokens, depth int) {
	for _, part := range list.split() {
		switch {
		case part.has("..."):
			f.Variadic = true
		case len(part) != 1 || part.at(0) != "void":
			f.Params = append(f.Params, parseParam(part, depth))
		}
	}
}

func (f *Function) readBody(body tokens) {
	f.Defined = true
	for i, tok := range body {
		if tok.text == "new" && isIdentifier(body.at(i+1)) || body.at(i+1) == "(" && isIdentifier(tok.text) {
			f.Calls = append(f.Calls, tok.text)
		}
		f.KeepsState = f.KeepsState || tok.text == "static" && body.at(i+1) != "const"
		if tok.text == "delete" {
			f.Frees = append(f.Frees, body.at(i+1))
		} else if body.at(i+1) == "(" && deallocator().MatchString(tok.text) {
			for _, argument := range body[:min(len(body), i+maxMacroTokens)].inside(i + 1).split() {
				if !argument.has("->", ".", "&") {
					f.Frees = append(f.Frees, argument.at(len(argument)-1))
				}
			}
		}
	}
}

// oldStyleDefinition reads `int f(a, b) char *a; int b; { ... }`, where head
// ends at the first semicolon, and returns what follows it.
func (s *scope) oldStyleDefinition(head, rest tokens) (tokens, bool) {
	name, open := findName(head)
	if name < 0 {
		return nil, false
	}
	names, first := head.inside(open).split(), head.from(head.closing(open)+1)
	brace := rest[:min(len(rest), maxStatementTokens)].index("{")
	if len(first) < 2 || len(names) == 0 || brace < 0 || brace > 0 && rest.at(brace-1) != ";" || slices.ContainsFunc(names, func(t tokens) bool { return len(t) != 1 }) {
		return nil, false
	}
	declared := &scope{file: &File{Aliases: map[string]Type{}}}
	for list := slices.Concat(first, tokens{{text: ";"}}, rest[:brace]); len(list) > 0; {
		end := endOfHead(list)
		declared.alias(list[:end])
		list = list.from(end + 1)
	}
	function, ok := parseFunction(head[:len(head)-len(first)])
	if !ok {
		return nil, false
	}
	function.Params = nil
	for _, name := range names {
		kind, known := declared.file.Aliases[name.at(0)]
		if !known {
			kind = Type{Base: "int"}
		}
		function.Params = append(function.Params, Param{Name: name.at(0), Type: kind})
	}
	body := rest.inside(brace)
	function.readBody(body)
	s.add(function, head)
	return rest.from(brace + len(body) + 2), true
}
