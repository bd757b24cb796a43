package gitea

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

// The kinds of a check's ID. A job's holds its run, itself, and its status, which alone changes when it runs again.
const (
	jobKind    = "job"
	statusKind = "status"
)

func (c *client) Checks(ctx context.Context, repository, commit string) ([]forge.Check, error) {
	if err := rest.CheckPath(commit, 1); err != nil {
		return nil, err
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	statuses, err := c.statuses(ctx, repository, commit)
	if err != nil {
		return nil, err
	}
	var jobs []job
	if slices.ContainsFunc(statuses, func(status *sdk.Status) bool { return strings.Contains(status.TargetURL, "/actions/runs/") }) {
		if jobs, err = s.jobs(commit); err != nil {
			return nil, err
		}
	}
	var checks []forge.Check
	for _, status := range statuses {
		check := c.fromStatus(status, commit)
		if i := slices.IndexFunc(jobs, func(j job) bool { return j.reports(status) }); i >= 0 {
			jobs[i].describe(&check, status)
		}
		checks = append(checks, check)
	}
	return rest.ByName(checks), nil
}

// statuses does without the SDK, which can only page by time. Statuses of the same second would then go missing.
func (c *client) statuses(ctx context.Context, repository, commit string) ([]*sdk.Status, error) {
	all, err := listByHeader(rest.Same, func(page int) (statuses []*sdk.Status, header http.Header, err error) {
		query := url.Values{"sort": {"highestindex"}, "page": {strconv.Itoa(page)}, "limit": {strconv.Itoa(pageSize)}}
		header, err = c.rest.Get(ctx, "/repos/"+repository+"/commits/"+commit+"/statuses", query, &statuses)
		return statuses, header, err
	})
	return rest.Latest(all, func(status *sdk.Status) (string, int64) { return status.Context, status.ID }), err
}

func (c *client) fromStatus(status *sdk.Status, commit string) forge.Check {
	check := forge.Check{
		ID:   rest.CheckID(statusKind, status.ID) + "/" + commit, // each commit counts its own
		Name: status.Context, State: forge.Failed, Summary: rest.Summary(status.Description), URL: status.TargetURL,
	}
	if strings.HasPrefix(check.URL, "/") {
		check.URL = c.site + check.URL
	}
	switch string(status.State) {
	case "success":
		check.State = forge.Passed
	case "pending":
		check.State = forge.Pending
	case "warning", "skipped":
		check.State = forge.Skipped
	}
	return check
}
