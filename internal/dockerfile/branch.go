package dockerfile

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) branch(node *syntax.IfClause) {
	for ; node != nil; node = node.Else {
		switch w.list(node.Cond) {
		case yes:
			w.list(node.Then)
			return
		case no:
		default:
			w.perhaps(func() { w.list(node.Then) })
			w.perhaps(func() { w.branch(node.Else) })
			return
		}
	}
}

func (w *walker) arms(node *syntax.CaseClause) {
	subject := w.whole(node.Word)
	for _, arm := range node.Items {
		if !subject.Known() {
			w.perhaps(func() { w.list(arm.Stmts) })
		} else if slices.ContainsFunc(arm.Patterns, func(pattern *syntax.Word) bool { return w.matches(w.whole(pattern), subject) }) {
			w.list(arm.Stmts)
			return
		}
	}
}

// matches is path.Match, but a * takes in slashes too.
func (w *walker) matches(pattern, subject Value) bool {
	if w.work += pattern.Len() * (1 + subject.Len()); w.spent() {
		return false
	}
	matched, _ := path.Match(strings.ReplaceAll(pattern.text, "/", "\x01"), strings.ReplaceAll(subject.text, "/", "\x01"))
	return matched
}

func (w *walker) loop(node *syntax.ForClause) {
	over, isList := node.Loop.(*syntax.WordIter)
	if !isList || over.Name == nil {
		w.perhaps(func() { w.list(node.Do) })
		return
	}
	for _, word := range over.Items {
		for _, item := range w.fields(word) {
			w.variables = w.variables.with(over.Name.Value, item)
			w.list(node.Do)
		}
	}
}

// test judges the arguments of [ or test.
func test(args []Value) status {
	if slices.ContainsFunc(args, func(v Value) bool { return !v.Known() }) {
		return maybe
	}
	switch words := texts(args); {
	case len(args) == 7 && (words[3] == "-o" || words[3] == "-a"):
		return combine(test(args[:3]), test(args[4:]), words[3] == "-a") //nolint:gosec // there are seven
	case len(words) == 3 && slices.Contains([]string{"=", "==", "!="}, words[1]):
		return statusOf(words[0] == words[2] != (words[1] == "!="))
	case len(words) == 2 && (words[0] == "-z" || words[0] == "-n"):
		return statusOf(words[1] == "" == (words[0] == "-z"))
	case len(args) > 1 && len(args) < 5 && words[0] == "!":
		return test(args[1:]).negated()
	case len(words) == 1:
		return statusOf(words[0] != "")
	}
	return maybe
}

func combine(a, b status, isAnd bool) status {
	if decisive := statusOf(!isAnd); a == decisive || b == decisive {
		return decisive
	}
	if a == b {
		return a
	}
	return maybe
}

// testClause judges what stands between [[ and ]].
func (w *walker) testClause(node syntax.TestExpr) status {
	switch node := node.(type) {
	case *syntax.UnaryTest:
		if operand, ok := node.X.(*syntax.Word); ok {
			return test([]Value{unwritten(node.Op.String(), computed), w.whole(operand)})
		}
	case *syntax.BinaryTest:
		if node.Op == syntax.AndTest || node.Op == syntax.OrTest {
			return combine(w.testClause(node.X), w.testClause(node.Y), node.Op == syntax.AndTest)
		}
		left, isWord := node.X.(*syntax.Word)
		right, isPattern := node.Y.(*syntax.Word)
		if op := node.Op.String(); isWord && isPattern && (op == "=" || op == "==" || op == "!=") {
			subject, pattern := w.whole(left), w.whole(right)
			w.record(&Command{Args: []Value{unwritten("test", computed), subject, unwritten(op, computed), pattern}, Places: make([]Place, 4)})
			if subject.Known() && pattern.Known() {
				return statusOf(w.matches(pattern, subject) != (op == "!="))
			}
		}
	}
	return maybe
}
