package npm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"deps.dev/util/semver"
	"github.com/tidwall/gjson"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/transfer"
)

const maxPackumentBytes = 128 << 20

// registry is the operator's registries, as the host reads them.
type registry struct {
	client    *http.Client
	addresses map[string]*url.URL
	known     map[string][]release
}

type release struct {
	language.Release
	// needs holds what it asks for, by alias.
	needs      map[string]string
	deprecated string
	bundles    bool
}

func openRegistry(ctx context.Context, presets *preset.Source) (*registry, error) {
	access, client, err := presets.Client(ctx, "npm")
	return &registry{client, access.Registries, map[string][]release{}}, err
}

func scopeOf(name string) string {
	if scope, _, scoped := strings.Cut(name, "/"); scoped {
		return scope
	}
	return ""
}

// scoped returns the registry that a package's scope has of its own, or nil.
func (r *registry) scoped(name string) *url.URL { return r.addresses["npm "+scopeOf(name)] }

// releases returns a package's versions, the lowest first.
func (r *registry) releases(ctx context.Context, name string) ([]release, error) {
	if known, ok := r.known[name]; ok {
		return known, nil
	}
	body, err := r.packument(ctx, name, "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8")
	if err != nil {
		return nil, err
	}
	r.known[name] = parseReleases(string(body))
	return r.known[name], nil
}

// Published implements language.Dater. Only the full list of versions has dates.
func (m Manager) Published(ctx context.Context, name, version string) (time.Time, error) {
	r, err := openRegistry(ctx, m.Presets)
	if err != nil {
		return time.Time{}, err
	}
	body, err := r.packument(ctx, name, "application/json")
	return gjson.GetBytes(body, "time."+gjson.Escape(version)).Time(), err
}

func (r *registry) packument(ctx context.Context, name, accept string) ([]byte, error) {
	if name == "" || name[0] == '.' || strings.Contains(name, "/") && (name[0] != '@' || strings.Count(name, "/") > 1 || strings.Contains(name, "/.")) {
		return nil, fixer.Refuse("%q is no package's name", name)
	}
	base := cmp.Or(r.scoped(name), r.addresses["npm"])
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(base.String(), "/")+"/"+url.PathEscape(name), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	response, err := r.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("asking %s for %s: %w", base.Host, name, secret.WithoutURL(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(transfer.Limit(response.Body, maxPackumentBytes))
	switch status := response.StatusCode; {
	case status == http.StatusNotFound || status == http.StatusGone || status == http.StatusForbidden:
		return nil, fixer.Refuse("%s does not serve %s; if it is private, put its registry and login in your own .npmrc", base.Host, name)
	case err != nil:
		return nil, fmt.Errorf("asking %s for %s: %w", base.Host, name, err)
	case status != http.StatusOK:
		return nil, fmt.Errorf("asking %s for %s: status %d", base.Host, name, status)
	case !gjson.ValidBytes(body):
		return nil, fmt.Errorf("%s sent no list of versions for %s; check npm's `registry` setting", base.Host, name)
	}
	return body, nil
}

func parseReleases(packument string) []release {
	var releases []release
	for key, value := range npm.Fields(gjson.Get(packument, "versions")) {
		if !npm.IsVersion(key.Str) {
			continue
		}
		version := key.Str
		core, _, _ := strings.Cut(version, "+")
		fields := value.Map()
		r := release{Release: language.Release{Version: version, Prerelease: strings.Contains(core, "-")}, needs: map[string]string{}, deprecated: fields["deprecated"].Str}
		for _, spelling := range []string{"bundleDependencies", "bundledDependencies"} {
			r.bundles = r.bundles || fields[spelling].Bool() || fields[spelling].Get("0").Exists()
		}
		for _, section := range []string{npm.Peer, npm.Regular, npm.Optional} {
			for alias, spec := range npm.Fields(fields[section]) {
				r.needs[alias.Str] = spec.Str
			}
		}
		releases = append(releases, r)
	}
	slices.SortFunc(releases, func(a, b release) int { return compare(a.Version, b.Version) })
	for i, r := range releases {
		// A notice that the last version has too is about the package, and no version escapes it.
		if r.deprecated != releases[len(releases)-1].deprecated || i == len(releases)-1 && i > 0 && releases[i-1].deprecated == "" {
			if saysBroken(r.deprecated) {
				releases[i].Obstacle = fmt.Sprintf("is deprecated: %q", text.Shorten(r.deprecated, 120))
			}
		}
	}
	return releases
}

// saysBroken tells a bad release from one that is merely old.
func saysBroken(notice string) bool {
	notice = strings.ToLower(notice)
	return slices.ContainsFunc([]string{
		"broken", "breaks", "do not use", "don't use", "accident", "mistake", "in error", "bad release", "bad publish",
		"botched", "regression", "critical bug", "malicious", "malware", "compromised",
	}, func(words string) bool { return strings.Contains(notice, words) })
}

func compare(a, b string) int { return semver.NPM.Compare(a, b) }

// sameLine reports whether semantic versioning promises that the higher can stand in for the lower.
func sameLine(a, b string) bool { return finding.Series(a) == finding.Series(b) }
