package gobox

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const maxListBytes = 16 << 20

// Go clones into the module cache, where every sandbox could read a repository's whole history.
const keepClonesOut = `mkdir -p /tmp/vcs "$GOMODCACHE/cache" && { [ -L "$GOMODCACHE/cache/vcs" ] || ln -sn /tmp/vcs "$GOMODCACHE/cache/vcs" || [ -L "$GOMODCACHE/cache/vcs" ]; }`

// fetcher starts a sandbox that fills the cache, with git access if one of modules is private.
func (b Boxes) fetcher(ctx context.Context, edits tree.Edits, modules []string) (*Box, error) {
	private, err := b.Access.AddPrivateModules(ctx, b.Go, modules)
	if err != nil {
		return nil, err
	}
	box, err := b.start(ctx, sandbox.Spec{FillCache: true, Env: b.Access.Env}, true, edits)
	if err != nil || !private {
		return box, err
	}
	if _, err := box.output("ln", keepClonesOut); err != nil {
		box.Close()
		return nil, fmt.Errorf("preparing the module cache for private modules: %w", err)
	}
	return box, nil
}

// privateModulesIn returns the private modules that files depend on, in any way.
func (b Boxes) privateModulesIn(files tree.Tree) []string {
	if b.Go.NoProxy == "" {
		return nil
	}
	var modules []string
	for _, name := range files.Paths() {
		if file := files.File(name); slices.Contains([]string{"go.mod", "go.sum", "go.work"}, path.Base(name)) && file.Size <= maxListBytes {
			data, _ := file.Bytes() // the sandbox cannot be given it either
			modules = append(modules, b.privateWords(string(text.Decode(data)))...)
		}
	}
	slices.Sort(modules)
	return slices.Compact(modules)
}

func (b Boxes) privateWords(content string) (modules []string) {
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(line, "//")
		for word := range strings.FieldsSeq(line) {
			if word == "module" {
				break
			}
			if word = strings.Trim(word, `"`); b.Go.IsPrivate(word) {
				modules = append(modules, word)
			}
		}
	}
	return modules
}

// output runs a shell script, which messages call shown, and returns what it printed.
func (b *Box) output(shown, script string, args ...string) ([]byte, error) {
	var out bytes.Buffer
	var excerpt text.Excerpt
	err := b.run(shown, sandbox.Command{Args: append([]string{"sh", "-c", script, "sh"}, args...), Stdout: &out, Stderr: &excerpt}, &excerpt)
	return out.Bytes(), err
}

// Origin reads private modules in a fetcher, so that the host's git never does.
type Origin struct{ Boxes Boxes }

// Versions lists the tagged versions of a module, retracted ones too.
func (o Origin) Versions(ctx context.Context, name string) ([]byte, error) {
	return o.ask(ctx, name, name, `go list -m -versions -retracted -f '{{join .Versions "\n"}}' -- "$1"`)
}

// Manifest returns the go.mod file of a module version.
func (o Origin) Manifest(ctx context.Context, name, version string) ([]byte, error) {
	return o.ask(ctx, name, name+"@"+version, `file=$(go list -m -f '{{.GoMod}}' -- "$1") && cat "$file"`)
}

func (o Origin) ask(ctx context.Context, name, query, script string) ([]byte, error) {
	box, err := o.Boxes.fetcher(ctx, nil, []string{name})
	if err != nil {
		return nil, err
	}
	defer box.Close()
	out, err := box.output("go list -m "+query, script, query)
	if sandbox.IsFailure(err) {
		return nil, notServed{err}
	}
	return out, err
}

// notServed is gotool.ErrNotServed in go's own words.
type notServed struct{ error }

func (notServed) Is(target error) bool { return target == gotool.ErrNotServed }
