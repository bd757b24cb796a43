package cargo

import (
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	manifestName = "Cargo.toml"
	lockName     = "Cargo.lock"
)

// Workspace is the crates that share a lockfile.
type Workspace struct {
	Lock Lock
	// Manifests are the root's, the members' and those of all crates that they name by path.
	Manifests []*Manifest

	members map[*Manifest]bool
	byName  map[string]*Manifest
}

// shelf reads each manifest of a tree once.
type shelf struct {
	files tree.Tree
	dirs  []string
	read  map[string]*Manifest
	// failures holds an error for each manifest that was read only in part.
	failures []error
}

func newShelf(files tree.Tree) *shelf {
	s := &shelf{files: files, read: map[string]*Manifest{}}
	for _, name := range files.Paths() {
		if path.Base(name) == manifestName {
			s.dirs = append(s.dirs, path.Dir(name))
		}
	}
	return s
}

// in returns a directory's manifest, or nil.
func (s *shelf) in(dir string) *Manifest {
	dir, inside := s.files.Resolve(dir)
	name := path.Join(dir, manifestName)
	if m, known := s.read[dir]; known || !inside || s.files.File(name) == nil {
		return m
	}
	m, err := readManifest(s.files, name)
	if s.read[dir] = m; err != nil {
		s.failures = append(s.failures, err)
	}
	m.inherit(s.rootOf(m))
	return m
}

func (s *shelf) rootOf(m *Manifest) *Manifest {
	for dir := m.dir(); !m.isWorkspace && dir != "."; {
		dir = path.Dir(dir)
		if above := s.in(dir); above != nil && above.isWorkspace && !above.excludes(m.dir()) {
			return above
		}
	}
	return m
}

func (m *Manifest) excludes(dir string) bool {
	return !slices.Contains(m.members, dir) && slices.ContainsFunc(m.excluded, func(excluded string) bool { return tree.Within(dir, excluded) })
}

func (s *shelf) workspace(dir string) Workspace {
	w, seen := Workspace{members: map[*Manifest]bool{}, byName: map[string]*Manifest{}}, map[*Manifest]bool{}
	root := s.in(dir)
	add := func(dir string, member bool) {
		if m := s.in(dir); m != nil && !seen[m] {
			seen[m], w.members[m], w.byName[m.Name] = true, member, m
			w.Manifests = append(w.Manifests, m)
		}
	}
	if root == nil {
		return w
	}
	add(dir, true)
	for _, pattern := range root.members {
		for _, dir := range s.dirs {
			if matched, _ := doublestar.Match(pattern, dir); (matched || pattern == dir) && !root.excludes(dir) {
				add(dir, true)
			}
		}
	}
	for i := 0; i < len(w.Manifests); i++ {
		for _, r := range w.Manifests[i].Requirements {
			if r.path != "" {
				add(r.path, root.isWorkspace && tree.Within(r.path, dir) && !root.excludes(r.path))
			}
		}
		for _, patch := range w.Manifests[i].patches {
			add(patch, false)
		}
	}
	return w
}

func (w *Workspace) readLock(files tree.Tree, name string) error {
	data, err := manifest.ReadFile(files, name)
	if err != nil {
		return unreadable(name, 0, "%v", err)
	}
	w.Lock, err = ParseLock(name, data)
	return err
}

// Load reads the workspace whose lockfile is in dir. An error is an Unreadable.
func Load(files tree.Tree, dir string) (Workspace, error) {
	s := newShelf(files)
	w := s.workspace(dir)
	if len(s.failures) > 0 {
		return w, s.failures[0]
	}
	return w, w.readLock(files, path.Join(dir, lockName))
}

// ManifestOf returns the manifest of a crate of the repository, or nil.
func (w Workspace) ManifestOf(p *Package) *Manifest {
	if p.Source != "" {
		return nil
	}
	return w.byName[p.Name]
}

// RustVersion returns the oldest compiler that a member supports, or "".
func (w Workspace) RustVersion() string {
	oldest := ""
	for _, m := range w.Manifests {
		if w.members[m] && m.RustVersion != "" && (oldest == "" || Compare(m.RustVersion, oldest) < 0) {
			oldest = m.RustVersion
		}
	}
	return oldest
}

// IsVendored reports whether cargo, run in dir, takes crates from a directory instead of a registry.
func IsVendored(files tree.Tree, dir string) bool {
	vendored := false
	for _, name := range []string{"config.toml", "config"} {
		// Cargo itself will complain of a file that is unreadable.
		_ = walkFile(files, path.Join(dir, ".cargo", name), func(key []string, _ Value) {
			vendored = vendored || len(key) == 3 && key[0] == "source" && (key[2] == "directory" || key[2] == "local-registry")
		})
	}
	return vendored || dir != "." && IsVendored(files, path.Dir(dir))
}
