package change

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strings"
)

// testLedger counts Go tests by package across the changed files, so that a
// test may move from one file to another but not vanish.
type testLedger map[testID]int

type testID struct{ dir, name string }

func (l testLedger) record(e edit) string {
	if !strings.HasSuffix(e.name, "_test.go") {
		if e.next == nil && isTestMaterial(e.name) {
			return "it deletes a test or its data"
		}
		return ""
	}
	before, after := readTests(e.name, e.before), readTests(e.name, e.after)
	for _, name := range before.names {
		l[testID{path.Dir(e.name), name}]++
	}
	for _, name := range after.names {
		l[testID{path.Dir(e.name), name}]--
	}
	switch {
	case e.old == nil || e.next == nil:
		return "" // the proof sees an old test that no longer runs from a new file
	case after.skips > before.skips:
		return "it skips a test"
	case after.constraint != before.constraint:
		return "it changes the build constraint of a test file"
	}
	return ""
}

func (l testLedger) objections() []Objection {
	var objections []Objection
	for _, id := range slices.SortedFunc(maps.Keys(l), func(a, b testID) int { return strings.Compare(a.dir+" "+a.name, b.dir+" "+b.name) }) {
		if l[id] > 0 {
			objections = append(objections, Objection{id.dir, "it deletes the test " + id.name})
		}
	}
	return objections
}

func isTestMaterial(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "test_") || strings.Contains(base, "_test.") || strings.Contains(base, ".test.") || strings.Contains(base, ".spec.") ||
		slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return dir == "testdata" || dir == "test" || dir == "tests" })
}

type testFile struct {
	names      []string
	skips      int
	constraint string
}

func readTests(name string, source []byte) testFile {
	var found testFile
	if len(source) == 0 {
		return found
	}
	file, _ := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments|parser.SkipObjectResolution)
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if comment.Pos() < file.Package && (strings.HasPrefix(comment.Text, "//go:build") || strings.HasPrefix(comment.Text, "// +build")) {
				found.constraint += strings.TrimSpace(comment.Text)
			}
		}
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if slices.ContainsFunc([]string{"Test", "Fuzz", "Example"}, func(prefix string) bool { return strings.HasPrefix(node.Name.Name, prefix) }) {
				found.names = append(found.names, node.Name.Name)
			}
		case *ast.SelectorExpr:
			if slices.Contains([]string{"Skip", "Skipf", "SkipNow"}, node.Sel.Name) {
				found.skips++
			}
		}
	}
	return found
}
