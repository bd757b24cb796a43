package gitlab

import (
	"context"
	"errors"
	"fmt"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

func (c *client) Repositories(ctx context.Context, owner string) ([]forge.Repository, error) {
	if err := rest.CheckPath(owner, maxDepth-1); err != nil {
		return nil, err
	}
	found, err := list(toRepository, func(page sdk.ListOptions) ([]*sdk.Project, *sdk.Response, error) {
		options := sdk.ListGroupProjectsOptions{ListOptions: page, IncludeSubGroups: new(true), WithShared: new(false), OrderBy: new("id"), Sort: new("asc")}
		return c.api.Groups.ListGroupProjects(owner, &options, sdk.WithContext(ctx))
	})
	if errors.Is(err, forge.ErrNotFound) && !strings.Contains(owner, "/") {
		found, err = list(toRepository, func(page sdk.ListOptions) ([]*sdk.Project, *sdk.Response, error) {
			return c.api.Projects.ListUserProjects(owner, &sdk.ListProjectsOptions{ListOptions: page, OrderBy: new("id"), Sort: new("asc")}, sdk.WithContext(ctx))
		})
	}
	return rest.OwnedBy(owner, found), err
}

func (c *client) Repository(ctx context.Context, repository string) (forge.Repository, error) {
	if err := checkProject(repository); err != nil {
		return forge.Repository{}, err
	}
	project, err := one(c.api.Projects.GetProject(repository, nil, sdk.WithContext(ctx)))
	if err != nil {
		return forge.Repository{}, err
	}
	return toRepository(project), nil
}

func toRepository(p *sdk.Project) forge.Repository {
	return forge.Repository{
		Name: p.PathWithNamespace, URL: p.WebURL, DefaultBranch: p.DefaultBranch,
		Archived: p.Archived, Fork: p.ForkedFromProject != nil, Empty: p.EmptyRepo,
	}
}

func (c *client) Head(ctx context.Context, repository, branch string) (string, error) {
	if err := errors.Join(checkProject(repository), rest.CheckBranches(branch)); err != nil {
		return "", err
	}
	found, err := one(c.api.Branches.GetBranch(repository, branch, sdk.WithContext(ctx)))
	if err != nil {
		return "", err
	}
	if found.Commit == nil {
		return "", fmt.Errorf("%w: the branch %q has no commit; push one", forge.ErrNotFound, branch)
	}
	return found.Commit.ID, nil
}
