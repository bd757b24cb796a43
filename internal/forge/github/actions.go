package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/google/go-github/v93/github"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

// workflowRuns returns none where Actions is off, or hidden from the credential.
func (s session) workflowRuns(ctx context.Context, commit string) ([]*sdk.WorkflowRun, error) {
	runs, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.WorkflowRun, *sdk.Response, error) {
		answer, response, err := s.Actions.ListRepositoryWorkflowRuns(ctx, s.owner, s.name, &sdk.ListWorkflowRunsOptions{HeadSHA: commit, ExcludePullRequests: true, ListOptions: page})
		return answer.GetWorkflowRuns(), response, err
	})
	if isHidden(err) {
		return nil, nil
	}
	return runs, err
}

// withWorkflows returns the checks of all suites, but for those of a workflow that has since run anew.
func withWorkflows(suites map[int64][]forge.Check, runs []*sdk.WorkflowRun) []forge.Check {
	var checks []forge.Check
	for _, run := range rest.Latest(runs, func(run *sdk.WorkflowRun) ([3]string, int64) {
		return [3]string{run.GetPath(), run.GetEvent(), run.GetHeadBranch()}, run.GetID()
	}) {
		checks = append(checks, ofWorkflow(run, suites[run.GetCheckSuiteID()])...)
	}
	for _, run := range runs {
		delete(suites, run.GetCheckSuiteID())
	}
	for _, others := range suites {
		checks = append(checks, others...)
	}
	return checks
}

// ofWorkflow adds the run itself if its jobs would hide how it stands. A job that
// needs others is not listed until they end, and a run that cannot start has none.
func ofWorkflow(run *sdk.WorkflowRun, jobs []forge.Check) []forge.Check {
	state := runState(run.GetStatus(), run.GetConclusion())
	shown := slices.ContainsFunc(jobs, func(job forge.Check) bool { return job.State == forge.Pending || isRed(state) && isRed(job.State) })
	if !shown && (state == forge.Pending || isRed(state)) {
		jobs = append(jobs, forge.Check{
			ID: rest.CheckID(workflowKind, run.GetID(), int64(run.GetRunAttempt())), Name: run.GetName(), State: state,
			Summary: strings.ReplaceAll(run.GetConclusion(), "_", " "), URL: run.GetHTMLURL(),
		})
	}
	for i := range jobs {
		jobs[i].Workflow, _, _ = strings.Cut(run.GetPath(), "@")
	}
	return jobs
}

func (s session) failedSteps(ctx context.Context, id int64) ([]string, error) {
	job, _, err := s.Actions.GetWorkflowJobByID(ctx, s.owner, s.name, id)
	if isHidden(err) { // a step can add check runs of its own, which are not jobs
		return nil, nil
	}
	var names []string
	for _, step := range job.GetSteps() {
		if conclusion := step.GetConclusion(); conclusion == "failure" || conclusion == "timed_out" {
			names = append(names, step.GetName())
		}
	}
	return names, err
}

func (c *client) Log(ctx context.Context, repository string, check forge.Check) (string, error) {
	job, ok := rest.CheckNumber(check, jobKind, 0)
	if !ok {
		return "", rest.NoLog(check)
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return "", err
	}
	return s.rest.Log(ctx, fmt.Sprintf("/repos/%s/actions/jobs/%d/logs", repository, job), check)
}

func (c *client) Rerun(ctx context.Context, repository string, check forge.Check) error {
	job, ok := rest.CheckNumber(check, jobKind, 0)
	if !ok {
		return rest.NoRerun(check)
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return err
	}
	_, err = s.Actions.RerunJobByID(ctx, s.owner, s.name, job)
	// GitHub answers 403 for the state of a run, as it does for a missing right.
	err = rest.Recast(err, http.StatusForbidden, "already running", nil)
	err = rest.Recast(err, http.StatusForbidden, "current attempt", forge.ErrInvalid)
	err = rest.Recast(err, http.StatusForbidden, "unable to re", forge.ErrUnsupported)
	return rest.Recast(err, http.StatusNotFound, "", forge.ErrUnsupported)
}
