package github

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/google/go-github/v93/github"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

// The kinds of a check's ID. Only a job has a log, or can be run again.
const (
	jobKind      = "job"
	checkKind    = "check"
	statusKind   = "status"
	workflowKind = "workflow"
)

func (c *client) Checks(ctx context.Context, repository, commit string) ([]forge.Check, error) {
	if err := rest.CheckPath(commit, 1); err != nil {
		return nil, err
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	runs, err := s.checkRuns(ctx, commit)
	if err != nil {
		return nil, err
	}
	statuses, err := list(fromStatus, func(page sdk.ListOptions) ([]*sdk.RepoStatus, *sdk.Response, error) {
		answer, response, err := s.Repositories.GetCombinedStatus(ctx, s.owner, s.name, commit, &page)
		return answer.GetStatuses(), response, err
	})
	if err != nil {
		return nil, err
	}
	return rest.ByName(slices.Concat(runs, statuses)), nil
}

func (s session) checkRuns(ctx context.Context, commit string) ([]forge.Check, error) {
	// Workflows are read first: one that had ended by then has all its jobs in the next list.
	workflows, err := s.workflowRuns(ctx, commit)
	if err != nil {
		return nil, err
	}
	runs, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.CheckRun, *sdk.Response, error) {
		answer, response, err := s.Checks.ListCheckRunsForRef(ctx, s.owner, s.name, commit, &sdk.ListCheckRunsOptions{Filter: new("latest"), ListOptions: page})
		return answer.GetCheckRuns(), response, err
	})
	if err != nil {
		return nil, err
	}
	suites := map[int64][]forge.Check{}
	for _, run := range runs {
		check, err := s.fromCheckRun(ctx, run)
		if err != nil {
			return nil, err
		}
		suite := run.GetCheckSuite().GetID()
		suites[suite] = append(suites[suite], check)
	}
	return withWorkflows(suites, workflows), nil
}

func (s session) fromCheckRun(ctx context.Context, run *sdk.CheckRun) (forge.Check, error) {
	said := run.GetOutput().GetTitle() + "\n" + run.GetOutput().GetSummary()
	check := forge.Check{
		ID: rest.CheckID(checkKind, run.GetID()), Name: run.GetName(), State: runState(run.GetStatus(), run.GetConclusion()),
		Summary: rest.Summary(said), URL: cmp.Or(run.GetHTMLURL(), run.GetDetailsURL()),
	}
	if run.GetApp().GetSlug() != "github-actions" {
		return check, nil
	}
	check.ID = rest.CheckID(jobKind, run.GetID()) // a job and its check run share their ID
	if !isRed(check.State) {
		return check, nil
	}
	steps, err := s.failedSteps(ctx, run.GetID())
	check.Summary = rest.Summary(said, steps...)
	return check, err
}

func isRed(state forge.CheckState) bool { return state == forge.Failed || state == forge.Broken }

func runState(status, conclusion string) forge.CheckState {
	if status != "completed" {
		return forge.Pending
	}
	switch conclusion {
	case "success":
		return forge.Passed
	case "skipped", "neutral":
		return forge.Skipped
	case "action_required": // a person has yet to let it run
		return forge.Pending
	case "cancelled", "timed_out", "stale", "startup_failure":
		return forge.Broken
	}
	return forge.Failed
}

func fromStatus(status *sdk.RepoStatus) forge.Check {
	check := forge.Check{
		ID: rest.CheckID(statusKind, status.GetID()), Name: status.GetContext(), State: forge.Failed,
		Summary: rest.Summary(status.GetDescription()), URL: status.GetTargetURL(),
	}
	switch status.GetState() {
	case "success":
		check.State = forge.Passed
	case "pending":
		check.State = forge.Pending
	}
	return check
}
