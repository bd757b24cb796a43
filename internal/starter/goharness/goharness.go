// Package goharness writes a native fuzz test for a Go function.
package goharness

import (
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
)

// pkg is the files of one directory.
type pkg struct {
	project *source.Project
	// declared holds the package's functions and fuzz tests by name.
	declared map[string]*ast.FuncDecl
	types    map[string]ast.Expr
}

// Survey returns a project's Go functions, and the fuzz tests that it has.
func Survey(project *source.Project) (functions, fuzzTests []source.Function) {
	positions, packages := token.NewFileSet(), map[string]*pkg{}
	for _, name := range project.Own(isBuilt) {
		file, err := parser.ParseFile(positions, name, project.Text(name), parser.SkipObjectResolution|parser.ParseComments)
		if err != nil {
			continue // the compiler will say more about it than we could
		}
		p := packages[path.Dir(name)]
		if p == nil {
			p = &pkg{project, map[string]*ast.FuncDecl{}, map[string]ast.Expr{}}
			packages[path.Dir(name)] = p
		}
		for _, decl := range p.learn(file) {
			function := source.Function{Name: decl.Name.Name, File: name, Line: positions.PositionFor(decl.Pos(), false).Line}
			if strings.HasSuffix(name, "_test.go") {
				if strings.HasPrefix(function.Name, "Fuzz") && decl.Recv == nil {
					fuzzTests = append(fuzzTests, function)
				}
				continue
			}
			t := target{p, name, file, decl}
			function.Name = file.Name.Name + "." + t.name(".")
			function.Public = decl.Name.IsExported() && project.Role(name) == source.Product
			function.Harness = t.harness
			functions = append(functions, function)
		}
	}
	return functions, fuzzTests
}

func isBuilt(name string) bool {
	return path.Ext(name) == ".go" && !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return part == "testdata" || strings.HasPrefix(part, "_") })
}

func (p *pkg) learn(file *ast.File) (functions []*ast.FuncDecl) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if functions = append(functions, decl); decl.Recv == nil {
				p.declared[decl.Name.Name] = decl
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if spec, isType := spec.(*ast.TypeSpec); isType {
					p.types[spec.Name.Name] = spec.Type
				}
			}
		}
	}
	return functions
}

// buildConstraint returns the file's //go:build line, which its test must share.
func buildConstraint(file *ast.File) string {
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if comment.Pos() < file.Package && constraint.IsGoBuild(comment.Text) {
				return comment.Text + "\n\n"
			}
		}
	}
	return ""
}
