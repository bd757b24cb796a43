// Package source is the view that `caulk init` has of a project: its files as
// text, what each is for, and the words in its names.
package source

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	maxFileBytes  = 16 << 20 // an amalgamated library fits
	maxTotalBytes = 256 << 20
)

// Project is the files below one directory, by paths relative to it.
type Project struct {
	files      tree.Tree
	scope      string
	submodules []string
	paths      []string
	texts      map[string]string
	budget     int64
	unread     []string
}

// New returns the part of files that lies in scope.
func New(files tree.Tree, scope string, submodules []string) *Project {
	p := &Project{files: files, scope: scope, submodules: submodules, texts: map[string]string{}, budget: maxTotalBytes}
	for _, name := range files.Paths() {
		// Such a name could not be written as one line of YAML.
		if tree.Within(name, scope) && text.Line(name) == name && !strings.ContainsAny(name, "\u2028\u2029\ufeff\ufffe\uffff") {
			p.paths = append(p.paths, tree.Relative(scope, name))
		}
	}
	// Shallow files come first: they are likelier to matter, should the budget run out.
	slices.SortStableFunc(p.paths, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return p
}

// Paths returns every path, the shallow ones first.
func (p *Project) Paths() []string { return p.paths }

// Own returns the paths that match and are not vendored.
func (p *Project) Own(match func(name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(p.paths), func(name string) bool { return !match(name) || p.Role(name) == Vendored })
}

// Has reports whether name is a file.
func (p *Project) Has(name string) bool { return p.files.File(path.Join(p.scope, name)) != nil }

// IsExecutable reports whether name can be run as it is.
func (p *Project) IsExecutable(name string) bool {
	file := p.files.File(path.Join(p.scope, name))
	return file != nil && file.Mode == tree.Executable
}

// Find returns the first of names that dir holds, in that letter case or else in any.
func (p *Project) Find(dir string, names ...string) string {
	for _, name := range names {
		if name = path.Join(dir, name); p.Has(name) {
			return name
		}
	}
	for _, name := range names {
		name = path.Join(dir, name)
		if i := slices.IndexFunc(p.paths, func(found string) bool { return strings.EqualFold(found, name) }); i >= 0 {
			return p.paths[i]
		}
	}
	return ""
}

// Manifest returns the shallowest file of a name in the project, or the nearest one above it.
func (p *Project) Manifest(base string) string {
	if own := p.Own(func(name string) bool { return path.Base(name) == base }); len(own) > 0 {
		return own[0]
	}
	for dir := p.scope; dir != "."; {
		if dir = path.Dir(dir); p.files.File(path.Join(dir, base)) != nil {
			return tree.Relative(p.scope, path.Join(dir, base))
		}
	}
	return ""
}

// Bytes returns a file as it is saved.
func (p *Project) Bytes(name string) ([]byte, error) {
	return p.files.Read(path.Join(p.scope, name), min(maxFileBytes, p.budget))
}

// Text returns a file as UTF-8 with LF endings, or "" if it cannot be read.
func (p *Project) Text(name string) string {
	content, known := p.texts[name]
	if known || !p.Has(name) {
		return content
	}
	data, err := p.Bytes(name)
	if err != nil {
		p.unread = append(p.unread, name)
	}
	p.budget -= int64(len(data))
	p.texts[name] = strings.ReplaceAll(string(text.Decode(data)), "\r\n", "\n")
	return p.texts[name]
}

// Unread returns the files that Text could not read, mostly for their size.
func (p *Project) Unread() []string { return p.unread }
