package github

import (
	"context"
	"net/http"
	"net/url"

	sdk "github.com/google/go-github/v93/github"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

func (c *client) OpenPulls(ctx context.Context, repository string) ([]forge.Pull, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	return s.pulls(ctx, "open", "")
}

func (c *client) PullsFrom(ctx context.Context, repository, branch string) ([]forge.Pull, error) {
	if err := rest.CheckBranches(branch); err != nil {
		return nil, err
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	pulls, err := s.pulls(ctx, "all", s.owner+":"+branch)
	return rest.From(branch, pulls), err
}

func (s session) pulls(ctx context.Context, state, head string) ([]forge.Pull, error) {
	pulls, err := list(toPull, func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return s.PullRequests.List(ctx, s.owner, s.name, &sdk.PullRequestListOptions{State: state, Head: head, ListOptions: page})
	})
	return rest.NewestFirst(pulls), err
}

func (c *client) Pull(ctx context.Context, repository string, number int) (forge.Pull, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return forge.Pull{}, err
	}
	pull, _, err := s.PullRequests.Get(ctx, s.owner, s.name, number)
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
	return list((*sdk.IssueComment).GetBody, func(page sdk.ListOptions) ([]*sdk.IssueComment, *sdk.Response, error) {
		return s.Issues.ListComments(ctx, s.owner, s.name, number, &sdk.IssueListCommentsOptions{ListOptions: page})
	})
}

func toPull(p *sdk.PullRequest) forge.Pull {
	pull := forge.Pull{
		Content: forge.Content{Title: p.GetTitle(), Body: p.GetBody(), Draft: p.GetDraft()},
		Number:  p.GetNumber(), URL: p.GetHTMLURL(), State: forge.Open, Author: p.GetUser().GetLogin(),
		Branch: p.GetHead().GetRef(), Head: p.GetHead().GetSHA(), Base: p.GetBase().GetRef(),
		FromFork: p.GetHead().GetRepo().GetID() != p.GetBase().GetRepo().GetID(),
	}
	for _, label := range p.GetLabels() {
		pull.Labels = append(pull.Labels, label.GetName())
	}
	if merged := p.GetMergedAt(); !merged.IsZero() { // lists leave out the field "merged"
		pull.State, pull.Ended = forge.Merged, merged.Time
	} else if p.GetState() == "closed" {
		pull.State, pull.Ended = forge.Closed, p.GetClosedAt().Time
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
	pull, _, err := s.PullRequests.Create(ctx, s.owner, s.name, sdk.CreatePullRequest{Head: branch, Base: base, Title: &content.Title, Body: &content.Body, Draft: &content.Draft})
	if err != nil {
		err = rest.Recast(err, http.StatusUnprocessableEntity, "draft pull requests are not supported", forge.ErrUnsupported)
		return forge.Pull{}, rest.Recast(err, http.StatusUnprocessableEntity, "already exists", forge.ErrExists)
	}
	return toPull(pull), nil
}

func (c *client) Edit(ctx context.Context, repository string, number int, content forge.Content) error {
	return c.update(ctx, repository, number, &sdk.PullRequest{Title: &content.Title, Body: &content.Body})
}

func (c *client) Close(ctx context.Context, repository string, number int) error {
	return c.update(ctx, repository, number, &sdk.PullRequest{State: new("closed")})
}

func (c *client) update(ctx context.Context, repository string, number int, change *sdk.PullRequest) error {
	s, err := c.open(ctx, repository)
	if err == nil {
		_, _, err = s.PullRequests.Edit(ctx, s.owner, s.name, number, change)
	}
	return err
}

// Label leaves it to GitHub to create those that are missing.
func (c *client) Label(ctx context.Context, repository string, number int, labels []string) error {
	if len(labels) == 0 {
		return nil
	}
	s, err := c.open(ctx, repository)
	if err == nil {
		_, _, err = s.Issues.AddLabelsToIssue(ctx, s.owner, s.name, number, labels)
	}
	return err
}

func (c *client) Unlabel(ctx context.Context, repository string, number int, label string) error {
	s, err := c.open(ctx, repository)
	if err == nil {
		_, err = s.Issues.RemoveLabelForIssue(ctx, s.owner, s.name, number, url.PathEscape(label))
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
		_, _, err = s.PullRequests.RequestReviewers(ctx, s.owner, s.name, number, sdk.ReviewersRequest{Reviewers: users, TeamReviewers: teams})
	}
	return err
}

func (c *client) Comment(ctx context.Context, repository string, number int, text string) error {
	s, err := c.open(ctx, repository)
	if err == nil {
		_, _, err = s.Issues.CreateComment(ctx, s.owner, s.name, number, sdk.IssueCommentRequest{Body: text})
	}
	return err
}
