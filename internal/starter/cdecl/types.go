package cdecl

import (
	"slices"
	"strings"
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	builtins   = setOf("void char short int long signed unsigned float double bool _Bool wchar_t")
	tags       = setOf("struct union enum class")
	specifiers = setOf("const volatile restrict __restrict __restrict__ register static extern inline __inline __inline__ virtual explicit constexpr friend typename _Nonnull _Nullable")
)

func isKeyword(word string) bool { return builtins[word] || tags[word] || specifiers[word] }

// ParseType reads a type from text, such as the body of a macro. It reports
// whether that was made of the language's own words.
func ParseType(text string) (Type, bool) {
	written := tokens(lex(text))
	return parseType(written), len(written) > 0 && builtins[written.at(len(written)-1)]
}

// parseParam reads a type with an optional name.
func parseParam(written tokens, depth int) Param {
	var param Param
	if i := written.index("="); i >= 0 {
		written, param.HasDefault = written[:i], true
	}
	if open := written.index("("); open >= 0 && !written[:open].has("<") {
		if name, callback := parseCallback(written, open, depth); callback != nil {
			param.Name, param.Type = name, Type{Base: "function", Callback: callback}
			return param
		}
		written = slices.Concat(written[:max(open-1, 0)], written.from(written.closing(open)+1))
	}
	bound, arrays := "", 0
	if open := written.index("["); open >= 0 {
		bound, arrays = strings.TrimPrefix(written.inside(open).String(), "static "), 1
		written = written[:open]
	}
	// A macro after the name, as in `int flags UNUSED`, is not the name.
	if last := len(written) - 1; last >= 2 && isIdentifier(written.at(last)) && looksLikeMacro(written.at(last)) && isNamed(written[:last]) && !looksLikeMacro(written.at(last-1)) {
		written = written[:last]
	}
	if isNamed(written) {
		param.Name, written = written.at(len(written)-1), written[:len(written)-1]
	}
	param.Type = parseType(written)
	param.Type.Pointers += arrays
	param.Type.Bound = bound
	return param
}

func isNamed(written tokens) bool {
	last := len(written) - 1
	return last > 0 && isIdentifier(written.at(last)) && !isKeyword(written.at(last)) &&
		written.at(last-1) != "::" && !tags[written.at(last-1)] && parseType(written[:last]).Base != ""
}

// parseCallback reads `int (*name)(void)` and `int name(void)`.
func parseCallback(written tokens, open, depth int) (string, *Function) {
	first, next := written.inside(open), written.closing(open)+1
	name, result, params := "", written[:open], first
	switch {
	case depth > 2:
		return "", nil
	case written.at(next) == "(":
		name, params = first.at(len(first)-1), written.inside(next)
	case first.has("*") && written.at(next+1) == "(": // int (*name) OF((void))
		name, params = first.at(len(first)-1), written.inside(next+2)
	case isNamed(result) && !looksLikeMacro(written.at(open-1)):
		name, result = written.at(open-1), written[:open-1]
	default:
		return "", nil
	}
	callback := &Function{Result: parseType(result)}
	callback.readParams(params, depth+1)
	if !isIdentifier(name) {
		name = ""
	}
	return name, callback
}

// parseType picks the type out from among export macros and calling conventions.
func parseType(written tokens) Type {
	var kind Type
	var builtin, names []string
	tagged := ""
	for i := 0; i < len(written); i++ {
		switch word := written[i].text; {
		case word == "*":
			kind.Pointers++
		case word == "&":
			kind.Reference += word
		case kind.Pointers > 0:
		case word == "const" || strings.HasSuffix(strings.ToLower(word), "_const"):
			kind.Const = true
		case builtins[word]:
			builtin = append(builtin, word)
		case tags[word] && i+1 < len(written):
			i++
			tagged = word + " " + written[i].text
		case isIdentifier(word) && !specifiers[word]:
			end := endOfName(written, i)
			names, i = append(names, written[i:end].String()), end-1
		}
	}
	plain := slices.DeleteFunc(slices.Clone(names), looksLikeMacro)
	switch {
	case len(builtin) > 0:
		kind.Base = strings.Join(builtin, " ")
	case tagged != "":
		kind.Base = tagged
	case len(plain) > 0:
		kind.Base = plain[len(plain)-1]
	case len(names) > 0:
		kind.Base = names[max(slices.IndexFunc(names, isNotDecoration), 0)]
	}
	return kind
}

func isNotDecoration(word string) bool {
	return !slices.ContainsFunc([]string{"API", "EXPORT", "EXTERN", "PUBLIC", "DECL", "DEF", "INLINE", "CALL", "FAR"}, func(part string) bool { return strings.Contains(word, part) })
}

// endOfName returns the end of a name such as a::b<c>::d that starts at i.
func endOfName(written tokens, i int) int {
	for i++; ; {
		switch {
		case written.at(i) == "<":
			i = min(written.closing(i)+1, len(written))
		case written.at(i) == "::" && i+1 < len(written):
			i += 2
		default:
			return i
		}
	}
}
