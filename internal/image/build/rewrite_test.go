package build

import (
	"strings"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/tree"
)

// Failures and layers are traced to lines by counting, so each step must be one line.
func FuzzRewrite(f *testing.F) {
	f.Add("ARG A='x y'\nFROM scratch AS a\nARG A\nRUN --mount=target=.,rw <<E\n$A\nE\nFROM a\nCOPY --link <<E /$A\n$A\nE\n")
	f.Add("# escape=`\nFROM scratch\nADD --checksum=sha256:" + strings.Repeat("0", 64) + " `\n http://example.com/a /\nCOPY --parents [\"*\", \"/\"]\n")
	f.Fuzz(func(t *testing.T, dockerfile string) {
		files, _ := tree.Tree{}.With(tree.Edits{"Dockerfile": tree.NewFile(tree.Regular, []byte(dockerfile))})
		p := &plan{ImageBuild: config.ImageBuild{Dockerfile: "Dockerfile"}, bases: &bases{}}
		if p.read(files) != nil {
			return
		}
		r, err := rewritten(p, []string{"NAME=it's"}, dialect{})
		if err != nil {
			return
		}
		steps := 0
		for _, stage := range r.steps {
			steps += len(stage)
		}
		if parsed, err := parser.Parse(&r.text); err == nil && len(parsed.AST.Children) > steps {
			t.Errorf("%d steps became %d instructions", steps, len(parsed.AST.Children))
		}
	})
}
