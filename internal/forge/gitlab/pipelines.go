package gitlab

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
)

// maxNesting is how deep GitLab lets child pipelines go.
const maxNesting = 2

func (c *client) pipelineChecks(ctx context.Context, repository, commit string) ([]forge.Check, error) {
	project, err := one(c.api.Projects.GetProject(repository, nil, sdk.WithContext(ctx)))
	if err != nil || project.BuildsAccessLevel == sdk.DisabledAccessControl { // it would answer 403 below
		return nil, err
	}
	pipelines, err := c.latestPipelines(ctx, repository, commit)
	if err != nil {
		return nil, err
	}
	top := lineage{workflow: cmp.Or(project.CIConfigPath, ".gitlab-ci.yml")}
	if strings.ContainsAny(top.workflow, "@:") { // it is in another project, or on the web
		top.workflow = ""
	}
	var checks []forge.Check
	for _, pipeline := range pipelines {
		jobs, err := c.jobs(ctx, repository, pipeline, top)
		if err != nil {
			return nil, err
		}
		checks = append(checks, jobs...)
	}
	return checks, nil
}

// latestPipelines returns one for each ref: a commit can have its branch's and its merge request's.
func (c *client) latestPipelines(ctx context.Context, repository, commit string) ([]*sdk.PipelineInfo, error) {
	pipelines, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.PipelineInfo, *sdk.Response, error) {
		return c.api.Pipelines.ListProjectPipelines(repository, &sdk.ListProjectPipelinesOptions{ListOptions: page, SHA: &commit}, sdk.WithContext(ctx))
	})
	if err != nil {
		return nil, err
	}
	requests, _, err := c.api.Commits.ListMergeRequestsByCommit(repository, commit, sdk.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	for _, request := range requests {
		if request != nil && request.State == "opened" && request.SHA == commit {
			merged, err := c.mergedResults(ctx, repository, request)
			if err != nil {
				return nil, err
			}
			pipelines = append(pipelines, merged...)
		}
	}
	pipelines = slices.DeleteFunc(pipelines, func(p *sdk.PipelineInfo) bool { return p.Source == "external" })
	return rest.Latest(pipelines, func(p *sdk.PipelineInfo) (string, int64) { return p.Ref, p.ID }), nil
}

// mergedResults finds a pipeline that ran on a trial merge of the request's commit, and so under another hash.
func (c *client) mergedResults(ctx context.Context, repository string, listed *sdk.BasicMergeRequest) ([]*sdk.PipelineInfo, error) {
	request, err := c.mergeRequest(ctx, repository, listed.IID)
	if err != nil {
		return nil, err
	}
	head := request.HeadPipeline
	if head == nil || head.SHA == listed.SHA || head.ProjectID != request.TargetProjectID {
		return nil, nil
	}
	merge, err := one(c.api.Commits.GetCommit(repository, head.SHA, nil, sdk.WithContext(ctx)))
	if errors.Is(err, forge.ErrNotFound) {
		return nil, nil
	}
	// Just after a push, the head pipeline is still that of the commit before.
	if err != nil || !slices.Contains(merge.ParentIDs, listed.SHA) {
		return nil, err
	}
	return []*sdk.PipelineInfo{{ID: head.ID, ProjectID: head.ProjectID, Status: head.Status, Ref: head.Ref, WebURL: head.WebURL}}, nil
}

// lineage is what a pipeline's jobs take from the bridges above them.
type lineage struct {
	prefix, workflow string
	mayFail          bool
	depth            int
}

func (l lineage) check(id, name, status, reason, url string, mayFail bool) forge.Check {
	return forge.Check{
		ID: id, Name: l.prefix + name, State: stateOf(status, reason, mayFail || l.mayFail),
		Summary: strings.ReplaceAll(reason, "_", " "), URL: url, Workflow: l.workflow,
	}
}

func (c *client) jobs(ctx context.Context, repository string, pipeline *sdk.PipelineInfo, above lineage) ([]forge.Check, error) {
	checks, err := list(func(job *sdk.Job) forge.Check {
		return above.check(rest.CheckID(jobKind, job.ID), job.Name, job.Status, job.FailureReason, job.WebURL, job.AllowFailure)
	}, func(page sdk.ListOptions) ([]*sdk.Job, *sdk.Response, error) {
		return c.api.Jobs.ListPipelineJobs(repository, pipeline.ID, &sdk.ListJobsOptions{ListOptions: page}, sdk.WithContext(ctx))
	})
	if err != nil {
		return nil, err
	}
	bridges, err := list(rest.Same, func(page sdk.ListOptions) ([]*sdk.Bridge, *sdk.Response, error) {
		//nolint:staticcheck // its successor needs GitLab 19.2
		return c.api.Jobs.ListPipelineBridges(repository, pipeline.ID, &sdk.ListJobsOptions{ListOptions: page}, sdk.WithContext(ctx))
	})
	if err != nil {
		return nil, err
	}
	for _, bridge := range bridges {
		child := bridge.DownstreamPipeline
		if child == nil || child.ProjectID != pipeline.ProjectID || above.depth == maxNesting {
			checks = append(checks, above.check(rest.CheckID(bridgeKind, bridge.ID), bridge.Name, bridge.Status, bridge.FailureReason, bridge.WebURL, bridge.AllowFailure))
			continue
		}
		// A child's jobs stand for its bridge, which has no log, and by default passes as soon as the child starts.
		jobs, err := c.jobs(ctx, repository, child, lineage{prefix: above.prefix + bridge.Name + " / ", mayFail: above.mayFail || bridge.AllowFailure, depth: above.depth + 1})
		if err != nil {
			return nil, err
		}
		checks = append(checks, jobs...)
	}
	if len(checks) == 0 { // its settings are broken, or its jobs are yet to be made
		checks = append(checks, above.check(rest.CheckID(pipelineKind, pipeline.ID), "pipeline", pipeline.Status, "", pipeline.WebURL, false))
	}
	return checks, nil
}
