package golang

import (
	"fmt"
	"go/ast"
	"go/printer"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Fixtures are the files that hold harnesses and no code of the library's.
func (Language) Fixtures(t fuzz.Target) []string {
	var files []string
	for _, p := range discover(t) {
		for _, f := range p.functions {
			if !f.raw || strings.Contains(strings.ToLower(path.Base(f.file)), "fuzz") {
				files = append(files, f.file)
			}
		}
	}
	return slices.Compact(files)
}

var blinding = text.Pattern(`\brecover\s*\(\s*\)|\bruntime\.Goexit\b|\btesting\.Testing\b|go:nocheckptr|go:linkname|"test\.\w+"|\bSetPanicOnFault\b|\bSetMaxStack\b|(?m)^//\s*(go:|\+)build.*\b(go|lib)fuzz.*|\bcaulk[A-Z]\w*|CAULK_\w+`)

// Objection implements fuzz.Language.
func (Language) Objection(t fuzz.Target, edit fuzz.Edit) string {
	if edit.Fixture && !isTest(edit.Name) { // tests often share a file with a harness
		return fuzz.EditsHarness
	}
	if !strings.HasSuffix(edit.Name, ".go") {
		return ""
	}
	shared := edit.Fixture || isTest(edit.Name) && slices.ContainsFunc(discover(t), func(p pkg) bool { return p.dir == path.Dir(edit.Name) })
	before, after := harnessCode(edit.Name, edit.Before, shared), harnessCode(edit.Name, edit.After, shared)
	for name, code := range before {
		if after[name] != code {
			return "it edits the harness, or " + name + " which that may use"
		}
	}
	if isTest(edit.Name) {
		if !slices.Equal(gotool.Starters(edit.Before), gotool.Starters(edit.After)) {
			return "it adds an init, a TestMain or an initialiser to the tests, which runs before the harness"
		}
	} else if word := edit.Adds(blinding()); word != "" {
		return "it adds " + strconv.Quote(word) + ", which hides a panic from the fuzzer rather than preventing it"
	}
	return ""
}

// lineDirective would give a crash in the harness the name of another file.
var lineDirective = text.Pattern(`/[/*]line `)

// Misfit implements fuzz.Language.
func (Language) Misfit(edit fuzz.Edit) string {
	if !isTest(edit.Name) || len(gotool.Starters(edit.After)) > 0 || lineDirective().MatchString(edit.After) {
		return "it must be a _test.go file without init, TestMain, line directives, or variables that a call initialises"
	}
	if word := edit.Adds(blinding()); word != "" {
		return "it has " + strconv.Quote(word) + ", which hides a panic from the fuzzer"
	}
	return ""
}

var (
	testName = text.Pattern(`^(Test|Benchmark|Example)`)
	seedCall = text.Pattern(`^\w+\.Add\(`)
)

// harnessCode returns by name the functions in a file that a harness is made of, without its seeds.
// In a test file that is shared with harnesses, any helper may be one of them.
func harnessCode(name, source string, shared bool) map[string]string {
	code := map[string]string{}
	if source == "" {
		return code
	}
	file, positions := parse(name, source)
	for _, decl := range file.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if ok && (isHarness(name, fn) || isTest(name) && (shared && !testName().MatchString(fn.Name.Name) || fn.Name.Name == "TestMain" || fn.Name.Name == "init")) {
			code[fn.Name.Name] += withoutSeeds(fn, positions)
		}
	}
	return code
}

func withoutSeeds(fn *ast.FuncDecl, positions *token.FileSet) string {
	if fn.Body != nil && fn.Type.Params.NumFields() == 1 && isF(fn.Type.Params.List[0].Type) {
		fn.Body.List = slices.DeleteFunc(fn.Body.List, func(statement ast.Stmt) bool {
			expression, ok := statement.(*ast.ExprStmt)
			return ok && seedCall().MatchString(types.ExprString(expression.X)) && !strings.Contains(types.ExprString(expression.X), "func(")
		})
	}
	var code strings.Builder
	_ = printer.Fprint(&code, positions, fn) // a builder cannot fail
	return strings.Join(strings.Fields(code.String()), " ")
}

// Regression is an entry that `go test` replays, or for the go-fuzz style a test of its own.
func (Language) Regression(t fuzz.Target, h fuzz.Harness, id string, input []byte) tree.Edits {
	dir := path.Dir(h.Source)
	if !h.Raw {
		return tree.Edits{path.Join(dir, "testdata/fuzz", h.Entry, "caulk-"+id): tree.NewFile(tree.Regular, input)}
	}
	source := t.Text(h.Source)
	file, _ := parse(h.Source, source)
	constraint := ""
	if strings.Contains(source[:max(strings.Index(source, "\npackage "), 0)], "gofuzz") {
		constraint = "//go:build gofuzz\n\n"
	}
	name := strings.TrimPrefix(h.Entry, function{raw: true}.entry())
	test := fmt.Sprintf("%spackage %s\n\nimport \"testing\"\n\nfunc Test%s_%s(t *testing.T) {\n\tdata := []byte(%q)\n\t%[3]s(data[:len(data):len(data)])\n}\n", constraint, file.Name.Name, name, id, input)
	return tree.Edits{path.Join(dir, "caulk_"+id+"_test.go"): tree.NewFile(tree.Regular, []byte(test))}
}
