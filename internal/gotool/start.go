package gotool

import (
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"go/types"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// harmlessCall makes a value, and can change nothing in the code under test.
var harmlessCall = text.Pattern(`^(\[|map\[|(make|new|len|append|string|byte|rune|u?int\d*|float\d+)$|(errors|regexp|strings|bytes|fmt|time|hex|base64|reflect|big)\.)`)

// Starters returns the pieces of a Go test file that run before any test or
// harness does, and so can change what they all see.
func Starters(source string) (pieces []string) {
	positions := token.NewFileSet()
	file, _ := parser.ParseFile(positions, "", source, parser.SkipObjectResolution)
	add := func(node ast.Node) {
		var code strings.Builder
		_ = printer.Fprint(&code, positions, node) // a builder cannot fail
		pieces = append(pieces, strings.Join(strings.Fields(code.String()), " "))
	}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil && (decl.Name.Name == "init" || decl.Name.Name == "TestMain") {
				add(decl)
			}
		case *ast.GenDecl:
			ast.Inspect(decl, func(node ast.Node) bool {
				if call, isCall := node.(*ast.CallExpr); isCall && !harmlessCall().MatchString(types.ExprString(call.Fun)) {
					add(call)
				}
				_, isFunc := node.(*ast.FuncLit) // it runs only if it is called
				return !isFunc
			})
		}
	}
	return pieces
}
