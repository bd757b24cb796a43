package cargo

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/tree"
)

// Manifest is a Cargo.toml.
type Manifest struct {
	File, Name string
	// RustVersion is the oldest compiler that the package, or else its workspace, supports.
	RustVersion  string
	Requirements []*Requirement

	isWorkspace       bool
	members, excluded []string
	// patches are the directories that [patch] and [replace] name.
	patches []string
	byKey   map[string]*Requirement
}

// Requirement is one entry of a table of dependencies.
type Requirement struct {
	// File and Version are the workspace's if the entry inherits from it.
	File    string
	Version Value

	alias, renamed, path string
	dev, shared          bool
	inherits             bool
}

// Crate is the registry's name for the dependency.
func (r *Requirement) Crate() string { return cmp.Or(r.renamed, r.alias) }

// Accepts reports whether the entry can stand for a crate of the lockfile.
func (r *Requirement) Accepts(p *Package) bool {
	return r.Crate() == p.Name && (r.Version.Text == "" || Accepts(r.Version.Text, p.Version))
}

func (m *Manifest) dir() string { return path.Dir(m.File) }

func readManifest(files tree.Tree, name string) (*Manifest, error) {
	m := &Manifest{File: name, byKey: map[string]*Requirement{}}
	return m, walkFile(files, name, m.set)
}

func (m *Manifest) set(key []string, v Value) {
	m.isWorkspace = m.isWorkspace || key[0] == "workspace"
	switch strings.Join(key, " ") {
	case "package name", "project name":
		m.Name = v.Text
	case "package rust-version":
		m.RustVersion = v.Text
	case "workspace package rust-version":
		m.RustVersion = cmp.Or(m.RustVersion, v.Text)
	case "workspace members":
		m.members = append(m.members, path.Join(m.dir(), v.Text))
	case "workspace exclude":
		m.excluded = append(m.excluded, path.Join(m.dir(), v.Text))
	}
	table := 0
	switch key[0] {
	case "workspace":
		table = 1
	case "target":
		table = 2
	case "patch", "replace":
		if key[len(key)-1] == "path" {
			m.patches = append(m.patches, path.Join(m.dir(), v.Text))
		}
	}
	if len(key) > table+1 && slices.Contains([]string{"dependencies", "dev-dependencies", "build-dependencies"}, strings.ReplaceAll(key[table], "_", "-")) {
		m.requirement(key[:table+2]).set(strings.Join(key[table+2:], " "), v)
	}
}

func (m *Manifest) requirement(key []string) *Requirement {
	id := strings.Join(key, "\x00")
	if m.byKey[id] == nil {
		m.byKey[id] = &Requirement{File: m.File, alias: key[len(key)-1], dev: strings.HasPrefix(key[len(key)-2], "dev"), shared: key[0] == "workspace"}
		m.Requirements = append(m.Requirements, m.byKey[id])
	}
	return m.byKey[id]
}

func (r *Requirement) set(field string, v Value) {
	switch field {
	case "", "version":
		r.Version = v
	case "package":
		r.renamed = v.Text
	case "path":
		r.path = path.Join(path.Dir(r.File), v.Text)
	case "workspace":
		r.inherits = true
	}
}

// inherit fills in the entries that say `workspace = true`, and drops those that are only offered to members.
func (m *Manifest) inherit(root *Manifest) {
	m.Requirements = slices.DeleteFunc(m.Requirements, func(r *Requirement) bool { return r.shared })
	for _, r := range m.Requirements {
		if shared := root.byKey["workspace\x00dependencies\x00"+r.alias]; r.inherits && shared != nil {
			r.File, r.Version, r.renamed, r.path = shared.File, shared.Version, shared.renamed, shared.path
		}
	}
}
