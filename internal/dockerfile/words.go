package dockerfile

import (
	"slices"
	"strings"
	"unicode"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// fill gives an instruction its flags, arguments and heredocs. BuildKit's
// parser says what they are, but not where, so they are found again in the text.
func (r *reader) fill(in *Instruction, node *parser.Node) {
	line, next := r.joinLines(in)
	if line.text != node.Original {
		line = unwritten(node.Original, computed)
	}
	in.Heredocs = r.heredocs(node, next)
	_, rest := r.cutWord(line.trimLeft(blanks))
	for strings.HasPrefix(rest.text, "--") {
		var flag Value
		flag, rest = r.cutWord(rest)
		name, value, _ := r.word(flag.from(2)).Cut("=")
		in.Flags = append(in.Flags, Flag{name.text, value})
	}
	words := locate(node, rest, in.JSON)
	_, unsets := in.Flag("unset")
	switch {
	case in.Keyword == "ARG":
		for _, word := range words {
			in.Args = append(in.Args, r.declare(word))
		}
	case in.Keyword == "ENV" && unsets:
		for _, name := range words {
			r.variables = &Variables{name: name.text, unset: true, outer: r.variables}
		}
	case in.Keyword == "ENV":
		after := r.variables
		for i := 0; i+1 < len(words); i += 2 {
			name, value := r.word(words[i]), r.word(words[i+1])
			after, in.Args = after.with(name.text, value), append(in.Args, join(name, unwritten("=", computed), value))
		}
		r.variables = after
	case slices.Contains([]string{"FROM", "ADD", "COPY", "USER", "WORKDIR"}, in.Keyword):
		for _, word := range words {
			in.Args = append(in.Args, r.word(word))
		}
	default:
		in.Args = words
	}
}

func (r *reader) line(number int) Value {
	return Written(r.Data, r.lines[number-1], r.lines[number]).trimRight("\r\n")
}

// joinLines returns an instruction without continuations and comments, and the number of the next line.
func (r *reader) joinLines(in *Instruction) (Value, int) {
	var parts []Value
	number, escape := in.Line, string(r.Escape)
	for more := true; more && number <= in.EndLine; number++ {
		line := r.line(number)
		bare := strings.TrimLeftFunc(line.text, unicode.IsSpace)
		if number == in.Line {
			line = line.from(line.Len() - len(bare))
		} else if bare == "" || bare[0] == '#' {
			continue
		}
		trimmed := strings.TrimRight(line.text, " \t")
		if more = strings.HasSuffix(trimmed, escape) && !strings.HasSuffix(trimmed, escape+escape); more {
			line = line.Slice(0, len(trimmed)-1)
		}
		parts = append(parts, line)
	}
	return join(parts...), number
}

// heredocs reads the documents that start at a line. Their lines end in LF, whatever the file has.
func (r *reader) heredocs(node *parser.Node, number int) []Heredoc {
	var documents []Heredoc
	for _, document := range node.Heredocs {
		var parts []Value
		for range strings.Count(document.Content, "\n") {
			line := r.line(min(number, node.EndLine))
			if number++; document.Chomp {
				line = line.trimLeft("\t")
			}
			parts = append(parts, line, unwritten("\n", computed))
		}
		documents, number = append(documents, Heredoc{document.Name, join(parts...)}), number+1
	}
	return documents
}

// cutWord cuts v at the first blank outside quotes.
func (r *reader) cutWord(v Value) (word, rest Value) {
	var quote byte
	for i := 0; i < v.Len(); i++ {
		switch c := v.text[i]; {
		case c == r.Escape:
			i++
		case quote == 0 && strings.IndexByte(blanks, c) >= 0:
			return v.Slice(0, i), v.from(i).trimLeft(blanks)
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		}
	}
	return v, Value{}
}

// locate finds a node's arguments in rest, one after the other.
func locate(node *parser.Node, rest Value, isJSON bool) []Value {
	var words []Value
	isPairs := strings.EqualFold(node.Value, "env") && len(node.Flags) == 0
	for i, arg := 0, node.Next; arg != nil; i, arg = i+1, arg.Next {
		if isPairs && i%3 == 2 { // the separator
			continue
		}
		var word Value
		if isJSON {
			word, rest = cutString(rest)
		} else {
			if isPairs && i%3 == 1 && arg.Next != nil && arg.Next.Value == "=" && rest.Len() > 0 {
				rest = rest.from(1)
			}
			if at := strings.Index(rest.text, arg.Value); at >= 0 {
				word, rest = rest.Slice(at, at+len(arg.Value)), rest.from(at+len(arg.Value))
			}
		}
		if word.text != arg.Value {
			word = unwritten(arg.Value, computed)
		}
		words = append(words, word)
	}
	return words
}

// cutString returns the next JSON string of v, with the backslash of each escape dropped.
func cutString(v Value) (content, rest Value) {
	var parts []Value
	_, v, _ = v.Cut(`"`)
	for {
		i := strings.IndexAny(v.text, `"\`)
		if i < 0 || v.text[i] == '\\' && i+1 == v.Len() {
			return Value{}, Value{}
		}
		if parts = append(parts, v.Slice(0, i)); v.text[i] == '"' {
			return join(parts...), v.from(i + 1)
		}
		parts, v = append(parts, v.Slice(i+1, i+2)), v.from(i+2)
	}
}
