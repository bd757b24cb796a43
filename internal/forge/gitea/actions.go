package gitea

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

// job is one of Gitea Actions, with the path of its workflow.
type job struct {
	*sdk.ActionWorkflowJob
	workflow string
}

// jobs returns none where the API lacks them, as that of Forgejo or of Gitea before 1.25 may.
func (s session) jobs(commit string) ([]job, error) {
	runs, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.ActionWorkflowRun, *sdk.Response, error) {
		answer, response, err := s.ListRepoActionRuns(s.owner, s.name, sdk.ListRepoActionRunsOptions{ListOptions: page, HeadSHA: commit})
		if err != nil {
			return nil, nil, err
		}
		return answer.WorkflowRuns, withTotal(response, answer.TotalCount), nil
	})
	var all []job
	for _, run := range runs {
		if err == nil && run.HeadSha == commit {
			var jobs []job
			jobs, err = s.jobsOf(run)
			all = append(all, jobs...)
		}
	}
	if isHidden(err) {
		return nil, nil
	}
	return all, err
}

func (s session) jobsOf(run *sdk.ActionWorkflowRun) ([]job, error) {
	workflow, err := s.workflowPath(run)
	if err != nil {
		return nil, err
	}
	return list(func(j *sdk.ActionWorkflowJob) job { return job{j, workflow} }, func(page sdk.ListOptions) ([]*sdk.ActionWorkflowJob, *sdk.Response, error) {
		answer, response, err := s.ListRepoActionRunJobs(s.owner, s.name, run.ID, sdk.ListRepoActionJobsOptions{ListOptions: page})
		if err != nil {
			return nil, nil, err
		}
		return answer.Jobs, withTotal(response, answer.TotalCount), nil
	})
}

// withTotal moves a total from the body, where Actions' lists have it, to the header.
func withTotal(response *sdk.Response, total int64) *sdk.Response {
	response.Header.Set("X-Total-Count", fmt.Sprint(total))
	return response
}

// workflowPath looks for the file, because a run tells its name and not its folder.
func (s session) workflowPath(run *sdk.ActionWorkflowRun) (string, error) {
	name, _, _ := strings.Cut(run.Path, "@")
	if name == "" {
		return "", nil
	}
	for _, folder := range []string{".gitea/workflows", ".github/workflows"} {
		file := path.Join(folder, name)
		if _, _, err := s.GetContents(s.owner, s.name, run.HeadSha, file); !isHidden(err) {
			return file, err
		}
	}
	return "", nil
}

// reports goes by the job's page, which its statuses link to without the host.
func (j job) reports(status *sdk.Status) bool {
	return strings.Contains(status.TargetURL, "/actions/runs/") && strings.HasSuffix(j.HTMLURL, status.TargetURL)
}

func (j job) describe(check *forge.Check, status *sdk.Status) {
	var failed []string
	for _, step := range j.Steps {
		if step != nil && step.Conclusion == "failure" {
			failed = append(failed, step.Name)
		}
	}
	check.ID, check.Workflow = rest.CheckID(jobKind, j.RunID, j.ID, status.ID), j.workflow
	if check.State == forge.Failed && j.Conclusion == "cancelled" {
		check.State = forge.Broken
	}
	if check.State == forge.Failed {
		check.Summary = rest.Summary(status.Description, failed...)
	}
}

func (c *client) Log(ctx context.Context, repository string, check forge.Check) (string, error) {
	id, ok := rest.CheckNumber(check, jobKind, 1)
	if !ok {
		return "", rest.NoLog(check)
	}
	if _, _, err := rest.Split(repository); err != nil {
		return "", err
	}
	return c.rest.Log(ctx, fmt.Sprintf("/repos/%s/actions/jobs/%d/logs", repository, id), check)
}

func (c *client) Rerun(ctx context.Context, repository string, check forge.Check) error {
	run, _ := rest.CheckNumber(check, jobKind, 0)
	id, ok := rest.CheckNumber(check, jobKind, 1)
	if !ok {
		return rest.NoRerun(check)
	}
	s, err := c.open(ctx, repository)
	if err != nil {
		return err
	}
	_, _, err = s.RerunRepoActionJob(s.owner, s.name, run, id)
	// The API has this from Gitea 1.26.
	return rest.Recast(rest.Recast(err, http.StatusNotFound, "", forge.ErrUnsupported), http.StatusMethodNotAllowed, "", forge.ErrUnsupported)
}
