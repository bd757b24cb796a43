package download

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/gotool"
)

const maxPages = 30

// release is the part of GitHub's and Gitea's answer that they share.
type release struct {
	Tag        string       `json:"tag_name"`
	Draft      bool         `json:"draft"`
	Prerelease bool         `json:"prerelease"`
	Assets     []attachment `json:"assets"`
}

type attachment struct {
	Name string `json:"name"`
}

// laterVersions returns the stable versions after a tool's, in order, from the first source that knows of any version.
func (v *view) laterVersions(ctx context.Context, t *tool) ([]string, error) {
	var refusal error
	for _, list := range []func(context.Context, *tool) ([]string, error){v.fromForge, v.fromProxy, v.fromIndex} {
		versions, err := list(ctx, t)
		if err != nil && !fixer.IsRefusal(err) {
			return nil, err
		}
		if err != nil && refusal == nil {
			refusal = err
		}
		if len(versions) > 0 {
			slices.SortFunc(versions, compare)
			return slices.DeleteFunc(slices.Compact(versions), func(version string) bool { return compare(version, t.version) <= 0 }), nil
		}
	}
	if refusal != nil {
		return nil, fixer.Refuse("the releases of %s cannot be listed: %s", t.name, refusal)
	}
	return nil, fixer.Refuse("the releases of %s cannot be listed: no release API, module proxy or directory index has them", t.name)
}

// releaseAPIs returns the addresses under which a forge may describe the releases at a place.
func releaseAPIs(p place) []string {
	repository, isForge := strings.CutSuffix(p.parent, "/releases/download/")
	u, err := url.Parse(repository)
	if !isForge || err != nil || strings.Count(u.Path, "/") < 2 {
		return nil
	}
	root := path.Dir(path.Dir(u.EscapedPath()))
	releases := "/repos/" + strings.TrimPrefix(u.EscapedPath()[len(root):], "/") + "/releases"
	if strings.TrimPrefix(strings.ToLower(u.Host), "www.") == "github.com" {
		return []string{"https://api.github.com" + releases}
	}
	site := p.parent[:pathStart(p.parent)] + strings.TrimSuffix(root, "/")
	return []string{site + "/api/v1" + releases, site + "/api/v3" + releases} // Gitea and Forgejo; GitHub Enterprise
}

func (v *view) fromForge(ctx context.Context, t *tool) ([]string, error) {
	for _, api := range releaseAPIs(t.place) {
		var versions []string
		for number, more := 1, true; more; number++ {
			if number > maxPages {
				return versions, nil // the newest come first
			}
			body, header, err := v.Web.page(ctx, fmt.Sprintf("%s?per_page=100&limit=50&page=%d", api, number))
			if err != nil {
				return nil, err
			}
			var releases []release
			more = json.Unmarshal(body, &releases) == nil && len(releases) > 0 && strings.Contains(strings.Join(header.Values("Link"), ","), `rel="next"`)
			for _, r := range releases {
				if version, ok := t.versionOf(r.Tag); ok && !r.Draft && !r.Prerelease {
					versions = append(versions, version)
				}
			}
		}
		if len(versions) > 0 {
			return versions, nil
		}
	}
	return nil, nil
}

func (v *view) fromProxy(ctx context.Context, t *tool) ([]string, error) {
	if t.module == "" {
		return nil, nil
	}
	listed, err := v.Modules.Versions(ctx, t.module)
	if errors.Is(err, gotool.ErrNotServed) || ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, fixer.Refuse("%s", err)
	}
	var versions []string
	for _, version := range listed {
		if version = strings.TrimSuffix(version[1:], "+incompatible"); isStable(version) {
			versions = append(versions, version)
		}
	}
	if t.kind == KindURL && isStable(t.version) && !slices.Contains(versions, t.version) {
		return nil, nil // the module is numbered in another way
	}
	return versions, nil
}

func (v *view) fromIndex(ctx context.Context, t *tool) ([]string, error) {
	if t.kind != KindURL || releaseAPIs(t.place) != nil {
		return nil, nil
	}
	body, _, err := v.Web.page(ctx, t.parent)
	var versions []string
	for _, link := range regexp.MustCompile(`(?i)href=["']?([^"'\s>?#]+)`).FindAllSubmatch(body, -1) {
		name, _ := url.PathUnescape(path.Base(string(link[1])))
		if version, ok := t.versionOf(name); ok {
			versions = append(versions, version)
		}
	}
	return versions, err
}

// checksumFiles returns the addresses of what a release may publish about one of its files.
func (v *view) checksumFiles(ctx context.Context, p place, version, address string) []string {
	address, _, _ = strings.Cut(address, "?")
	dir, file := path.Split(address)
	for _, api := range releaseAPIs(p) {
		var r release
		if body, _, _ := v.Web.page(ctx, api+"/tags/"+url.PathEscape(p.prefix+version+p.suffix)); json.Unmarshal(body, &r) != nil {
			continue
		}
		var own, common []string
		for _, a := range r.Assets {
			isOfAFile := slices.ContainsFunc(r.Assets, func(other attachment) bool { return strings.HasPrefix(a.Name, other.Name+".") })
			if isChecksumFile(a.Name) && strings.HasPrefix(a.Name, file+".") {
				own = append(own, dir+url.PathEscape(a.Name))
			} else if isChecksumFile(a.Name) && !isOfAFile {
				common = append(common, dir+url.PathEscape(a.Name))
			}
		}
		return append(own, common[:min(len(common), 4)]...)
	}
	stem, _, _ := strings.Cut(file, version)
	return []string{address + ".sha256", address + ".sha256sum", dir + "SHA256SUMS", dir + "checksums.txt", dir + stem + version + "_SHA256SUMS"}
}
