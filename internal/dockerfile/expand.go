package dockerfile

import (
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// Variables are the ARGs and ENVs in effect at some point. Nil has none.
type Variables struct {
	name  string
	value Value
	// unset marks an ARG without a value.
	unset bool
	outer *Variables
}

func (v *Variables) with(name string, value Value) *Variables {
	return &Variables{name: name, value: value, outer: v}
}

// Get returns the value of a variable that has one.
func (v *Variables) Get(name string) (Value, bool) {
	for ; v != nil; v = v.outer {
		if v.name == name {
			return v.value, !v.unset
		}
	}
	return Value{}, false
}

// Variables can double each other, so the work on one file or one RUN is counted, in bytes.
const (
	maxWork    = 8 << 20
	maxNesting = 32
)

// expander does what BuildKit's shell package does, and keeps the origins.
type expander struct {
	escape    byte
	variables *Variables
	// open means that the base image may set variables too.
	open bool
	work int
}

func (e *expander) spent() bool { return e.work > maxWork }

// lookup returns a variable's value, and whether it has one.
func (e *expander) lookup(name string) (Value, bool) {
	for v := e.variables; v != nil && !e.spent(); v = v.outer {
		if e.work++; v.name == name {
			e.work += v.value.Len()
			return v.value, !v.unset
		}
	}
	if e.open {
		return unknown(), false
	}
	return Value{}, false
}

func (e *expander) word(raw Value) Value {
	value, _ := e.until(raw, 0, 0)
	return value
}

// until expands raw up to the byte stop, and returns what follows that.
func (e *expander) until(raw Value, stop byte, depth int) (value, rest Value) {
	var parts []Value
	for raw.Len() > 0 {
		if depth > maxNesting || e.spent() {
			return unknown(), Value{}
		}
		var part Value
		switch c := raw.text[0]; {
		case c == stop:
			return join(parts...), raw.from(1)
		case c == '$':
			part, raw = e.dollar(raw, depth+1)
		case c == '"':
			part, raw = e.until(raw.from(1), '"', depth+1)
		case c == '\'' && stop != '"':
			part, raw, _ = raw.from(1).Cut("'")
		case c == e.escape && raw.Len() == 1:
			raw = Value{}
		case c == e.escape && (stop != '"' || strings.IndexByte(`"$`+string(e.escape), raw.text[1]) >= 0):
			part, raw = raw.Slice(1, 2), raw.from(2)
		default:
			n := 1
			for n < raw.Len() && strings.IndexByte("$\"'}\\`", raw.text[n]) < 0 {
				n++
			}
			part, raw = raw.Slice(0, n), raw.from(n)
		}
		parts = append(parts, part)
	}
	if stop != 0 {
		return unknown(), raw
	}
	return join(parts...), raw
}

func nameLength(s string) int {
	n := 0
	for n < len(s) && (classOf(s[n]) != other || s[n] == '_') {
		n++
	}
	return n
}

// dollar expands the $ that raw starts with.
func (e *expander) dollar(raw Value, depth int) (value, rest Value) {
	if !strings.HasPrefix(raw.text, "${") {
		n := nameLength(raw.text[1:])
		if n == 0 {
			return raw.Slice(0, 1), raw.from(1)
		}
		value, _ = e.lookup(raw.text[1 : 1+n])
		return value, raw.from(1 + n)
	}
	n := 2 + nameLength(raw.text[2:])
	name, modifier := raw.text[2:n], ""
	for _, known := range []string{":-", ":+", ":?", "-", "+", "?"} {
		if strings.HasPrefix(raw.text[n:], known) {
			modifier = known
		}
	}
	operand, rest := e.until(raw.from(n+len(modifier)), '}', depth)
	if modifier == "" && !strings.HasPrefix(raw.text[n:], "}") {
		return e.byPattern(name, raw.text[:raw.Len()-rest.Len()]), rest
	}
	return e.choose(name, modifier, operand), rest
}

// choose expands ${name}, ${name:-operand} and their like.
func (e *expander) choose(name, modifier string, operand Value) Value {
	value, set := e.lookup(name)
	set = set && (value.Len() > 0 || !strings.HasPrefix(modifier, ":"))
	switch {
	case strings.HasSuffix(modifier, "-") && !set, strings.HasSuffix(modifier, "+") && set:
		return operand
	case strings.HasSuffix(modifier, "+"):
		return Value{}
	}
	return value
}

// byPattern leaves ${name#pattern}, ${name%pattern} and ${name/a/b} to BuildKit.
func (e *expander) byPattern(name, expression string) Value {
	const longest, patternWork = 256, 2000
	value, _ := e.lookup(name)
	if e.work += patternWork; !value.Known() || value.Len() > longest || len(expression) > longest || strings.Count(expression, "$") > 2 {
		return unknown()
	}
	result, _, err := shell.NewLex(rune(e.escape)).ProcessWord(expression, environment{e})
	if e.work += len(result); err != nil {
		return unknown()
	}
	return value.derive(result)
}

type environment struct{ *expander }

func (e environment) Get(name string) (string, bool) {
	const longest = 256
	value, set := e.lookup(name)
	if value.Len() > longest {
		return Unknown, true
	}
	return value.text, set
}

func (environment) Keys() []string { return nil }
