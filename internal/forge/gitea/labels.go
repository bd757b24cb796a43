package gitea

import (
	"context"
	"errors"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

const labelColour = "#ededed"

// Label looks each one up first: Gitea skips a name that it lacks, and would create one twice.
func (c *client) Label(ctx context.Context, repository string, number int, labels []string) error {
	if len(labels) == 0 {
		return nil
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return err
	}
	known, err := s.labels()
	if err != nil {
		return err
	}
	var ids []int64
	for _, name := range labels {
		if _, ok := known[name]; !ok {
			label, _, err := s.CreateLabel(s.owner, s.name, sdk.CreateLabelOption{Name: name, Color: labelColour})
			if err != nil {
				return err
			}
			known[name] = label.ID
		}
		ids = append(ids, known[name])
	}
	_, _, err = s.AddIssueLabels(s.owner, s.name, int64(number), sdk.IssueLabelsOption{Labels: ids})
	return err
}

func (c *client) Unlabel(ctx context.Context, repository string, number int, label string) error {
	s, err := c.open(ctx, repository)
	if err != nil {
		return err
	}
	worn, _, err := s.GetIssueLabels(s.owner, s.name, int64(number), sdk.ListLabelsOptions{})
	if i := slices.IndexFunc(worn, func(l *sdk.Label) bool { return l.Name == label }); i >= 0 {
		_, err = s.DeleteIssueLabel(s.owner, s.name, int64(number), worn[i].ID)
	}
	return err
}

// labels returns the IDs of the repository's labels, and of its organisation's if it has one that can be seen.
func (s session) labels() (map[string]int64, error) {
	own, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
		return s.ListRepoLabels(s.owner, s.name, sdk.ListLabelsOptions{ListOptions: page})
	})
	if err != nil {
		return nil, err
	}
	shared, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
		return s.ListOrgLabels(s.owner, sdk.ListOrgLabelsOptions{ListOptions: page})
	})
	if err != nil && !isHidden(err) {
		return nil, err
	}
	ids := map[string]int64{}
	for _, label := range slices.Concat(shared, own) {
		ids[label.Name] = label.ID
	}
	return ids, nil
}

func isHidden(err error) bool {
	return errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrDenied)
}
