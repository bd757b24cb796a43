package github

import (
	"context"
	"errors"
	"net/http"
	"slices"

	sdk "github.com/google/go-github/v93/github"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

func (c *client) Repositories(ctx context.Context, owner string) ([]forge.Repository, error) {
	if err := rest.CheckPath(owner, 1); err != nil {
		return nil, err
	}
	s, err := c.openFor(ctx, scope{owner: owner, purpose: forListing})
	if err != nil {
		return nil, err
	}
	var found []forge.Repository
	if c.app != nil {
		found, err = s.installed(ctx)
	} else if found, err = s.ofOrganisation(ctx); errors.Is(err, forge.ErrNotFound) {
		found, err = s.ofUser(ctx)
	}
	if err != nil {
		return nil, err
	}
	found = rest.OwnedBy(owner, found)
	for i := range found {
		if err := c.confirmEmpty(ctx, &found[i]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (s session) installed(ctx context.Context) ([]forge.Repository, error) {
	return list(toRepository, func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		answer, response, err := s.Apps.ListRepos(ctx, &page)
		return answer.GetRepositories(), response, err
	})
}

func (s session) ofOrganisation(ctx context.Context) ([]forge.Repository, error) {
	return list(toRepository, func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return s.Repositories.ListByOrg(ctx, s.owner, &sdk.RepositoryListByOrgOptions{Sort: "full_name", ListOptions: page})
	})
}

// ofUser needs two lists: a user's own holds only what is public.
func (s session) ofUser(ctx context.Context) ([]forge.Repository, error) {
	public, err := list(toRepository, func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return s.Repositories.ListByUser(ctx, s.owner, &sdk.RepositoryListByUserOptions{ListOptions: page})
	})
	if err != nil {
		return nil, err
	}
	private, err := list(toRepository, func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return s.Repositories.ListByAuthenticatedUser(ctx, &sdk.RepositoryListByAuthenticatedUserOptions{Visibility: "private", Affiliation: "owner,collaborator", ListOptions: page})
	})
	if errors.Is(err, forge.ErrDenied) { // a workflow's token is no user's
		return public, nil
	}
	return slices.Concat(public, private), err
}

func (c *client) Repository(ctx context.Context, repository string) (forge.Repository, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return forge.Repository{}, err
	}
	answer, _, err := s.Repositories.Get(ctx, s.owner, s.name)
	if err != nil {
		return forge.Repository{}, err
	}
	found := toRepository(answer)
	err = c.confirmEmpty(ctx, &found)
	return found, err
}

// confirmEmpty looks for a branch, because the size of a small or new repository is 0 too.
func (c *client) confirmEmpty(ctx context.Context, repository *forge.Repository) error {
	if !repository.Empty {
		return nil
	}
	s, err := c.open(ctx, repository.Name)
	if err != nil {
		return err
	}
	branches, _, err := s.Repositories.ListBranches(ctx, s.owner, s.name, &sdk.BranchListOptions{ListOptions: sdk.ListOptions{PerPage: 1}})
	repository.Empty = err == nil && len(branches) == 0
	if isHidden(err) { // one repository must not cost an owner's whole list
		return nil
	}
	return err
}

func isHidden(err error) bool {
	return errors.Is(err, forge.ErrDenied) || errors.Is(err, forge.ErrNotFound)
}

func toRepository(r *sdk.Repository) forge.Repository {
	return forge.Repository{
		Name: r.GetFullName(), URL: r.GetHTMLURL(), DefaultBranch: r.GetDefaultBranch(),
		Archived: r.GetArchived(), Fork: r.GetFork(), Empty: r.GetSize() == 0,
	}
}

func (c *client) Head(ctx context.Context, repository, branch string) (string, error) {
	if err := rest.CheckBranches(branch); err != nil {
		return "", err
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return "", err
	}
	ref, _, err := s.Git.GetRef(ctx, s.owner, s.name, "heads/"+branch)
	return ref.GetObject().GetSHA(), rest.Recast(err, http.StatusConflict, "empty", forge.ErrNotFound)
}
