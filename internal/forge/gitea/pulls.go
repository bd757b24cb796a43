package gitea

import (
	"cmp"
	"context"
	"net/http"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

// draftMarks are Gitea's defaults. Its API does not tell a server's own.
var draftMarks = rest.DraftMarks{"WIP:", "[WIP]"}

func (c *client) OpenPulls(ctx context.Context, repository string) ([]forge.Pull, error) {
	return c.pulls(ctx, repository, sdk.StateOpen)
}

// PullsFrom reads them all, since Gitea cannot filter by the source.
func (c *client) PullsFrom(ctx context.Context, repository, branch string) ([]forge.Pull, error) {
	if err := rest.CheckBranches(branch); err != nil {
		return nil, err
	}
	pulls, err := c.pulls(ctx, repository, sdk.StateAll)
	return rest.From(branch, pulls), err
}

func (c *client) pulls(ctx context.Context, repository string, state sdk.StateType) ([]forge.Pull, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	pulls, err := list(toPull, func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return s.ListRepoPullRequests(s.owner, s.name, sdk.ListPullRequestsOptions{ListOptions: page, State: state})
	})
	return rest.NewestFirst(pulls), err
}

func (c *client) Pull(ctx context.Context, repository string, number int) (forge.Pull, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return forge.Pull{}, err
	}
	pull, _, err := s.GetPullRequest(s.owner, s.name, int64(number))
	if err != nil {
		return forge.Pull{}, err
	}
	return toPull(pull), nil
}

func (c *client) Comments(ctx context.Context, repository string, number int) ([]string, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	texts, err := list(func(comment *sdk.Comment) string { return comment.Body }, func(page sdk.ListOptions) ([]*sdk.Comment, *sdk.Response, error) {
		return s.ListIssueComments(s.owner, s.name, int64(number), sdk.ListIssueCommentOptions{ListOptions: page})
	})
	return texts, recastMissing(err)
}

// recastMissing covers comments, where Gitea answers 500 for a number that it lacks.
func recastMissing(err error) error {
	return rest.Recast(err, http.StatusInternalServerError, "issue does not exist", forge.ErrNotFound)
}

func toPull(p *sdk.PullRequest) forge.Pull {
	head, base := cmp.Or(p.Head, &sdk.PRBranchInfo{}), cmp.Or(p.Base, &sdk.PRBranchInfo{})
	pull := forge.Pull{
		Number: int(p.Index), URL: p.HTMLURL, State: forge.Open, Author: cmp.Or(p.Poster, &sdk.User{}).UserName,
		// Once the branch is deleted, only the label still names it.
		Branch: cmp.Or(head.Name, head.Ref), Head: head.Sha, Base: base.Ref, FromFork: head.RepoID != base.RepoID,
	}
	title, marked := draftMarks.Cut(p.Title)
	pull.Content = forge.Content{Title: title, Body: p.Body, Draft: marked || p.Draft}
	for _, label := range p.Labels {
		if label != nil {
			pull.Labels = append(pull.Labels, label.Name)
		}
	}
	if p.HasMerged {
		pull.State, pull.Ended = forge.Merged, *cmp.Or(p.Merged, p.Updated, &time.Time{})
	} else if p.State == sdk.StateClosed {
		pull.State, pull.Ended = forge.Closed, *cmp.Or(p.Closed, p.Updated, &time.Time{})
	}
	return pull
}

func (c *client) Open(ctx context.Context, repository, branch, base string, content forge.Content) (forge.Pull, error) {
	if err := rest.CheckBranches(branch, base); err != nil {
		return forge.Pull{}, err
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return forge.Pull{}, err
	}
	pull, _, err := s.CreatePullRequest(s.owner, s.name, sdk.CreatePullRequestOption{Head: branch, Base: base, Title: draftMarks.Title(content), Body: content.Body})
	if err != nil {
		return forge.Pull{}, rest.Recast(err, http.StatusConflict, "", forge.ErrExists)
	}
	return toPull(pull), nil
}

func (c *client) Edit(ctx context.Context, repository string, number int, content forge.Content) error {
	return c.update(ctx, repository, number, sdk.EditPullRequestOption{Title: draftMarks.Title(content), Body: &content.Body})
}

func (c *client) Close(ctx context.Context, repository string, number int) error {
	return c.update(ctx, repository, number, sdk.EditPullRequestOption{State: new(sdk.StateClosed)})
}

func (c *client) update(ctx context.Context, repository string, number int, change sdk.EditPullRequestOption) error {
	s, err := c.open(ctx, repository)
	if err == nil {
		_, _, err = s.EditPullRequest(s.owner, s.name, int64(number), change)
	}
	return err
}

func (c *client) AskReview(ctx context.Context, repository string, number int, reviewers []string) error {
	if len(reviewers) == 0 {
		return nil
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return err
	}
	users, teams, err := rest.SplitReviewers(s.owner, reviewers)
	if err == nil {
		_, err = s.CreateReviewRequests(s.owner, s.name, int64(number), sdk.PullReviewRequestOptions{Reviewers: users, TeamReviewers: teams})
	}
	return rest.Recast(err, http.StatusNotFound, "' not exist", forge.ErrInvalid) // of a user or a team
}

func (c *client) Comment(ctx context.Context, repository string, number int, text string) error {
	s, err := c.open(ctx, repository)
	if err == nil {
		_, _, err = s.CreateIssueComment(s.owner, s.name, int64(number), sdk.CreateIssueCommentOption{Body: text})
	}
	return recastMissing(err)
}
