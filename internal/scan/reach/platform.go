package reach

import (
	"bytes"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// importsLeftOut returns the packages that m imports in files which the
// analysis does not load, as they are for another platform or build tag.
func importsLeftOut(files tree.Tree, inventory gomod.Inventory, m *gomod.Module) map[string]bool {
	imported := map[string]bool{}
	for _, name := range files.Paths() {
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || inventory.Owner(path.Dir(name)) != m || gomod.IsSample(name, m.Dir) {
			continue
		}
		source, _ := files.Read(name, gomod.MaxFileBytes)
		platform := build.Default
		platform.CgoEnabled, platform.BuildTags = true, []string{"ignore"} // such files are part of no build
		platform.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(source)), nil }
		if loaded, _ := platform.MatchFile(path.Split(name)); loaded {
			continue
		}
		file, _ := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		for _, spec := range file.Imports {
			imported[strings.Trim(spec.Path.Value, "\"`")] = true
		}
	}
	return imported
}

// mayApplyElsewhere reports whether a build that was not analysed could reach the vulnerable code.
func mayApplyElsewhere(question advisory.Record, leftOut map[string]bool) bool {
	excludes := func(allowed []string, here string) bool { return len(allowed) > 0 && !slices.Contains(allowed, here) }
	return slices.ContainsFunc(question.Affected[0].Ecosystem.Imports, func(i advisory.Import) bool {
		return leftOut[i.Path] || excludes(i.GOOS, runtime.GOOS) || excludes(i.GOARCH, runtime.GOARCH)
	})
}
