package golang

import (
	"fmt"
	"go/ast"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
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

var blinding = regexp.MustCompile(`\brecover\s*\(\s*\)|\bruntime\.Goexit\b|\btesting\.Testing\b|go:nocheckptr|go:linkname|"test\.\w+"|\bSetPanicOnFault\b|\bSetMaxStack\b|(?m)^//\s*(go:|\+)build.*\b(go|lib)fuzz.*|\bcaulk[A-Z]\w*|CAULK_\w+`)

// Objection implements fuzz.Language.
func (Language) Objection(_ fuzz.Target, edit fuzz.Edit) string {
	if edit.Fixture && !isTest(edit.Name) { // tests often share a file with a harness
		return fuzz.EditsHarness
	}
	if !strings.HasSuffix(edit.Name, ".go") {
		return ""
	}
	before, after := harnessCode(edit.Name, edit.Before), harnessCode(edit.Name, edit.After)
	for name, code := range before {
		if after[name] != code {
			return "it edits the harness, or " + name + " which that may use"
		}
	}
	if isTest(edit.Name) {
		for _, name := range []string{"TestMain", "init"} {
			if before[name] != after[name] {
				return "it adds " + name + " to the tests, which runs before the harness"
			}
		}
	} else if word := edit.Adds(blinding); word != "" {
		return "it adds " + strconv.Quote(word) + ", which hides a panic from the fuzzer rather than preventing it"
	}
	return ""
}

// harnessCode returns by name the functions in a file that a harness is made of.
func harnessCode(name, source string) map[string]string {
	code := map[string]string{}
	if source == "" {
		return code
	}
	file, positions := parse(name, source)
	functions := slices.DeleteFunc(slices.Clone(file.Decls), func(decl ast.Decl) bool { _, ok := decl.(*ast.FuncDecl); return !ok })
	hasHarness := slices.ContainsFunc(functions, func(decl ast.Decl) bool { return isHarness(name, decl.(*ast.FuncDecl)) })
	for _, decl := range functions {
		fn := decl.(*ast.FuncDecl)
		isHelper := !strings.HasPrefix(fn.Name.Name, "Test") && !strings.HasPrefix(fn.Name.Name, "Benchmark") && !strings.HasPrefix(fn.Name.Name, "Example")
		if isHarness(name, fn) || isTest(name) && (hasHarness && isHelper || fn.Name.Name == "TestMain" || fn.Name.Name == "init") {
			from, to := positions.PositionFor(fn.Pos(), false).Offset, positions.PositionFor(fn.End(), false).Offset
			code[fn.Name.Name] += source[from:max(from, to)]
		}
	}
	return code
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
