package cargo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/cargo"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/transfer"
)

const maxIndexFileBytes = 128 << 20

// release is a line of a registry's index.
type release struct {
	Version     string `json:"vers"`
	Yanked      bool   `json:"yanked"`
	RustVersion string `json:"rust_version"`
	Published   string `json:"pubtime"`
	Needs       []struct {
		Name, Package, Req, Kind string
	} `json:"deps"`

	obstacle string
}

// requirementsOn returns what the release asks of a crate.
func (r release) requirementsOn(name string) []string {
	var requirements []string
	for _, need := range r.Needs {
		if need.Kind != "dev" && cmp.Or(need.Package, need.Name) == name {
			requirements = append(requirements, need.Req)
		}
	}
	return requirements
}

// registries reads the operator's indexes for one project.
type registries struct {
	client    *http.Client
	indexes   map[string]*url.URL
	installed string
	supported string
	read      map[string][]release
}

func (m Manager) registries(ctx context.Context, workspace cargo.Workspace) (*registries, error) {
	installed, err := compiler(ctx)
	if err != nil {
		return nil, err
	}
	access, client, err := m.Presets.Client(ctx, "cargo")
	return &registries{client, access.Registries, installed, workspace.RustVersion(), map[string][]release{}}, err
}

// indexOf never returns an address that only the lockfile names.
func (r *registries) indexOf(p *cargo.Package) (*url.URL, error) {
	if p.IsPublic() {
		return r.indexes["cargo"], nil
	}
	for name, index := range r.indexes {
		if strings.HasPrefix(name, "cargo") && strings.TrimSuffix(index.String(), "/") == strings.TrimSuffix(p.Index(), "/") {
			return index, nil
		}
	}
	return nil, fixer.Refusal(p.Name + " comes from a registry that your own cargo settings do not name; add its `sparse+` index under [registries] in cargo's config.toml")
}

// releases returns the published versions of a locked crate, the lowest first.
func (r *registries) releases(ctx context.Context, p *cargo.Package) ([]release, error) {
	key := p.Name + " " + p.Source
	if r.read[key] == nil {
		fetched, err := r.fetch(ctx, p)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(fetched, func(a, b release) int { return cargo.Compare(a.Version, b.Version) })
		r.read[key] = fetched
	}
	releases, supported := slices.Clone(r.read[key]), r.supported
	// A promise that the locked version breaks already holds nothing back.
	if cargo.Compare(releaseOf(releases, p.Version).RustVersion, supported) > 0 {
		supported = ""
	}
	for i, candidate := range releases {
		switch needed := candidate.RustVersion; {
		case candidate.Yanked:
			releases[i].obstacle = "is yanked"
		case supported != "" && cargo.Compare(needed, supported) > 0:
			releases[i].obstacle = fmt.Sprintf("needs Rust %s, and the project's rust-version is %s", needed, supported)
		case cargo.Compare(needed, r.installed) > 0:
			releases[i].obstacle = fmt.Sprintf("needs Rust %s, and %s is installed", needed, r.installed)
		}
	}
	return releases, nil
}

func releaseOf(releases []release, version string) release {
	if i := slices.IndexFunc(releases, func(r release) bool { return r.Version == version }); i >= 0 {
		return releases[i]
	}
	return release{}
}

func (r *registries) fetch(ctx context.Context, p *cargo.Package) ([]release, error) {
	index, err := r.indexOf(p)
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(p.Name)
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" || name[0] == '-' {
		return nil, fixer.Refuse("%q is not the name of a crate", p.Name)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, index.JoinPath(folderOf(name), name).String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("asking %s for %s: %w", index.Host, name, secret.WithoutURL(err))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound, http.StatusGone, http.StatusUnavailableForLegalReasons, http.StatusForbidden:
		return nil, fixer.Refuse("the registry does not serve %s (status %d)", name, response.StatusCode)
	default:
		return nil, fmt.Errorf("asking %s for %s: status %d; check cargo's registry and token", index.Host, name, response.StatusCode)
	}
	var releases []release
	for lines := json.NewDecoder(transfer.Limit(response.Body, maxIndexFileBytes)); ; {
		var line release
		if err := lines.Decode(&line); err == io.EOF {
			return releases, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the index of %s from %s: %w", name, index.Host, err)
		}
		if cargo.IsVersion(line.Version) {
			releases = append(releases, line)
		}
	}
}

func folderOf(name string) string {
	switch len(name) {
	case 1, 2:
		return fmt.Sprint(len(name))
	case 3:
		return "3/" + name[:1]
	}
	return name[:2] + "/" + name[2:4]
}
