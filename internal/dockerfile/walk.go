package dockerfile

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// status is what is known of how a command ends.
type status int

const (
	maybe status = iota
	yes
	no
	// likely is an ordinary command, which succeeds unless the build is in trouble.
	likely
)

func statusOf(holds bool) status {
	if holds {
		return yes
	}
	return no
}

type script struct {
	Value
	// direct means that it stands in the file unquoted.
	direct bool
}

type function struct {
	script
	body *syntax.Stmt
}

// walker goes through a script as a shell would, and runs nothing.
type walker struct {
	expander
	machine   machine
	script    script
	dir       string
	functions map[string]function
	commands  []*Command
	// stdin and stdout belong to the statement at hand, and piper is the command that stdin comes from.
	stdin  Value
	stdout []Value
	piper  *Command
	// doubt counts the branches around it that may not be taken, and depth all that is around it.
	doubt, depth int
	// left is "exit" or "return" once the script has done that.
	left string
}

func (w *walker) run(s script) error {
	const parserWork = 1000
	if w.work += parserWork + s.Len(); w.spent() {
		return nil
	}
	parsed, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(s.text, Unknown, "?")), "")
	if located := (syntax.ParseError{}); errors.As(err, &located) {
		return errors.New(located.Text)
	} else if err != nil {
		return err
	}
	outer := w.script
	w.script = s
	w.list(parsed.Stmts)
	w.script = outer
	return nil
}

func (w *walker) list(statements []*syntax.Stmt) status {
	last := yes
	for _, statement := range statements {
		last = w.statement(statement)
	}
	return last
}

func (w *walker) statement(s *syntax.Stmt) status {
	const statementWork = 100
	if w.work += statementWork; w.left != "" || w.spent() || w.depth > maxNesting {
		return maybe
	}
	result := maybe
	switch node := s.Cmd.(type) {
	case *syntax.CallExpr:
		result = w.simple(s, node)
	case *syntax.BinaryCmd:
		result = w.binary(node)
	case *syntax.DeclClause:
		w.assign(node.Args)
		result = yes
	case *syntax.TestClause:
		result = w.testClause(node.X)
	case *syntax.FuncDecl:
		if node.Name != nil {
			w.functions[node.Name.Value] = function{w.script, node.Body}
		}
		result = yes
	default:
		w.depth++
		result = w.compound(node)
		w.depth--
	}
	if s.Negated {
		return result.negated()
	}
	return result
}

func (s status) negated() status {
	if s == yes || s == no {
		return statusOf(s == no)
	}
	return maybe
}

func (w *walker) compound(node syntax.Command) status {
	switch node := node.(type) {
	case *syntax.Block:
		return w.list(node.Stmts)
	case *syntax.Subshell:
		w.apart(func() { w.list(node.Stmts) })
	case *syntax.IfClause:
		w.branch(node)
	case *syntax.CaseClause:
		w.arms(node)
	case *syntax.ForClause:
		w.loop(node)
	case *syntax.WhileClause:
		w.list(node.Cond)
		w.perhaps(func() { w.list(node.Do) })
	}
	return likely
}

func (w *walker) binary(node *syntax.BinaryCmd) status {
	if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
		stdin, piper, before := w.stdin, w.piper, len(w.commands)
		if w.stdin = w.capture(node.X); len(w.commands) > before {
			w.piper = w.commands[len(w.commands)-1]
		}
		w.depth++
		w.apart(func() { w.statement(node.Y) })
		w.stdin, w.piper, w.depth = stdin, piper, w.depth-1
		return likely
	}
	first, isAnd := w.statement(node.X), node.Op == syntax.AndStmt
	switch {
	case first == statusOf(!isAnd):
		return first
	case first == statusOf(isAnd):
		return w.statement(node.Y)
	case first == likely && isAnd:
		if second := w.statement(node.Y); second != yes {
			return second
		}
		return likely
	}
	w.perhaps(func() { w.statement(node.Y) })
	if isAnd {
		return maybe
	}
	return likely
}

// apart walks a subshell.
func (w *walker) apart(walk func()) {
	variables, dir, left := w.variables, w.dir, w.left
	walk()
	w.variables, w.dir, w.left = variables, dir, left
}

// perhaps walks a branch that may not be taken. What it assigns is unknown afterwards.
func (w *walker) perhaps(walk func()) {
	var inside *Variables
	before := w.variables
	w.doubt++
	w.apart(func() { walk(); inside = w.variables })
	w.doubt--
	for ; inside != before && !w.spent(); inside = inside.outer {
		w.variables, w.work = w.variables.with(inside.name, unknown()), w.work+16
	}
}

// capture returns what statements print.
func (w *walker) capture(statements ...*syntax.Stmt) Value {
	outer := w.stdout
	w.stdout, w.depth = nil, w.depth+1
	w.apart(func() { w.list(statements) })
	printed := join(w.stdout...)
	w.stdout, w.depth = outer, w.depth-1
	return printed
}
