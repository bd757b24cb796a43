// Package gitlab is a forge.Forge for gitlab.com and GitLab on one's own server.
package gitlab

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
	"github.com/caulk-project/caulk/internal/secret"
)

const (
	pageSize = 100
	// maxDepth is a group, its twenty levels of subgroups, and a project.
	maxDepth = 22
	apiPath  = "/api/v4"
)

type client struct {
	api   *sdk.Client
	rest  rest.Client
	token secret.Token
}

// New makes no request. Without a URL, it is for gitlab.com.
func New(options forge.Options) (forge.Forge, error) {
	address := strings.TrimRight(cmp.Or(options.API, options.URL, "https://gitlab.com"), "/")
	transport, err := rest.NewClient(strings.TrimSuffix(address, apiPath)+apiPath, options)
	if err != nil {
		return nil, err
	}
	api, err := sdk.NewAuthSourceClient(sdk.Unauthenticated{},
		sdk.WithURLWarningLogger(slog.New(slog.DiscardHandler)), sdk.WithBaseURL(transport.API.String()),
		sdk.WithHTTPClient(transport.HTTP()), sdk.WithoutRetries(), sdk.WithCustomLimiter(noLimiter{}))
	if err != nil {
		return nil, err
	}
	return &client{api, transport, options.Token}, nil
}

// noLimiter takes the place of the SDK's, which would wait.
type noLimiter struct{}

func (noLimiter) Wait(context.Context) error { return nil }

func (c *client) GitLogin(_ context.Context, repository string) (secret.Authorization, error) {
	if err := checkProject(repository); err != nil {
		return secret.Authorization{}, err
	}
	return secret.NewLogin("oauth2", c.token.Reveal()).Authorization(), nil
}

// checkProject wants a namespace, since GitLab would take a bare number for a project's ID.
func checkProject(repository string) error {
	if !strings.Contains(repository, "/") {
		_, _, err := rest.Split(repository)
		return err
	}
	return rest.CheckPath(repository, maxDepth)
}

func list[Item, Result any](convert func(*Item) Result, fetch func(sdk.ListOptions) ([]*Item, *sdk.Response, error)) ([]Result, error) {
	return rest.Collect(convert, func(page int) ([]*Item, bool, error) {
		items, response, err := fetch(sdk.ListOptions{Page: int64(page), PerPage: pageSize})
		return items, err == nil && (response.NextPage != 0 || response.NextLink != ""), err
	})
}

// one refuses the answer null, which the SDK passes on.
func one[Item any](item *Item, _ *sdk.Response, err error) (*Item, error) {
	if err == nil && item == nil {
		err = errors.New("the forge's answer is empty; check that the address is GitLab's")
	}
	return item, err
}
