// Package github is a forge.Forge for github.com and GitHub Enterprise.
package github

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	sdk "github.com/google/go-github/v93/github"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
	"github.com/caulk-project/caulk/internal/secret"
)

const pageSize = 100

type client struct {
	rest rest.Client
	// Either token or app is set.
	token secret.Token
	app   *app
}

// New makes no request. Without a URL, it is for github.com.
func New(options forge.Options) (forge.Forge, error) {
	site, err := rest.Address(cmp.Or(options.URL, "https://github.com"))
	if err != nil {
		return nil, err
	}
	api := cmp.Or(options.API, usualAPI(site))
	if options.App.ID == 0 && !options.App.Key.IsSet() {
		c := &client{token: options.Token}
		if c.rest, err = rest.NewClient(api, options); err != nil {
			return nil, err
		}
		return c, nil
	}
	if options.Token.IsSet() {
		return nil, fault.Input("the forge has both a token and an app; keep one")
	}
	c := &client{rest: rest.Client{ReadOnly: options.ReadOnly, Transport: options.Transport}}
	if c.rest.API, err = rest.Address(api); err != nil {
		return nil, err
	}
	if c.app, err = newApp(options.App, c.rest); err != nil {
		return nil, err
	}
	return c, nil
}

func usualAPI(site *url.URL) string {
	if host := strings.TrimPrefix(strings.ToLower(site.Host), "www."); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://api." + host
	}
	return site.String() + "/api/v3"
}

// session is the API with the credential for one repository, or for one owner's list.
type session struct {
	*sdk.Client
	rest        rest.Client
	owner, name string
}

func (c *client) open(ctx context.Context, repository string) (session, error) {
	owner, name, err := rest.Split(repository)
	if err != nil {
		return session{}, err
	}
	return c.openFor(ctx, scope{owner, name, forAPI})
}

func (c *client) openFor(ctx context.Context, s scope) (session, error) {
	transport := c.rest
	if c.app != nil {
		token, err := c.app.token(ctx, s)
		if err != nil {
			return session{}, err
		}
		transport.Login, transport.OnDenied = rest.Bearer(token), func() { c.app.forget(s) }
	}
	api, err := newSDK(transport)
	return session{api, transport, s.owner, s.name}, err
}

func newSDK(transport rest.Client) (*sdk.Client, error) {
	return sdk.NewClient(sdk.WithHTTPClient(transport.HTTP()), sdk.WithURLs(new(transport.API.String()+"/"), nil), sdk.WithDisableRateLimitCheck())
}

func (c *client) GitLogin(ctx context.Context, repository string) (secret.Authorization, error) {
	owner, name, err := rest.Split(repository)
	token := c.token
	if err == nil && c.app != nil {
		token, err = c.app.token(ctx, scope{owner, name, forGit})
	}
	if err != nil {
		return secret.Authorization{}, err
	}
	return secret.NewLogin("x-access-token", token.Reveal()).Authorization(), nil
}

func list[Item, Result any](convert func(*Item) Result, fetch func(sdk.ListOptions) ([]*Item, *sdk.Response, error)) ([]Result, error) {
	return rest.Collect(convert, func(page int) ([]*Item, bool, error) {
		items, response, err := fetch(sdk.ListOptions{Page: page, PerPage: pageSize})
		return items, err == nil && response.NextPage != 0, err
	})
}
