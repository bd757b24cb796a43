// Package rustharness writes a cargo-fuzz target for a Rust function.
package rustharness

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// crate is a package with a library.
type crate struct {
	project *source.Project
	// name is the package's, and library what code calls it.
	name, library string
	dir, root     string
}

// Survey returns the functions of a project's libraries, and the fuzz targets that it has.
func Survey(project *source.Project) (functions, targets []source.Function) {
	for _, manifest := range project.Own(func(name string) bool { return path.Base(name) == "Cargo.toml" }) {
		content, dir := project.Text(manifest), path.Dir(manifest)
		c := crate{project: project, dir: dir, name: setting(content, "package", "name")}
		c.library = cmp.Or(setting(content, "lib", "name"), strings.ReplaceAll(c.name, "-", "_"))
		c.root = path.Join(dir, cmp.Or(setting(content, "lib", "path"), "src/lib.rs"))
		for _, name := range project.Own(func(name string) bool { return path.Ext(name) == ".rs" && tree.Within(name, dir) }) {
			if path.Base(dir) == "fuzz" {
				if strings.Contains(project.Text(name), "fuzz_target!") {
					targets = append(targets, source.Function{Name: strings.TrimSuffix(path.Base(name), ".rs"), File: name})
				}
			} else if c.name != "" && tree.Within(name, path.Dir(c.root)) {
				functions = append(functions, c.functions(name)...)
			}
		}
	}
	return functions, targets
}

var stringSetting = text.Pattern(`^\s*(\w+)\s*=\s*["']([\w./-]+)["']`)

// setting returns a plain string from a table of a manifest.
func setting(manifest, table, key string) string {
	current := ""
	for line := range strings.Lines(manifest) {
		if header, isTable := strings.CutPrefix(strings.TrimSpace(line), "["); isTable {
			current, _, _ = strings.Cut(header, "]")
		} else if match := stringSetting().FindStringSubmatch(line); match != nil && strings.TrimSpace(current) == table && match[1] == key {
			return match[2]
		}
	}
	return ""
}

func (c crate) functions(file string) []source.Function {
	var modules []string
	if file != c.root {
		modules = strings.Split(strings.TrimSuffix(strings.TrimSuffix(tree.Relative(path.Dir(c.root), file), ".rs"), "/mod"), "/")
	}
	var functions []source.Function
	for _, found := range readItems(c.project.Text(file)) {
		names := slices.DeleteFunc(slices.Concat([]string{c.library}, modules, found.modules, []string{found.owner, found.name}), func(name string) bool { return name == "" })
		functions = append(functions, source.Function{
			Name: strings.Join(names, "::"), File: file, Line: found.line, Public: isPublic(found),
			Harness: func() (source.Harness, error) { return c.harness(found, modules) },
		})
	}
	return functions
}

func isPublic(found item) bool { return slices.Contains(strings.Fields(found.qualifiers), "pub") }

// publicPath returns the modules through which other crates reach an item:
// public ones all the way, or as far as one that re-exports it.
func (c crate) publicPath(found item, modules []string) ([]string, bool) {
	all, name := slices.Concat(modules, found.modules), cmp.Or(found.owner, found.name)
	for depth, next := range all {
		parent := c.moduleText(modules[:min(depth, len(modules))])
		if regexp.MustCompile(`\bpub\s+mod\s+` + regexp.QuoteMeta(next) + `\b`).MatchString(parent) {
			continue
		}
		exported := regexp.MustCompile(`\bpub\s+use\s+[^;]*\b` + regexp.QuoteMeta(next) + `::[^;]*(\b` + name + `\s*[,;}]|\*)`)
		for ; depth >= 0; depth-- {
			if exported.MatchString(c.moduleText(modules[:min(depth, len(modules))])) {
				return all[:depth], true
			}
		}
		return nil, false
	}
	return all, true
}

func (c crate) moduleText(modules []string) string {
	if len(modules) == 0 {
		return blanked(c.project.Text(c.root))
	}
	stem := path.Join(path.Dir(c.root), path.Join(modules...))
	return blanked(c.project.Text(stem+".rs") + c.project.Text(stem+"/mod.rs"))
}
