package pypi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
)

// Lock is a lockfile of any tool.
type Lock struct {
	// Format is uv's revision, or Poetry's lock-version.
	Format   string
	Packages []Locked
	// Conflicts says that uv cannot install all extras and groups together.
	Conflicts bool
}

// Locked is one package of a lockfile.
type Locked struct {
	Name, Version string
	Line          int
	// Foreign says that it comes from a path, a repository or a URL.
	Foreign bool
	// Dir is its place in the tree, from the lockfile, and Member says that it is the project or a part of it.
	Dir    string
	Member bool
	// Index is empty for the tool's default.
	Index string
	// Marker says where this one of several versions is installed.
	Marker string
	Hashes []string
	// NoWheel says that uv knows only its source archive.
	NoWheel bool
	// Needs includes what its extras need.
	Needs, DevNeeds []Edge
	// Groups is nil if the lockfile does not say.
	Groups []string
}

// Edge leads to a package. Only uv gives a version, and only if there are several.
type Edge struct {
	Name, Version, Marker string
	Extra                 []string
}

type hashed struct{ Hash string }

func hashValues(files []hashed) (hashes []string) {
	for _, file := range files {
		if file.Hash != "" {
			hashes = append(hashes, file.Hash)
		}
	}
	return hashes
}

// ParseLock reads the plain text of a lockfile, whose name tells its kind.
func ParseLock(name, content string) (Lock, *manifest.Problem) {
	tool := toolOf(name)
	if tool == pipenv {
		return parsePipfileLock(name, content)
	}
	lock, err := map[string]func([]byte) (Lock, error){UV: parseUV, Poetry: parsePoetry, pdm: parsePDM, pylock: parsePylock}[tool]([]byte(content))
	if err != nil {
		return Lock{}, tomlProblem(name, err, "restore the file, or lock again")
	}
	lines := versionLines(content)
	for i := range lock.Packages {
		p := &lock.Packages[i]
		if p.Name = pep.Normalize(p.Name); len(lines) == len(lock.Packages) {
			p.Line = lines[i]
		}
		if p.Name == "" || !p.Foreign && p.Version == "" {
			return Lock{}, &manifest.Problem{File: name, Line: p.Line, Reason: "a package lacks its name or version; restore the file, or lock again"}
		}
	}
	return lock, nil
}

// versionLines returns the line of each package's version, or else of its heading.
func versionLines(content string) (lines []int) {
	number, looking := 0, false
	for line := range strings.Lines(content) {
		switch number++; {
		case strings.HasPrefix(line, "[[package]]") || strings.HasPrefix(line, "[[packages]]"):
			lines, looking = append(lines, number), true
		case looking && strings.HasPrefix(line, "version"):
			lines[len(lines)-1], looking = number, false
		case strings.HasPrefix(line, "["):
			looking = false
		}
	}
	return lines
}

func joinGroups(groups map[string][]Edge) (edges []Edge) {
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		edges = append(edges, groups[name]...)
	}
	return edges
}

func parseUV(data []byte) (Lock, error) {
	var file struct {
		Version, Revision int
		Conflicts         [][]struct{}
		Manifest          struct{ Members []string }
		Package           []struct {
			Name, Version string
			Source        struct{ Registry, Editable, Virtual, Directory string }
			Markers       []string `toml:"resolution-markers"`
			Dependencies  []Edge
			Optional      map[string][]Edge `toml:"optional-dependencies"`
			Dev           map[string][]Edge `toml:"dev-dependencies"`
			Sdist         hashed
			Wheels        []hashed
		}
	}
	if err := toml.Unmarshal(data, &file); err != nil {
		return Lock{}, err
	}
	if file.Version != 1 {
		return Lock{}, fmt.Errorf("its format is version %d, and caulk reads version 1", file.Version)
	}
	lock := Lock{Format: fmt.Sprint(file.Revision), Conflicts: len(file.Conflicts) > 0}
	for _, p := range file.Package {
		locked := Locked{
			Name: p.Name, Version: p.Version, Index: p.Source.Registry, Foreign: p.Source.Registry == "", Hashes: hashValues(append(p.Wheels, p.Sdist)),
			Dir: cmp.Or(p.Source.Editable, p.Source.Virtual, p.Source.Directory), Needs: append(p.Dependencies, joinGroups(p.Optional)...), DevNeeds: joinGroups(p.Dev),
			NoWheel: len(p.Wheels) == 0,
		}
		if locked.Member = locked.Dir != "" && (path.Clean(locked.Dir) == "." || slices.Contains(file.Manifest.Members, p.Name)); len(p.Markers) > 0 {
			locked.Marker = "(" + strings.Join(p.Markers, ") or (") + ")"
		}
		lock.Packages = append(lock.Packages, locked)
	}
	return lock, nil
}

func parsePoetry(data []byte) (Lock, error) {
	var file struct {
		Package []struct {
			Name, Version, Category string
			Groups                  []string
			Files                   []hashed
			Source                  struct{ Type, URL string }
			Dependencies            map[string]any // a string, a table or a list; only the names count
		}
		Metadata struct {
			Format string `toml:"lock-version"`
			Hash   string `toml:"content-hash"`
			Files  map[string][]hashed
		}
	}
	if err := toml.Unmarshal(data, &file); err != nil {
		return Lock{}, err
	}
	if file.Metadata.Hash == "" {
		return Lock{}, errors.New("it has no content-hash, and may be cut short")
	}
	lock := Lock{Format: file.Metadata.Format}
	for _, p := range file.Package {
		locked := Locked{
			Name: p.Name, Version: p.Version, Index: p.Source.URL, Groups: p.Groups, Hashes: hashValues(append(p.Files, file.Metadata.Files[p.Name]...)),
			Foreign: slices.Contains([]string{"git", "directory", "file", "url"}, p.Source.Type),
		}
		if p.Category != "" {
			locked.Groups = []string{p.Category}
		}
		for _, name := range slices.Sorted(maps.Keys(p.Dependencies)) {
			locked.Needs = append(locked.Needs, Edge{Name: pep.Normalize(name)})
		}
		lock.Packages = append(lock.Packages, locked)
	}
	return lock, nil
}
