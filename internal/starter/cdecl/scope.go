package cdecl

import (
	"fmt"
	"slices"
)

const (
	maxNesting         = 32
	maxStatementTokens = 1000
)

// scope reads the statements of a file, a namespace or a class.
type scope struct {
	file  *File
	name  string
	depth int
	// class is the name of the class whose body this is.
	class                               string
	hidden, internal, template, externC bool

	constructors, defaultConstructors int
	abstract                          bool
}

func (s *scope) inner(name string) *scope {
	inner := &scope{file: s.file, name: s.name, depth: s.depth + 1, hidden: s.hidden, internal: s.internal, template: s.template, externC: s.externC}
	if name != "" {
		inner.name = qualify(s.name, name)
	}
	return inner
}

func (s *scope) read(code tokens) {
	for len(code) > 0 && s.depth < maxNesting {
		if s.class != "" && code.at(1) == ":" && code[:1].has("public", "protected", "private") {
			s.hidden, code = code.at(0) != "public", code[2:]
			continue
		}
		end := endOfHead(code)
		head := code[max(end-maxStatementTokens, 0):end].withoutAttributes()
		switch code.at(end) {
		case "{":
			body := code.inside(end)
			code = s.block(head, body, code.from(end+len(body)+2))
		case ";":
			if rest, ok := s.oldStyleDefinition(head, code.from(end+1)); ok {
				code = rest
				continue
			}
			s.declaration(head)
			fallthrough
		default:
			code = code.from(end + 1)
		}
	}
}

func endOfHead(code tokens) int {
	for i := 0; i < len(code); i++ {
		switch code[i].text {
		case ";", "{", "}":
			return i
		case "(":
			// A default argument may hold braces.
			if limit := min(len(code), i+maxStatementTokens); code[:limit].closing(i) < limit {
				i = code.closing(i)
			}
		}
	}
	return len(code)
}

// block handles `head { body }` and returns what is left of rest.
func (s *scope) block(head, body, rest tokens) tokens {
	switch keyword := head.index("namespace"); {
	case keyword >= 0:
		name := head[keyword+1:].String()
		inner := s.inner(name)
		if head.at(keyword-1) == "inline" {
			inner.name = s.name
		}
		inner.internal, s.file.CXX = s.internal || name == "", true
		inner.read(body)
	case head.at(len(head)-2) == "extern":
		inner := s.inner("")
		inner.externC = head.at(len(head)-1) == `"C"`
		inner.read(body)
	case recordKeyword(head) >= 0:
		end := endOfHead(rest)
		s.record(head, body, rest[:min(end, maxStatementTokens)].withoutAttributes())
		return rest.from(end)
	default:
		if function, ok := parseFunction(head); ok {
			function.readBody(body)
			s.add(function, head)
		}
	}
	return rest
}

// recordKeyword returns where head begins a struct, union, class or enum, or -1.
func recordKeyword(head tokens) int {
	start := 0
	if i := head.index("template"); i >= 0 {
		start = min(head.closing(i+1), len(head))
	}
	if i := head[start:].index("struct", "union", "class", "enum"); i >= 0 && !head[start+i:].has(")", "=") && !head[:start+i].has("operator") && head.at(len(head)-1) != ")" {
		return start + i
	}
	return -1
}

func (s *scope) record(head, body, declarators tokens) {
	keyword := recordKeyword(head)
	title := head[keyword+1:]
	if i := title.index(":", "final", "<"); i >= 0 {
		title = title[:i]
	}
	record := Record{Name: title.at(len(title) - 1), Scope: s.name, File: s.file, Enum: head.at(keyword) == "enum", HasPointers: body.has("*")}
	if !isIdentifier(record.Name) {
		record.Name = fmt.Sprintf("unnamed at %s %d", s.file.Path, head[keyword].line)
	}
	if record.Enum {
		record.First = body.at(0)
	} else {
		inner := s.inner(record.Name)
		inner.class, inner.template = record.Name, s.template || head.has("template")
		inner.hidden = s.hidden || head.at(keyword) == "class"
		inner.read(body)
		record.NeedsArguments = inner.abstract || inner.constructors > 0 && inner.defaultConstructors == 0
	}
	s.file.CXX = s.file.CXX || head.has("class", "template")
	s.file.Records = append(s.file.Records, record)
	if head.has("typedef") {
		s.alias(slices.Concat(tokens{{text: "struct"}, {text: record.Name}}, declarators))
	}
}

func (s *scope) declaration(head tokens) {
	if i := head.index("typedef"); i >= 0 {
		s.alias(head[i+1:])
	} else if i := head.index("using"); i >= 0 && head.at(i+2) == "=" {
		kind := parseParam(head[i+3:], 0).Type
		kind.Scope = s.name
		s.file.Aliases[head.at(i+1)] = kind
	} else if function, ok := parseFunction(head); ok && !head.has("friend", "using") {
		s.add(function, head)
	}
}

// alias records `typedef TYPE a, *b`.
func (s *scope) alias(declaration tokens) {
	base := ""
	for i, part := range declaration.split() {
		if i > 0 {
			part = slices.Concat(tokens{{text: "T"}}, part)
		}
		param := parseParam(part, 0)
		if param.Type.Scope = s.name; i > 0 {
			param.Type.Base = base
		}
		if _, known := s.file.Aliases[param.Name]; !known && param.Name != "" {
			s.file.Aliases[param.Name] = param.Type
		}
		base = param.Type.Base
	}
}

func (s *scope) add(function Function, head tokens) {
	s.abstract = s.abstract || head.has("virtual") && head.at(len(head)-2) == "=" && head.at(len(head)-1) == "0"
	deleted := head.at(len(head)-1) == "delete"
	if function.Name == s.class {
		if s.constructors++; !s.hidden && !deleted && (len(function.Params) == 0 || function.Params[0].HasDefault) {
			s.defaultConstructors++
		}
		return
	}
	if deleted || function.Result.Base == "" {
		return
	}
	if function.Scope == "" {
		function.Scope = s.name
	} else {
		function.Scope = qualify(s.name, function.Scope)
	}
	function.File, function.Member, function.Hidden = s.file, s.class != "", s.hidden
	function.Static = function.Static || s.internal
	function.Template = function.Template || s.template
	function.ExternC = function.ExternC || s.externC
	s.file.CXX = s.file.CXX || function.Template || head.has("::", "&")
	s.file.Functions = append(s.file.Functions, function)
}
