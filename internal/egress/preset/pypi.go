package preset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/net/html"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/secret"
)

// ExtraIndex starts the names of further Python indexes among the Registries.
const ExtraIndex = "pypi extra "

const maxIndexPageBytes = 8 << 20

// loadPyPI opens the indexes of pip and uv. Each tool uses the other's main index if it has none.
func loadPyPI(ctx context.Context, a *Access) error {
	pip := pipIndexes(ctx)
	uv, err := uvIndexes()
	if err != nil {
		return err
	}
	if pip.main = cmp.Or(pip.main, uv.main); pip.main.raw == "" {
		if pip.main.raw, err = builtInIndex(ctx); err != nil {
			return err
		}
	}
	uv.main = cmp.Or(uv.main, pip.main)
	opened := map[string]string{}
	var trusted []string
	for _, index := range slices.Concat([]pythonIndex{pip.main, uv.main}, pip.extra, uv.extra, uv.explicit) {
		if _, done := opened[index.raw]; done || !strings.HasPrefix(strings.ToLower(index.raw), "http") {
			continue
		}
		name := "pypi"
		if len(opened) > 0 {
			name = fmt.Sprint(ExtraIndex, len(opened))
		}
		u, err := a.addPythonIndex(ctx, name, index)
		if err != nil {
			return err
		}
		if opened[index.raw] = u.String(); u.Scheme == "http" {
			trusted = append(trusted, u.Host)
		}
	}
	if opened[pip.main.raw] == "" {
		return errors.New("the configured index is no http or https URL; set PIP_INDEX_URL to one")
	}
	addresses := func(indexes []pythonIndex) (urls []string) {
		for _, index := range indexes {
			if opened[index.raw] != "" {
				urls = append(urls, opened[index.raw])
			}
		}
		return urls
	}
	a.Env = append(slices.Clip(a.Env), "PIP_INDEX_URL="+opened[pip.main.raw],
		"PIP_EXTRA_INDEX_URL="+strings.Join(addresses(pip.extra), " "), "PIP_TRUSTED_HOST="+strings.Join(trusted, " "))
	// A file, since a variable would override the indexes that a project declares.
	settings, err := toml.Marshal(uvSettings{Main: cmp.Or(opened[uv.main.raw], opened[pip.main.raw]), Extra: addresses(uv.extra)})
	a.addHomeFile(".config/uv/uv.toml", settings)
	return err
}

func (a *Access) addPythonIndex(ctx context.Context, name string, index pythonIndex) (*url.URL, error) {
	u, login, err := secret.SplitURL(index.raw)
	if err != nil {
		return nil, fmt.Errorf("the configured index is %w", err)
	}
	if index.name != "" {
		login = uvLogin(index.name, login)
	}
	if !login.IsSet() {
		login = secret.NetrcLogin(u.Hostname())
	}
	if _, err := a.addRegistry("pypi", name, u.String(), login.Authorization()); err != nil {
		return nil, err
	}
	// Servers keep the files beside the list of projects, not below it.
	if login.IsSet() && strings.HasSuffix(path.Base(u.Path), "simple") {
		if _, err := a.addRegistry("pypi", "files of "+name, u.JoinPath("..").String(), login.Authorization()); err != nil {
			return nil, err
		}
	}
	links, err := a.linksOf(ctx, u.JoinPath("pip", "/"))
	if err != nil {
		return nil, fmt.Errorf("asking %s where it keeps its files: %w", u.Host, secret.WithoutURL(err))
	}
	for _, link := range links {
		if err := a.allow(link, "pypi", false); err != nil {
			return nil, err
		}
	}
	return u, nil
}

// linksOf returns where a project's page is served from and links to, one URL for each host. An
// index keeps all projects' files on the same hosts. A private one may lack the page, and serves its files itself.
func (a *Access) linksOf(ctx context.Context, page *url.URL) ([]*url.URL, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	gate := egress.NewGate(a.Policy.WithPublic(), egress.HostNetwork(), func(egress.Decision) {})
	defer gate.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/html")
	client := http.Client{Transport: gate, CheckRedirect: func(next *http.Request, previous []*http.Request) error {
		page = next.URL
		return secret.DropLoginOnRedirect(next, previous)
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode >= http.StatusInternalServerError:
		return nil, fmt.Errorf("status %d", response.StatusCode)
	case response.StatusCode != http.StatusOK:
		return nil, nil
	}
	links := []*url.URL{page}
	tokens := html.NewTokenizer(io.LimitReader(response.Body, maxIndexPageBytes))
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		for _, attribute := range token.Attr {
			if token.Data != "a" || attribute.Key != "href" {
				continue
			}
			if link, err := page.Parse(attribute.Val); err == nil && link.Host != "" && link.Host != links[len(links)-1].Host {
				links = append(links, link)
			}
		}
	}
	return links, nil
}
