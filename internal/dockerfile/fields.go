package dockerfile

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) source(node syntax.Node) Value {
	end := min(int(node.End().Offset()), w.script.Len())
	return w.script.Slice(min(int(node.Pos().Offset()), end), end)
}

// whole expands a word without splitting it.
func (w *walker) whole(word *syntax.Word) Value {
	if word == nil {
		return Value{}
	}
	parts := make([]Value, len(word.Parts))
	for i, part := range word.Parts {
		parts[i] = w.part(part, "")
	}
	return join(parts...)
}

// fields expands a word, and splits it at the blanks that unquoted variables bring.
func (w *walker) fields(word *syntax.Word) []Value {
	var fields, open []Value
	finish := func() {
		if open != nil {
			fields, open = append(fields, join(open...)), nil
		}
	}
	for _, part := range word.Parts {
		value := w.part(part, "")
		switch part.(type) {
		case *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			if w.source(part).text != `"$@"` {
				open = append(open, value)
				continue
			}
		}
		for value.Len() > 0 {
			n := strings.IndexAny(value.text, blanks)
			if n == 0 {
				finish()
				value = value.trimLeft(blanks)
				continue
			} else if n < 0 {
				n = value.Len()
			}
			open, value, w.work = append(open, value.Slice(0, n)), value.from(n), w.work+16
		}
	}
	finish()
	return fields
}

func (w *walker) quoted(parts []syntax.WordPart) Value {
	values := make([]Value, len(parts))
	for i, part := range parts {
		values[i] = w.part(part, "$`\"\\\n")
	}
	return join(values...)
}

// part expands a part of a word. If escapable is not empty, a backslash escapes only those characters.
func (w *walker) part(part syntax.WordPart, escapable string) Value {
	if w.work += w.source(part).Len(); w.spent() {
		return unknown()
	}
	switch part := part.(type) {
	case *syntax.Lit:
		return unescape(w.source(part), escapable)
	case *syntax.SglQuoted:
		_, content, _ := w.source(part).Cut("'")
		return content.Slice(0, max(0, content.Len()-1))
	case *syntax.DblQuoted:
		return w.quoted(part.Parts)
	case *syntax.CmdSubst:
		return w.capture(part.Stmts...).trimRight("\n")
	case *syntax.ProcSubst:
		w.capture(part.Stmts...)
	case *syntax.ParamExp:
		return w.parameter(part)
	}
	return unknown()
}

func unescape(raw Value, escapable string) Value {
	var parts []Value
	for {
		before, after, _ := raw.Cut(`\`)
		if after.Len() == 0 {
			return join(append(parts, raw)...)
		}
		switch {
		case after.text[0] == '\n':
			parts = append(parts, before)
		case escapable == "" || strings.Contains(escapable, after.text[:1]):
			parts = append(parts, before, after.Slice(0, 1))
		default:
			parts = append(parts, raw.Slice(0, before.Len()+2))
		}
		raw = after.from(1)
	}
}

func (w *walker) parameter(p *syntax.ParamExp) Value {
	if p.Param == nil || p.Index != nil || p.Length || p.Names != 0 {
		return unknown()
	}
	name := p.Param.Value
	value, _ := w.lookup(name)
	if p.Excl {
		name = value.text
		value, _ = w.lookup(name)
	}
	switch {
	case p.Slice != nil:
		_, offset, _ := strings.Cut(strings.TrimSuffix(w.source(p).text, "}"), ":")
		if n, err := strconv.Atoi(offset); err == nil && n >= 0 && value.Known() {
			return value.from(min(n, value.Len()))
		}
		return unknown()
	case p.Repl != nil:
		return w.byPattern(name, w.source(p).text)
	case p.Exp == nil:
		return value
	}
	switch op := p.Exp.Op.String(); strings.TrimPrefix(op, ":") {
	case "-", "+", "?":
		return w.choose(name, op, w.whole(p.Exp.Word))
	case "=":
		value = w.choose(name, strings.Replace(op, "=", "-", 1), w.whole(p.Exp.Word))
		w.variables = w.variables.with(name, value)
		return value
	case ",,":
		return value.derive(strings.ToLower(value.text))
	case "^^":
		return value.derive(strings.ToUpper(value.text))
	}
	return w.byPattern(name, w.source(p).text)
}
