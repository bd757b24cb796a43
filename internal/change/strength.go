package change

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
)

// strength is what a declaration in a Go test file does, without the names and
// the arguments of what it calls. Following a changed interface leaves it as it is.
type strength struct {
	// control is its branches, loops, operators, checks and reassignments, in order.
	control []string
	// facts counts its calls, its expected values and its checks of errors.
	facts map[string]int
}

// weakenedGoTest returns how an edit lets a test pass more easily, or "".
func weakenedGoTest(e edit) string {
	before, after := strengths(e.name, e.before), strengths(e.name, e.after)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		old, next := before[name], after[name]
		if next == nil {
			return "it removes " + name + " from the file"
		}
		if !slices.Equal(old.control, next.control) {
			return "it changes what " + name + " checks, or when; a model may only adapt a test's calls"
		}
		for _, fact := range slices.Sorted(maps.Keys(old.facts)) {
			if next.facts[fact] < old.facts[fact] {
				return fmt.Sprintf("it takes %s out of %s; a model may only adapt a test's calls", fact, name)
			}
		}
	}
	return ""
}

func strengths(name string, source []byte) map[string]*strength {
	all := map[string]*strength{}
	of := func(name string) *strength {
		if all[name] == nil {
			all[name] = &strength{facts: map[string]int{}}
		}
		return all[name]
	}
	file, _ := parser.ParseFile(token.NewFileSet(), name, append([]byte{}, source...), parser.SkipObjectResolution|parser.ParseComments)
	for _, decl := range file.Decls {
		if fn, isFunc := decl.(*ast.FuncDecl); isFunc && fn.Body != nil {
			s := of(fn.Name.Name)
			ast.Inspect(fn.Body, s.visit)
			for _, comment := range file.Comments { // an example's expected output
				if comment.Pos() > fn.Pos() && comment.End() < fn.End() && exampleOutput.MatchString(comment.Text()) {
					s.control = append(s.control, comment.Text())
				}
			}
		} else if values, ok := decl.(*ast.GenDecl); ok && (values.Tok == token.VAR || values.Tok == token.CONST) {
			ast.Inspect(values, of("the tests' data").visit)
		}
	}
	return all
}

var (
	exampleOutput = regexp.MustCompile(`(?i)^(unordered )?output:`)
	checkCall     = regexp.MustCompile(`^(t|b|f|tb|tt|s|c|assert|require|is|qt|cmp|reflect|bytes|slices|maps|errors|os|runtime)\.|^(Expect|panic|recover)\b`)
)

func (s *strength) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.IfStmt:
		if isErrorCheck(node) {
			if s.facts["a check of an error"]++; node.Init != nil {
				ast.Inspect(node.Init, s.visit)
			}
			return false
		}
		s.control = append(s.control, "if")
	case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.CaseClause, *ast.ReturnStmt, *ast.BranchStmt, *ast.GoStmt, *ast.FuncLit:
		s.control = append(s.control, fmt.Sprintf("%T", node))
	case *ast.BinaryExpr:
		s.control = append(s.control, node.Op.String())
	case *ast.UnaryExpr:
		if node.Op != token.AND {
			s.control = append(s.control, node.Op.String())
		}
	case *ast.AssignStmt:
		if node.Tok != token.DEFINE {
			s.control = append(s.control, node.Tok.String())
		}
	case *ast.BasicLit:
		s.facts["the value "+node.Value]++
	case *ast.Ident:
		if slices.Contains([]string{"true", "false", "nil"}, node.Name) {
			s.facts["the value "+node.Name]++
		}
	case *ast.CallExpr:
		return s.visitCall(node)
	}
	return true
}

func (s *strength) visitCall(call *ast.CallExpr) bool {
	callee := types.ExprString(call.Fun)
	switch {
	case callee == "t.Context":
	case callee == "require.NoError" || callee == "assert.NoError":
		s.facts["a check of an error"]++
	case checkCall.MatchString(callee):
		s.control = append(s.control, callee)
		return true
	default:
		s.facts["a call"]++
	}
	ast.Inspect(call.Fun, s.visit)
	for _, argument := range call.Args {
		if _, isFunc := argument.(*ast.FuncLit); isFunc {
			ast.Inspect(argument, s.visit)
		}
	}
	return false
}

var failCall = regexp.MustCompile(`^\w+\.(Fatal|Error)f?\(|^panic\(`)

// isErrorCheck recognises `if err != nil { t.Fatal(err) }`, which a new interface often needs more of.
func isErrorCheck(s *ast.IfStmt) bool {
	test, compares := s.Cond.(*ast.BinaryExpr)
	if !compares || test.Op != token.NEQ || types.ExprString(test.Y) != "nil" || s.Else != nil || len(s.Body.List) != 1 {
		return false
	}
	only, isCall := s.Body.List[0].(*ast.ExprStmt)
	return isCall && failCall.MatchString(types.ExprString(only.X))
}
