package gitlab

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/caulk-project/caulk/internal/forge"
)

// AskReview sends the present reviewers too, because GitLab replaces the list.
func (c *client) AskReview(ctx context.Context, repository string, number int, reviewers []string) error {
	if len(reviewers) == 0 {
		return nil
	}
	wanted := make([]int64, len(reviewers))
	for i, name := range reviewers {
		var err error
		if wanted[i], err = c.userID(ctx, name); err != nil {
			return err
		}
	}
	request, err := c.mergeRequest(ctx, repository, int64(number))
	if err != nil {
		return err
	}
	all := reviewerIDs(request)
	for _, id := range wanted {
		if !slices.Contains(all, id) {
			all = append(all, id)
		}
	}
	if request, err = c.update(ctx, repository, number, sdk.UpdateMergeRequestOptions{ReviewerIDs: &all}); err != nil {
		return err
	}
	for i, id := range wanted {
		if !slices.Contains(reviewerIDs(request), id) {
			return fmt.Errorf("%w: it left out the reviewer %q; check their access to the project, and that its plan allows several", forge.ErrInvalid, reviewers[i])
		}
	}
	return nil
}

func (c *client) userID(ctx context.Context, name string) (int64, error) {
	if strings.Contains(name, "/") {
		return 0, fmt.Errorf("%w: a group such as %q cannot review on GitLab; name its members", forge.ErrUnsupported, name)
	}
	users, _, err := c.api.Users.ListUsers(&sdk.ListUsersOptions{Username: &name}, sdk.WithContext(ctx))
	if err != nil {
		return 0, err
	}
	for _, user := range users {
		if user != nil && strings.EqualFold(user.Username, name) {
			return user.ID, nil
		}
	}
	return 0, fmt.Errorf("%w: it has no user %q; check the reviewers' names", forge.ErrInvalid, name)
}

func reviewerIDs(request *sdk.MergeRequest) (ids []int64) {
	for _, user := range request.Reviewers {
		if user != nil {
			ids = append(ids, user.ID)
		}
	}
	return ids
}
