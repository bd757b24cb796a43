package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

var draftMarks = rest.DraftMarks{"Draft:", "[Draft]", "(Draft)"}

func (c *client) OpenPulls(ctx context.Context, repository string) ([]forge.Pull, error) {
	return c.pulls(ctx, repository, sdk.ListProjectMergeRequestsOptions{State: new("opened")})
}

func (c *client) PullsFrom(ctx context.Context, repository, branch string) ([]forge.Pull, error) {
	if err := rest.CheckBranches(branch); err != nil {
		return nil, err
	}
	pulls, err := c.pulls(ctx, repository, sdk.ListProjectMergeRequestsOptions{State: new("all"), SourceBranch: &branch})
	return rest.From(branch, pulls), err
}

func (c *client) pulls(ctx context.Context, repository string, filter sdk.ListProjectMergeRequestsOptions) ([]forge.Pull, error) {
	if err := checkProject(repository); err != nil {
		return nil, err
	}
	pulls, err := list(toPull, func(page sdk.ListOptions) ([]*sdk.BasicMergeRequest, *sdk.Response, error) {
		filter.ListOptions = page
		return c.api.MergeRequests.ListProjectMergeRequests(repository, &filter, sdk.WithContext(ctx))
	})
	return rest.NewestFirst(pulls), err
}

func (c *client) Pull(ctx context.Context, repository string, number int) (forge.Pull, error) {
	request, err := c.mergeRequest(ctx, repository, int64(number))
	if err != nil {
		return forge.Pull{}, err
	}
	return toPull(&request.BasicMergeRequest), nil
}

func (c *client) mergeRequest(ctx context.Context, repository string, number int64) (*sdk.MergeRequest, error) {
	if err := checkProject(repository); err != nil {
		return nil, err
	}
	return one(c.api.MergeRequests.GetMergeRequest(repository, number, nil, sdk.WithContext(ctx)))
}

func (c *client) Comments(ctx context.Context, repository string, number int) ([]string, error) {
	if err := checkProject(repository); err != nil {
		return nil, err
	}
	notes, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.Note, *sdk.Response, error) {
		options := sdk.ListMergeRequestNotesOptions{ListOptions: page, OrderBy: new("created_at"), Sort: new("asc")}
		return c.api.Notes.ListMergeRequestNotes(repository, int64(number), &options, sdk.WithContext(ctx))
	})
	var texts []string
	for _, note := range notes {
		if !note.System {
			texts = append(texts, restore(note.Body))
		}
	}
	return texts, err
}

func toPull(m *sdk.BasicMergeRequest) forge.Pull {
	pull := forge.Pull{
		Content: forge.Content{Title: m.Title, Body: restore(m.Description), Draft: m.Draft},
		Number:  int(m.IID), URL: m.WebURL, State: forge.Open, Labels: append([]string(nil), m.Labels...),
		Branch: m.SourceBranch, Head: m.SHA, Base: m.TargetBranch, FromFork: m.SourceProjectID != m.TargetProjectID,
	}
	pull.Title, _ = draftMarks.Cut(m.Title)
	if m.Author != nil {
		pull.Author = m.Author.Username
	}
	switch m.State { // imported ones can lack the time of their end
	case "merged":
		pull.State, pull.Ended = forge.Merged, *cmp.Or(m.MergedAt, m.UpdatedAt, &time.Time{})
	case "closed":
		pull.State, pull.Ended = forge.Closed, *cmp.Or(m.ClosedAt, m.UpdatedAt, &time.Time{})
	}
	return pull
}

func (c *client) Open(ctx context.Context, repository, branch, base string, content forge.Content) (forge.Pull, error) {
	if err := errors.Join(checkProject(repository), rest.CheckBranches(branch, base)); err != nil {
		return forge.Pull{}, err
	}
	options := sdk.CreateMergeRequestOptions{SourceBranch: &branch, TargetBranch: &base, Title: new(draftMarks.Title(content)), Description: new(defuse(content.Body))}
	request, err := one(c.api.MergeRequests.CreateMergeRequest(repository, &options, sdk.WithContext(ctx)))
	if err != nil {
		return forge.Pull{}, rest.Recast(err, http.StatusConflict, "already exists", forge.ErrExists)
	}
	return toPull(&request.BasicMergeRequest), nil
}

func (c *client) Edit(ctx context.Context, repository string, number int, content forge.Content) error {
	_, err := c.update(ctx, repository, number, sdk.UpdateMergeRequestOptions{Title: new(draftMarks.Title(content)), Description: new(defuse(content.Body))})
	return err
}

func (c *client) Close(ctx context.Context, repository string, number int) error {
	_, err := c.update(ctx, repository, number, sdk.UpdateMergeRequestOptions{StateEvent: new("close")})
	return err
}

// Label leaves it to GitLab to create those that are missing.
func (c *client) Label(ctx context.Context, repository string, number int, labels []string) error {
	if len(labels) == 0 {
		return nil
	}
	if i := slices.IndexFunc(labels, func(label string) bool { return strings.Contains(label, ",") }); i >= 0 {
		return fmt.Errorf("%w: GitLab would split the label %q; remove its comma", forge.ErrInvalid, labels[i])
	}
	_, err := c.update(ctx, repository, number, sdk.UpdateMergeRequestOptions{AddLabels: new(sdk.LabelOptions(labels))})
	return err
}

func (c *client) Unlabel(ctx context.Context, repository string, number int, label string) error {
	_, err := c.update(ctx, repository, number, sdk.UpdateMergeRequestOptions{RemoveLabels: &sdk.LabelOptions{label}})
	return err
}

func (c *client) update(ctx context.Context, repository string, number int, change sdk.UpdateMergeRequestOptions) (*sdk.MergeRequest, error) {
	if err := checkProject(repository); err != nil {
		return nil, err
	}
	request, err := one(c.api.MergeRequests.UpdateMergeRequest(repository, int64(number), &change, sdk.WithContext(ctx)))
	return request, rest.Recast(err, http.StatusConflict, "lock", nil)
}

func (c *client) Comment(ctx context.Context, repository string, number int, text string) error {
	err := checkProject(repository)
	if err == nil {
		_, _, err = c.api.Notes.CreateMergeRequestNote(repository, int64(number), &sdk.CreateMergeRequestNoteOptions{Body: new(defuse(text))}, sdk.WithContext(ctx))
	}
	return err
}
