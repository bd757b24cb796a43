package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

// The kinds of a check's ID. Only a job has a log. A job or a bridge can be run again.
const (
	jobKind      = "job"
	bridgeKind   = "bridge"
	statusKind   = "status"
	pipelineKind = "pipeline"
)

// machineFailures are the reasons for a failure that blame GitLab or its runners.
var machineFailures = []string{
	"api_failure", "ci_quota_exceeded", "data_integrity_failure", "job_execution_timeout", "no_matching_runner", "runner_system_failure",
	"runner_unsupported", "scheduler_failure", "stale_schedule", "stuck_or_timeout_failure", "unmet_prerequisites",
}

func (c *client) Checks(ctx context.Context, repository, commit string) ([]forge.Check, error) {
	if err := errors.Join(checkProject(repository), rest.CheckPath(commit, 1)); err != nil {
		return nil, err
	}
	checks, err := c.pipelineChecks(ctx, repository, commit)
	if err != nil {
		return nil, err
	}
	statuses, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.CommitStatus, *sdk.Response, error) {
		return c.api.Commits.GetCommitStatuses(repository, commit, &sdk.GetCommitStatusesOptions{ListOptions: page, Stage: new("external")}, sdk.WithContext(ctx))
	})
	if err != nil {
		return nil, err
	}
	for _, status := range rest.Latest(statuses, func(s *sdk.CommitStatus) (string, int64) { return s.Name, s.ID }) {
		// A project may call a stage of its own "external".
		if !slices.ContainsFunc(checks, func(job forge.Check) bool { return job.ID == rest.CheckID(jobKind, status.ID) }) {
			checks = append(checks, forge.Check{
				ID: rest.CheckID(statusKind, status.ID), Name: status.Name, State: stateOf(status.Status, "", status.AllowFailure),
				Summary: rest.Summary(status.Description), URL: status.TargetURL,
			})
		}
	}
	return rest.ByName(checks), nil
}

func stateOf(status, reason string, mayFail bool) forge.CheckState {
	switch {
	case status == "success":
		return forge.Passed
	case status == "skipped" || status == "manual":
		return forge.Skipped
	case status != "failed" && status != "canceled":
		return forge.Pending
	case mayFail:
		return forge.Skipped
	case status == "canceled" || slices.Contains(machineFailures, reason):
		return forge.Broken
	}
	return forge.Failed
}

func (c *client) Log(ctx context.Context, repository string, check forge.Check) (string, error) {
	job, ok := rest.CheckNumber(check, jobKind, 0)
	if !ok {
		return "", rest.NoLog(check)
	}
	if err := checkProject(repository); err != nil {
		return "", err
	}
	return c.rest.Log(ctx, fmt.Sprintf("/projects/%s/jobs/%d/trace", sdk.PathEscape(repository), job), check)
}

func (c *client) Rerun(ctx context.Context, repository string, check forge.Check) error {
	job, ok := rest.CheckNumber(check, jobKind, 0)
	if !ok {
		job, ok = rest.CheckNumber(check, bridgeKind, 0)
	}
	if !ok {
		return rest.NoRerun(check)
	}
	if err := checkProject(repository); err != nil {
		return err
	}
	_, _, err := c.api.Jobs.RetryJob(repository, job, sdk.WithContext(ctx))
	err = rest.Recast(err, http.StatusForbidden, "not retryable", forge.ErrInvalid)
	return rest.Recast(err, http.StatusNotFound, "", forge.ErrUnsupported) // an older GitLab knows no bridge as a job
}
