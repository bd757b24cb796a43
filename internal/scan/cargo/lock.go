package cargo

import (
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
)

const newestLockFormat = 4

// Lock is a Cargo.lock.
type Lock struct {
	Format   int
	Packages []*Package
}

// Package is a crate in a lockfile.
type Package struct {
	Name, Version string
	// Source is empty for a crate of the repository.
	Source, Checksum string
	Line             int
	Dependencies     []*Package
	// Replacement is what a [replace] section puts in its place.
	Replacement *Package

	needs   []Value
	replace Value
}

// Index returns the address of the crate's registry, or "" for a path or git crate.
func (p *Package) Index() string {
	kind, address, _ := strings.Cut(p.Source, "+")
	if kind != "registry" && kind != "sparse" {
		return ""
	}
	return address
}

// IsPublic reports whether the crate is from cargo's built-in registry, which
// a lockfile names even if a mirror served it.
func (p *Package) IsPublic() bool { return strings.HasSuffix(p.Index(), "/"+advisory.Crates+"-index") }

// ParseLock reads a lockfile of any format.
func ParseLock(name string, data []byte) (Lock, error) {
	lock, current := Lock{Format: 2}, &Package{}
	var format Value
	err := walk(name, data, func(key []string, v Value) {
		switch {
		case len(key) == 1 && key[0] == "version":
			format = v
		case key[0] == "metadata" && len(key) == 2 && strings.HasPrefix(key[1], "checksum "):
			lock.Format = 1
		case key[0] != "package" && key[0] != "root":
		case len(key) == 1:
			current = &Package{Line: v.Line}
			lock.Packages = append(lock.Packages, current)
		case len(key) == 2:
			current.set(key[1], v)
		}
	})
	if err != nil {
		return lock, err
	}
	if format.Text != "" {
		if lock.Format, _ = strconv.Atoi(format.Text); lock.Format < 1 || lock.Format > newestLockFormat {
			return lock, unreadable(name, format.Line, "caulk reads formats 1 to %d of this file, not %q; update caulk", newestLockFormat, format.Text)
		}
	}
	return lock, lock.link(name)
}

func (p *Package) set(field string, v Value) {
	switch field {
	case "name":
		p.Name = v.Text
	case "version":
		p.Version, p.Line = v.Text, v.Line
	case "source":
		p.Source = v.Text
	case "checksum":
		p.Checksum = v.Text
	case "dependencies":
		p.needs = append(p.needs, v)
	case "replace":
		p.replace = v
	}
}

// Reference is the longest way in which a lockfile refers to the crate.
func (p *Package) Reference() string {
	if p.Source == "" {
		return p.Name + " " + p.Version
	}
	source, _, _ := strings.Cut(p.Source, "#")
	return p.Name + " " + p.Version + " (" + source + ")"
}

func (l Lock) link(name string) error {
	const remedy = "restore the file, or run `cargo generate-lockfile`"
	known := map[string]*Package{}
	for _, p := range l.Packages {
		if p.Name == "" || !IsVersion(p.Version) {
			return unreadable(name, p.Line, "a package lacks its name or a valid version; %s", remedy)
		}
		// A path crate has no longer reference, so it keeps the short one.
		if short := p.Name + " " + p.Version; known[short] == nil {
			known[short] = p
		}
		known[p.Name], known[p.Reference()] = p, p
	}
	for _, p := range l.Packages {
		p.Replacement = known[p.replace.Text]
		for _, need := range p.needs {
			found := known[need.Text]
			if before, _, hasCommit := strings.Cut(need.Text, "#"); hasCommit {
				found = known[before+")"]
			}
			if found == nil {
				return unreadable(name, need.Line, "%s needs %q, which the file does not list; %s", p.Name, need.Text, remedy)
			}
			p.Dependencies = append(p.Dependencies, found)
		}
	}
	return nil
}

// Find returns a registry's crate, or nil.
func (l Lock) Find(name, version string) *Package {
	for _, p := range l.Packages {
		if p.Name == name && p.Version == version && p.Index() != "" {
			return p
		}
	}
	return nil
}
