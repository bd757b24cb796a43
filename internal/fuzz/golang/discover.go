package golang

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
)

// function is a harness in source.
type function struct {
	name, file, pkg string
	// raw marks the go-fuzz style: func Fuzz(data []byte) int.
	raw bool
}

// entry is the test that Go's fuzzer runs.
func (f function) entry() string {
	if f.raw {
		return "FuzzCaulk_" + f.name
	}
	return f.name
}

// pkg is a directory with harnesses.
type pkg struct {
	dir, module string
	functions   []function
}

func isBuilt(name string) bool {
	return strings.HasSuffix(name, ".go") && !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return part == "vendor" || part == "testdata" || part[0] == '_' || part[0] == '.'
	})
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") }

func parse(name, source string) (*ast.File, *token.FileSet) {
	positions := token.NewFileSet()
	file, _ := parser.ParseFile(positions, name, source, parser.SkipObjectResolution) // the compiler reports errors
	return file, positions
}

func discover(t fuzz.Target) []pkg {
	byDir := map[string][]function{}
	for _, name := range t.Paths(func(name string) bool { return isBuilt(strings.TrimPrefix(name, t.Scope+"/")) }) {
		source := t.Text(name)
		if !strings.Contains(source, "func Fuzz") {
			continue
		}
		file, _ := parse(name, source)
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && isHarness(name, fn) {
				byDir[path.Dir(name)] = append(byDir[path.Dir(name)], function{name: fn.Name.Name, file: name, pkg: file.Name.Name, raw: !isTest(name)})
			}
		}
	}
	var packages []pkg
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		if module := moduleOf(t, dir); module != "" {
			packages = append(packages, pkg{dir, module, byDir[dir]})
		}
	}
	return packages
}

func isHarness(file string, fn *ast.FuncDecl) bool {
	params := fn.Type.Params.List
	if fn.Recv != nil || !strings.HasPrefix(fn.Name.Name, "Fuzz") || fn.Type.Params.NumFields() != 1 {
		return false
	}
	if isTest(file) {
		return isF(params[0].Type)
	}
	return types.ExprString(params[0].Type) == "[]byte" && fn.Type.Results.NumFields() == 1 && types.ExprString(fn.Type.Results.List[0].Type) == "int"
}

func isF(expr ast.Expr) bool {
	name := types.ExprString(expr)
	return strings.HasPrefix(name, "*") && strings.HasSuffix(name, "testing.F")
}

func moduleOf(t fuzz.Target, dir string) string {
	for ; t.Files.File(path.Join(dir, "go.mod")) == nil; dir = path.Dir(dir) {
		if dir == "." {
			return ""
		}
	}
	return dir
}

// guarded turns f.Add and f.Fuzz into calls of the guard, and leaves every line where it was.
func guarded(name, source string) (string, string) {
	file, positions := parse(name, source)
	var receivers []*ast.Ident
	fs := map[string]bool{}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			clear(fs)
		case *ast.Field:
			for _, ident := range node.Names {
				fs[ident.Name] = isF(node.Type)
			}
		case *ast.SelectorExpr:
			if ident, ok := node.X.(*ast.Ident); ok && fs[ident.Name] && (node.Sel.Name == "Add" || node.Sel.Name == "Fuzz") {
				receivers = append(receivers, ident)
			}
		}
	}
	for _, ident := range slices.Backward(receivers) {
		at := positions.PositionFor(ident.Pos(), false).Offset
		source = source[:at] + "caulkOn(" + ident.Name + ")" + source[at+len(ident.Name):]
	}
	if len(receivers) == 0 {
		return "", ""
	}
	return source, file.Name.Name
}

const maxLiterals = 64

// literals returns the strings that code compares with. Go's fuzzer does not watch comparisons, and would never guess them.
func literals(t fuzz.Target, p pkg) [][]byte {
	near := t.Paths(func(name string) bool {
		return isBuilt(name) && !isTest(name) && moduleOf(t, path.Dir(name)) == p.module
	})
	slices.SortStableFunc(near, func(a, b string) int { return distance(a, p.dir) - distance(b, p.dir) })
	var found [][]byte
	for _, name := range near[:min(len(near), 50)] {
		file, _ := parse(name, t.Text(name))
		for node := range ast.Preorder(file) {
			for _, operand := range operands(node) {
				if value := stringIn(operand); len(value) > 1 && len(value) <= 32 && len(found) < maxLiterals {
					found = append(found, []byte(value))
				}
			}
		}
	}
	return found
}

func distance(name, dir string) int {
	if path.Dir(name) == dir {
		return 0
	}
	return 1
}

func operands(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.BinaryExpr:
		if node.Op == token.EQL || node.Op == token.NEQ {
			return []ast.Expr{node.X, node.Y}
		}
	case *ast.CaseClause:
		return node.List
	case *ast.ValueSpec:
		return node.Values
	case *ast.CallExpr:
		if called := types.ExprString(node.Fun); strings.HasPrefix(called, "bytes.") || strings.HasPrefix(called, "strings.") {
			return node.Args
		}
	}
	return nil
}

func stringIn(expr ast.Expr) string {
	if call, ok := expr.(*ast.CallExpr); ok && len(call.Args) == 1 && types.ExprString(call.Fun) == "[]byte" {
		expr = call.Args[0]
	}
	if literal, ok := expr.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		value, _ := strconv.Unquote(literal.Value)
		return value
	}
	return ""
}
