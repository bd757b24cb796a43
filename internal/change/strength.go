package change

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// strength is what a declaration in a Go test file does, without the names and
// the arguments of the libraries that it calls. Following a changed interface leaves it as it is.
type strength struct {
	// control is its branches, loops, operators, checks and reassignments, in order.
	control []string
	// facts counts its calls, values and checks of errors, and what its checks are about.
	facts map[string]int
	// passed counts the values in a library's arguments. A fact may move there, and they may go.
	passed map[string]int
}

// weakenedGoTest returns how an edit lets a test pass more easily, or "".
func weakenedGoTest(e edit) string {
	before, after := strengths(e.before), strengths(e.after)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		old, next := before[name], after[name]
		if next == nil {
			return "it removes " + name + " from the file"
		}
		if !slices.Equal(old.control, next.control) {
			return "it changes what " + name + " checks, or when; a model may only adapt a test's calls"
		}
		for _, fact := range slices.Sorted(maps.Keys(old.facts)) {
			if next.facts[fact]+max(next.passed[fact]-old.passed[fact], 0) < old.facts[fact] {
				return fmt.Sprintf("it takes %s out of %s; a model may only adapt a test's calls", fact, name)
			}
		}
	}
	return ""
}

func strengths(source []byte) map[string]*strength {
	file, _ := parser.ParseFile(token.NewFileSet(), "", append([]byte{}, source...), parser.SkipObjectResolution|parser.ParseComments)
	all, imported := map[string]*strength{}, importsOf(file)
	gauge := func(name string) gauge {
		if all[name] == nil {
			all[name] = &strength{facts: map[string]int{}, passed: map[string]int{}}
		}
		return gauge{strength: all[name], imported: imported}
	}
	for _, decl := range file.Decls {
		if fn, isFunc := decl.(*ast.FuncDecl); isFunc && fn.Body != nil {
			g := gauge(fn.Name.Name)
			ast.Walk(g, fn.Body)
			for _, comment := range file.Comments { // an example's expected output
				if comment.Pos() > fn.Pos() && comment.End() < fn.End() && exampleOutput().MatchString(comment.Text()) {
					g.control = append(g.control, comment.Text())
				}
			}
		} else if values, ok := decl.(*ast.GenDecl); ok && (values.Tok == token.VAR || values.Tok == token.CONST) {
			ast.Walk(gauge("the tests' data"), values)
		}
	}
	return all
}

var majorSuffix = text.Pattern(`[/.]v\d+$`)

// importsOf tells by a package's name whether it is of the standard library.
func importsOf(file *ast.File) map[string]bool {
	standard := map[string]bool{}
	for _, spec := range file.Imports {
		full := strings.Trim(spec.Path.Value, "`\"")
		name := path.Base(majorSuffix().ReplaceAllString(full, ""))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		first, _, _ := strings.Cut(full, "/")
		standard[name] = !strings.Contains(first, ".")
	}
	return standard
}

var (
	exampleOutput = text.Pattern(`(?i)^(unordered )?output:`)
	// The methods of testing.T, and those of the usual libraries of assertions.
	checkCall    = text.Pattern(`^(assert|require|is|qt|cmp)\.|^(Expect|panic|recover|os\.Exit|runtime\.Goexit)\b|^(t|tt|tb|b|f)\.(Error|Fail|Fatal|Log|Run|Fuzz)|\.(Fatalf?|Errorf|FailNow|Assert|Check|NoError|(Not)?(Equal|Nil|Contains)|True|False)$`)
	errorCheck   = text.Pattern(`\.NoError$`)
	failCall     = text.Pattern(`^\w+\.(Fatal|Error)f?\(|^panic\(`)
	builtinValue = text.Pattern(`^(\[|map\[|(len|cap|string|byte|rune|u?int\d*|float\d+)$)`)
)

// gauge takes the measure of one declaration.
type gauge struct {
	*strength
	imported map[string]bool
	// checking is set in a condition or a check, and passing in a library's arguments.
	checking, passing bool
}

func (g gauge) note(fact string) {
	if g.passing {
		g.passed[fact]++
	} else {
		g.facts[fact]++
	}
}

func (g gauge) steer(how string) {
	if !g.passing {
		g.control = append(g.control, how)
	}
}

// Visit implements ast.Visitor.
func (g gauge) Visit(node ast.Node) ast.Visitor {
	switch node := node.(type) {
	case *ast.IfStmt:
		g.visitIf(node)
		return nil
	case *ast.CallExpr:
		g.visitCall(node)
		return nil
	case *ast.SelectorExpr:
		if pkg, isName := node.X.(*ast.Ident); isName && g.imported[pkg.Name] && g.checking {
			g.note(types.ExprString(node))
		} else if _, isPackage := g.imported[types.ExprString(node.X)]; !isPackage {
			ast.Walk(g, node.X)
		}
		return nil
	case *ast.FuncLit:
		g.checking, g.passing = false, false
		g.steer("func")
		ast.Walk(g, node.Body)
		return nil
	case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.CaseClause, *ast.ReturnStmt, *ast.BranchStmt, *ast.GoStmt:
		g.steer(fmt.Sprintf("%T", node))
	case *ast.BinaryExpr:
		g.steer(node.Op.String())
	case *ast.UnaryExpr:
		if node.Op != token.AND {
			g.steer(node.Op.String())
		}
	case *ast.AssignStmt:
		if node.Tok != token.DEFINE {
			g.steer(node.Tok.String())
		}
	case *ast.BasicLit:
		g.note("the value " + node.Value)
	case *ast.Ident:
		if g.checking || slices.Contains([]string{"true", "false", "nil"}, node.Name) {
			g.note(node.Name)
		}
	}
	return g
}

func (g gauge) visitIf(s *ast.IfStmt) {
	parts := []ast.Stmt{s.Init}
	if isErrorCheck(s) {
		g.note("a check of an error")
	} else {
		condition := g
		condition.checking, parts = true, append(parts, s.Body, s.Else)
		g.steer("if")
		ast.Walk(condition, s.Cond)
	}
	for _, part := range parts {
		if part != nil {
			ast.Walk(g, part)
		}
	}
}

func (g gauge) visitCall(call *ast.CallExpr) {
	callee, arguments := types.ExprString(call.Fun), g
	pkg, _, _ := strings.Cut(callee, ".")
	switch {
	case errorCheck().MatchString(callee):
		g.note("a check of an error")
	case checkCall().MatchString(callee):
		g.steer(callee[strings.LastIndex(callee, ".")+1:])
		arguments.checking = !strings.Contains(callee, ".Fatal") && !strings.Contains(callee, "t.Error") // those only word a failure
	case g.imported[pkg] || builtinValue().MatchString(callee):
		ast.Walk(g, call.Fun)
	default:
		g.note("a call")
		if _, isName := call.Fun.(*ast.Ident); !isName {
			ast.Walk(g, call.Fun)
		}
		arguments.passing = true
	}
	for _, argument := range call.Args {
		ast.Walk(arguments, argument)
	}
}

// isErrorCheck recognises `if err != nil { t.Fatal(err) }`, which a new interface often needs more of.
func isErrorCheck(s *ast.IfStmt) bool {
	test, compares := s.Cond.(*ast.BinaryExpr)
	if !compares || test.Op != token.NEQ || types.ExprString(test.Y) != "nil" || !strings.Contains(strings.ToLower(types.ExprString(test.X)), "err") || s.Else != nil || len(s.Body.List) != 1 {
		return false
	}
	only, isCall := s.Body.List[0].(*ast.ExprStmt)
	return isCall && failCall().MatchString(types.ExprString(only.X))
}
