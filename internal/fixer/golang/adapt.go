package golang

import (
	"bytes"
	"context"
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Adaptation is a change to a project's code from an author who is not trusted with its dependencies.
type Adaptation struct {
	Code tree.Edits
	// Projects are the directories of the modules that get the Requires.
	Projects []string
	Requires []module.Version
	// Allowed are patterns, as in GOPRIVATE, for the modules that may be new to the project.
	Allowed []string
	// Vulnerable are the versions whose code must not be copied.
	Vulnerable []module.Version
}

// CodeEdits returns the edits to Go code that lead from start to files. What
// the go command writes is left out, and any other change since handed is a Refusal.
func CodeEdits(start, handed, files tree.Tree) (tree.Edits, error) {
	isGenerated := func(name string) bool { return isGoFile(name) || strings.Contains("/"+name, "/vendor/") }
	since, err := handed.EditsTo(files)
	if err != nil {
		return nil, err
	}
	for _, name := range since.Paths() {
		if file := since[name]; !isGenerated(name) && (path.Ext(name) != ".go" || file != nil && file.Mode == tree.Symlink) {
			return nil, fixer.Refusal(name + " is no Go source, and a repair may change nothing else; put it back as it was")
		}
	}
	code, err := start.EditsTo(files)
	maps.DeleteFunc(code, func(name string, _ *tree.File) bool { return isGenerated(name) || path.Ext(name) != ".go" })
	return code, err
}

// Adapt makes an adaptation on base, and tidies and vendors after it. It is judged before the go command asks a proxy for anything.
func (f Fixer) Adapt(ctx context.Context, base tree.Tree, a Adaptation, log io.Writer) (fixer.Resolution, error) {
	if err := a.checkDependencies(gomod.Read(base, f.Scanner.Scope), base); err != nil {
		return fixer.Resolution{}, err
	}
	e, err := f.edit(ctx, base, log)
	if err != nil {
		return fixer.Resolution{}, err
	}
	defer e.box.Close()
	var resolution fixer.Resolution
	for i := 0; i < len(a.Vulnerable) && err == nil; i++ {
		err = e.checkCopying(a, a.Vulnerable[i], base)
	}
	if err == nil {
		err = e.adapt(a)
	}
	if err == nil {
		resolution, err = e.finish(ctx, base)
	}
	if sandbox.IsFailure(err) {
		err = fixer.Refusal(err.Error())
	}
	return resolution, err
}

func (e *editor) adapt(a Adaptation) error {
	inventory := e.inventory()
	modules := slices.DeleteFunc(slices.Clone(inventory.Modules), func(m *gomod.Module) bool {
		return !slices.Contains(a.Projects, m.Dir) && !slices.ContainsFunc(a.Code.Paths(), func(name string) bool { return inventory.Owner(path.Dir(name)) == m })
	})
	modules = inventory.WithDependents(modules)
	if err := e.rememberVendoring(modules); err != nil {
		return err
	}
	if err := e.put(a.Code); err != nil {
		return err
	}
	for _, dir := range a.Projects {
		for _, required := range a.Requires {
			if err := e.box.Go(e.log, dir, []string{"GOWORK=off", "GOFLAGS=-mod=mod -modcacherw -buildvcs=false"}, "get", required.String()); err != nil {
				return err
			}
		}
	}
	return e.settle(modules)
}

var majorVersion = text.Pattern(`^[/.]v(\d+)(/|$)`)

// descends reports whether a module's or a package's path belongs to a known module, or to a later major version of it.
func descends(name string, known module.Version) bool {
	prefix, _, _ := module.SplitPathVersion(known.Path)
	rest, related := strings.CutPrefix(name, prefix)
	if match := majorVersion().FindStringSubmatch(rest); related && match != nil {
		return semver.Compare("v"+match[1], semver.Major(known.Version)) >= 0
	}
	return tree.Within(name, known.Path)
}

func (a Adaptation) checkDependencies(inventory gomod.Inventory, base tree.Tree) error {
	var known []module.Version
	versions := map[string]string{}
	for _, m := range inventory.Modules {
		known = append(known, module.Version{Path: m.Path})
		for _, r := range m.File.Require {
			if known = append(known, r.Mod); slices.Contains(a.Projects, m.Dir) {
				versions[r.Mod.Path] = r.Mod.Version
			}
		}
	}
	check := func(name string) error {
		first, _, _ := strings.Cut(name, "/")
		if !strings.Contains(first, ".") || module.MatchPrefixPatterns(strings.Join(a.Allowed, ","), name) || slices.ContainsFunc(known, func(m module.Version) bool { return descends(name, m) }) {
			return nil
		}
		return fixer.Refusal(text.Shorten(name, 100) + " would be a new dependency, which is for a person to allow, under agents.new_dependencies")
	}
	for _, r := range a.Requires {
		if module.CheckPath(r.Path) != nil || r.Version != "latest" && (!semver.IsValid(r.Version) || semver.Compare(r.Version, versions[r.Path]) < 0) {
			return fixer.Refusal("name a module's path, and latest or a version such as v1.2.3 that is not below the one in use")
		}
		if err := check(r.Path); err != nil {
			return err
		}
	}
	for _, name := range a.Code.Paths() {
		if inventory.Owner(path.Dir(name)) == nil {
			return fixer.Refusal(name + " belongs to no module that the proof checks")
		}
		old, _ := base.Read(name, gomod.MaxFileBytes) // there may be none
		for _, imported := range importsOf(contentOf(a.Code[name])) {
			if err := check(imported); err != nil && !slices.Contains(importsOf(old), imported) {
				return err
			}
		}
	}
	return nil
}

func contentOf(f *tree.File) []byte {
	if f == nil {
		return nil
	}
	data, _ := f.Bytes() // it came from a sandbox, and is in memory
	return data
}

func importsOf(source []byte) (paths []string) {
	file, _ := parser.ParseFile(token.NewFileSet(), "", append([]byte{}, source...), parser.ImportsOnly)
	for _, spec := range file.Imports {
		if imported, err := strconv.Unquote(spec.Path.Value); err == nil {
			paths = append(paths, imported)
		}
	}
	return paths
}

// checkCopying keeps a finding from going away only because its code has moved to where no scan looks.
func (e *editor) checkCopying(a Adaptation, vulnerable module.Version, base tree.Tree) error {
	const telling, mostShared = 20, 7
	added := map[string]bool{}
	for _, name := range a.Code.Paths() {
		old, _ := base.Read(name, gomod.MaxFileBytes)
		for line := range strings.Lines(string(contentOf(a.Code[name]))) {
			if line = strings.TrimSpace(line); len(line) >= telling && !strings.HasPrefix(line, "//") && !bytes.Contains(old, []byte(line)) {
				added[line] = true
			}
		}
	}
	if len(added) <= mostShared || gomod.IsGo(vulnerable.Path) {
		return nil
	}
	shared := 0
	count := text.EachLine(func(line string) {
		if line = strings.TrimSpace(line); added[line] {
			shared, added[line] = shared+1, false
		}
	})
	script := `go mod download "$0" && find "$(go list -m -f '{{.Dir}}' "$0")" -name '*.go' ! -name '*_test.go' -exec cat {} +`
	status, err := e.box.Exec(sandbox.Command{Args: []string{"sh", "-c", script, vulnerable.String()}, Dir: "/tmp", Env: []string{"GOWORK=off"}, Stdout: count, Stderr: e.log})
	switch {
	case err != nil:
		return err
	case status != 0:
		return fixer.Refusal(fmt.Sprintf("%s could not be downloaded, to make sure that none of it is copied", vulnerable))
	case shared > mostShared:
		return fixer.Refusal(fmt.Sprintf("%d of the new lines are those of %s; copying vulnerable code only hides it from the scan", shared, vulnerable))
	}
	return nil
}
