// Package gitea is a forge.Forge for Gitea and Forgejo.
package gitea

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
	"github.com/caulk-project/caulk/internal/secret"
)

const (
	pageSize = 50
	apiPath  = "/api/v1"
)

type client struct {
	rest  rest.Client
	token secret.Token
	site  string
}

// New makes no request.
func New(options forge.Options) (forge.Forge, error) {
	site, err := rest.Address(options.URL)
	if err != nil {
		return nil, err
	}
	address := strings.TrimRight(cmp.Or(options.API, options.URL), "/")
	transport, err := rest.NewClient(strings.TrimSuffix(address, apiPath)+apiPath, options)
	if err != nil {
		return nil, err
	}
	return &client{transport, options.Token, site.Scheme + "://" + site.Host}, nil
}

// connect makes an SDK client for one call, since that holds the context. It does
// not ask for the version, which Forgejo counts in its own way.
func (c *client) connect(ctx context.Context) (*sdk.Client, error) {
	return sdk.NewClient(strings.TrimSuffix(c.rest.API.String(), apiPath), sdk.SetHTTPClient(&http.Client{Transport: asciiJSON{c.rest}}), sdk.SetContext(ctx), sdk.SetGiteaVersion(""))
}

// session is the API for one call about one repository.
type session struct {
	*sdk.Client
	owner, name string
}

func (c *client) open(ctx context.Context, repository string) (session, error) {
	owner, name, err := rest.Split(repository)
	if err != nil {
		return session{}, err
	}
	api, err := c.connect(ctx)
	return session{api, owner, name}, err
}

func (c *client) GitLogin(_ context.Context, repository string) (secret.Authorization, error) {
	if _, _, err := rest.Split(repository); err != nil {
		return secret.Authorization{}, err
	}
	return secret.NewLogin("caulk", c.token.Reveal()).Authorization(), nil // with a token, any user name does
}

func list[Item, Result any](convert func(*Item) Result, fetch func(sdk.ListOptions) ([]*Item, *sdk.Response, error)) ([]Result, error) {
	return listByHeader(convert, func(page int) ([]*Item, http.Header, error) {
		items, response, err := fetch(sdk.ListOptions{Page: page, PageSize: pageSize})
		if err != nil {
			return nil, nil, err
		}
		return items, response.Header, nil
	})
}

// listByHeader goes by the total. A server may give less than was asked for, and
// its links are then wrong, or missing. Some lists come whole, whatever the page.
func listByHeader[Item, Result any](convert func(*Item) Result, fetch func(page int) ([]*Item, http.Header, error)) ([]Result, error) {
	seen := 0
	return rest.Collect(convert, func(page int) ([]*Item, bool, error) {
		items, header, err := fetch(page)
		seen += len(items)
		total, _ := strconv.Atoi(header.Get("X-Total-Count"))
		return items, len(items) > 0 && seen < total || strings.Contains(header.Get("Link"), `rel="next"`), err
	})
}
