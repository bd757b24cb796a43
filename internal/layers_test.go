package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const prefix = "github.com/caulk-project/caulk/internal/"

// layers lists the packages from the top down. A sub-package belongs to its parent.
var layers = [][]string{
	{"cli"},
	{"web", "mcp", "skills"},
	{"view"},
	{"fleet"},
	{"fix", "hunt", "loghunt", "patch", "eval", "starter", "doctor"},
	{"advisory", "scan", "fixer", "fuzz", "crash", "change", "proof", "agent", "forge", "report", "threat", "logs", "replay"},
	{"sandbox", "egress", "image", "git", "gotool", "rusttool", "javatool", "run", "finding", "config", "dockerfile"},
	{"tree", "disk", "text", "secret", "transfer", "fault"},
}

// withinALayer are the only imports that do not point down.
var withinALayer = map[string][]string{
	"scan":    {"advisory"},
	"proof":   {"advisory", "change"},
	"fixer":   {"advisory", "scan", "proof"},
	"report":  {"scan", "fixer", "proof", "crash", "agent", "threat", "logs", "replay"},
	"replay":  {"logs", "proof", "agent"},
	"threat":  {"crash"},
	"hunt":    {"patch"},
	"loghunt": {"patch"},
	"eval":    {"fix", "hunt", "patch"},
	"fuzz":    {"crash"},
	"sandbox": {"egress", "gotool", "rusttool", "run"},
	"git":     {"egress"},
	"secret":  {"text"},
	"image":   {"sandbox", "egress", "config", "run", "dockerfile"},
	"egress":  {"run", "gotool", "rusttool", "javatool"},
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
}

func TestImportsPointDown(t *testing.T) {
	used := map[[2]string]bool{}
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		from, _, _ := strings.Cut(name, "/")
		if layerOf(from) < 0 {
			t.Errorf("%s is in no layer", name)
		}
		for _, spec := range file.Imports {
			path, internal := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), prefix)
			to, _, _ := strings.Cut(path, "/")
			if !internal || to == from || layerOf(to) > layerOf(from) {
				continue
			}
			if used[[2]string{from, to}] = true; layerOf(to) < layerOf(from) || !slices.Contains(withinALayer[from], to) {
				t.Errorf("%s must not import %s", name, path)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for from, allowed := range withinALayer {
		for _, to := range allowed {
			if !used[[2]string{from, to}] {
				t.Errorf("%s no longer imports %s; remove the exception", from, to)
			}
		}
	}
}
