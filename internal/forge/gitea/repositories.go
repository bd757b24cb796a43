package gitea

import (
	"context"
	"errors"
	"fmt"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

func (c *client) Repositories(ctx context.Context, owner string) ([]forge.Repository, error) {
	if err := rest.CheckPath(owner, 1); err != nil {
		return nil, err
	}
	api, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	found, err := list(toRepository, func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return api.ListOrgRepos(owner, sdk.ListOrgReposOptions{ListOptions: page})
	})
	if errors.Is(err, forge.ErrNotFound) {
		found, err = list(toRepository, func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
			return api.ListUserRepos(owner, sdk.ListReposOptions{ListOptions: page})
		})
	}
	return rest.OwnedBy(owner, found), err
}

func (c *client) Repository(ctx context.Context, repository string) (forge.Repository, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return forge.Repository{}, err
	}
	found, _, err := s.GetRepo(s.owner, s.name)
	if err != nil {
		return forge.Repository{}, err
	}
	return toRepository(found), nil
}

func toRepository(r *sdk.Repository) forge.Repository {
	return forge.Repository{Name: r.FullName, URL: r.HTMLURL, DefaultBranch: r.DefaultBranch, Archived: r.Archived, Fork: r.Fork, Empty: r.Empty}
}

func (c *client) Head(ctx context.Context, repository, branch string) (string, error) {
	if err := rest.CheckBranches(branch); err != nil {
		return "", err
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return "", err
	}
	found, _, err := s.GetRepoBranch(s.owner, s.name, branch)
	if err != nil {
		return "", err
	}
	if found.Commit == nil {
		return "", fmt.Errorf("%w: the branch %q has no commit; push one", forge.ErrNotFound, branch)
	}
	return found.Commit.ID, nil
}
