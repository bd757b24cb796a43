package dockerfile

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) assign(assignments []*syntax.Assign) {
	for _, a := range assignments {
		if a.Name == nil || a.Naked {
			continue
		}
		value := w.whole(a.Value)
		if a.Array != nil || a.Index != nil {
			value = unknown()
		} else if a.Append {
			before, _ := w.lookup(a.Name.Value)
			value = join(before, value)
		}
		w.variables = w.variables.with(a.Name.Value, value)
	}
}

func (w *walker) simple(s *syntax.Stmt, node *syntax.CallExpr) status {
	if len(node.Args) == 0 {
		w.assign(node.Assigns)
		return yes
	}
	c := &Command{Input: w.piper, Stdin: w.stdin, Place: w.place(node)}
	for _, word := range node.Args {
		for _, field := range w.fields(word) {
			c.Args, c.Places = append(c.Args, field), append(c.Places, w.place(word))
		}
	}
	for _, redirect := range s.Redirs {
		w.redirect(c, redirect)
	}
	if len(c.Args) == 0 {
		return yes
	}
	return w.call(c)
}

func (w *walker) place(node syntax.Node) Place {
	source := w.source(node)
	if !w.script.direct || source.Len() == 0 || source.Offset(0) < 0 || source.Offset(source.Len()-1) < 0 {
		return Place{}
	}
	return Place{source.Offset(0), source.Offset(source.Len()-1) + 1}
}

func (w *walker) redirect(c *Command, r *syntax.Redirect) {
	c.Place.End = max(c.Place.End, w.place(r.Word).End)
	switch r.Op {
	case syntax.RdrOut, syntax.AppOut:
		if r.N == nil || r.N.Value == "1" {
			c.Output = Within(w.dir, w.whole(r.Word).text)
		}
	case syntax.WordHdoc:
		c.Stdin = w.whole(r.Word)
	case syntax.Hdoc, syntax.DashHdoc:
		if r.Hdoc != nil && r.Word.Lit() == "" { // a quoted name keeps the text as it is
			c.Stdin = w.source(r.Hdoc)
		} else if r.Hdoc != nil {
			c.Stdin = w.quoted(r.Hdoc.Parts)
		}
		c.Stdin = withoutLastLine(c.Stdin, strings.Trim(w.source(r.Word).text, `'"`))
	default:
	}
}

// withoutLastLine drops a heredoc's closing name, which the parser counts into its last word.
func withoutLastLine(v Value, name string) Value {
	if strings.HasSuffix(v.text, "\n"+name) {
		return v.Slice(0, v.Len()-len(name))
	}
	return v
}

func (w *walker) record(c *Command) {
	c.Dir, c.Certain, c.Nested = w.dir, w.doubt == 0, w.depth > 0
	w.commands, w.work = append(w.commands, c), w.work+c.Stdin.Len()
}

func (w *walker) call(c *Command) status {
	c.unwrap()
	if f, defined := w.functions[c.Args[0].text]; defined {
		w.enter(f, c.Args[1:])
		return likely
	}
	w.record(c)
	switch name, args := c.Name(), c.Args[1:]; name {
	case "[":
		return test(args[:max(0, len(args)-1)])
	case "test":
		return test(args)
	case "true", ":", "false":
		return statusOf(name != "false")
	case "exit", "return":
		w.left = name
	case "cd", "pushd":
		if w.dir = "/" + Unknown; len(args) == 1 {
			w.dir = Within(c.Dir, args[0].text)
		}
	case "eval":
		w.nest(joinWords(args))
	case "sh", "bash", "ash", "dash":
		w.shell(c)
	default:
		if c.Output == "" {
			w.stdout = append(w.stdout, w.output(c))
		}
	}
	return likely
}

func (w *walker) shell(c *Command) {
	options, operands := c.Options("-o")
	source := c.Stdin
	if _, inline := Find(options, "-c"); inline && len(operands) > 0 {
		source = c.Args[operands[0]]
	} else if len(operands) > 0 {
		return
	}
	w.apart(func() { w.nest(source) })
}

func (w *walker) nest(source Value) {
	stdin, piper := w.stdin, w.piper
	w.stdin, w.piper, w.depth = Value{}, nil, w.depth+1
	_ = w.run(script{Value: source}) // an inner script that cannot be read has no commands to tell
	w.stdin, w.piper, w.depth = stdin, piper, w.depth-1
}

func (w *walker) enter(f function, args []Value) {
	outer := w.script
	for i, arg := range slices.Concat(args, make([]Value, 1)) {
		w.variables = w.variables.with(strconv.Itoa(i+1), arg)
	}
	w.variables = w.variables.with("@", joinWords(args))
	w.script, w.depth = f.script, w.depth+1
	w.statement(f.body)
	if w.script, w.depth = outer, w.depth-1; w.left == "return" {
		w.left = ""
	}
}

func joinWords(words []Value) Value {
	var parts []Value
	for _, word := range words {
		parts = append(parts, unwritten(" ", computed), word)
	}
	return join(parts[min(1, len(parts)):]...)
}
