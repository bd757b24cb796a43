package pypi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/tree"
)

// catalog is what the operator's indexes offer one project.
type catalog struct {
	client *http.Client
	// indexes starts with the main one.
	indexes []*url.URL
	project manifest.Project
	lock    pypi.Lock
	// entries are those of all inputs.
	entries []pypi.Entry
	target  target
	python  python
	known   map[string][]release
}

type release struct {
	version string
	files   []file
}

func (m Manager) openCatalog(ctx context.Context, files tree.Tree, project manifest.Project) (*catalog, error) {
	access, client, err := m.Presets.Client(ctx, "pypi")
	if err != nil {
		return nil, err
	}
	c := &catalog{client: client, project: project, target: targetOf(files, project), known: map[string][]release{}}
	for _, name := range slices.Sorted(maps.Keys(access.Registries)) {
		if name == "pypi" || strings.HasPrefix(name, preset.ExtraIndex) {
			c.indexes = append(c.indexes, access.Registries[name])
		}
	}
	for _, name := range project.Inputs {
		content, _ := pypi.Text(files, name) // the scan has reported what cannot be read
		if c.entries = append(c.entries, pypi.Entries(name, content)...); name == project.File && project.Tool != pypi.Pip {
			c.lock, _ = pypi.ParseLock(name, content)
		}
	}
	c.python, _, err = choosePythons(ctx, c.target)
	return c, err
}

func sameIndex(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") }

// indexesFor returns all for pip. A lockfile names one, which the main index stands in for if the operator lacks it.
func (c *catalog) indexesFor(name string) []*url.URL {
	if c.project.Tool == pypi.Pip {
		return c.indexes
	}
	for _, p := range c.lock.Packages {
		if at := slices.IndexFunc(c.indexes, func(index *url.URL) bool { return p.Name == name && sameIndex(index.String(), p.Index) }); at >= 0 {
			return c.indexes[at : at+1]
		}
	}
	return c.indexes[:1]
}

// releases returns a package's, lowest first.
func (c *catalog) releases(ctx context.Context, name string) ([]release, error) {
	if releases, known := c.known[name]; known {
		return releases, nil
	}
	byVersion := map[string][]file{}
	for _, index := range c.indexesFor(name) {
		files, err := listFiles(ctx, c.client, index, name)
		if err != nil {
			return nil, fmt.Errorf("asking %s for the versions of %s: %w", index.Host, name, err)
		}
		for _, f := range files {
			if version := f.version(name); version != "" {
				byVersion[version] = append(byVersion[version], f)
			}
		}
	}
	var releases []release
	for _, version := range slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(byVersion))), pep.Compare) {
		if n := len(releases); n == 0 || pep.Compare(releases[n-1].version, version) != 0 {
			releases = append(releases, release{version: version})
		}
		last := &releases[len(releases)-1]
		last.files = append(last.files, byVersion[version]...)
	}
	c.known[name] = releases
	return releases, nil
}

func find(releases []release, version string) release {
	if at, found := slices.BinarySearchFunc(releases, version, func(r release, version string) int { return pep.Compare(r.version, version) }); found {
		return releases[at]
	}
	return release{}
}

// hashes returns those of all files of a version, in order.
func (c *catalog) hashes(ctx context.Context, name, version string) ([]string, error) {
	releases, err := c.releases(ctx, name)
	if err != nil {
		return nil, err
	}
	var hashes []string
	for _, f := range find(releases, version).files {
		hash, err := f.hash(ctx, c.client)
		if err != nil {
			return nil, fmt.Errorf("downloading %s for its hash: %w", f.Filename, err)
		}
		hashes = append(hashes, hash)
	}
	if hashes == nil {
		return nil, fixer.Refusal(fmt.Sprintf("the index lists no file of %s %s, so its hashes are unknown", name, version))
	}
	return slices.Compact(slices.Sorted(slices.Values(hashes))), nil
}

// isNamesake reports whether the index has another package under the name of one that was locked from elsewhere.
func (c *catalog) isNamesake(name string, releases []release) bool {
	return slices.ContainsFunc(c.lock.Packages, func(p pypi.Locked) bool {
		if p.Name != name || p.Index == "" || len(p.Hashes) == 0 || sameIndex(p.Index, c.indexesFor(name)[0].String()) {
			return false
		}
		return !slices.ContainsFunc(find(releases, p.Version).files, func(f file) bool {
			return f.Hashes.SHA256 == "" || slices.Contains(p.Hashes, "sha256:"+f.Hashes.SHA256)
		})
	})
}
