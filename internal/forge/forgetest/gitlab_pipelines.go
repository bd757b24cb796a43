package forgetest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/caulk-project/caulk/internal/forge"
)

var gitlabStatuses = map[forge.CheckState]string{
	forge.Pending: "running", forge.Passed: "success", forge.Skipped: "manual", forge.Failed: "failed", forge.Broken: "failed",
}

type gitlabPipeline struct {
	ID      int64  `json:"id"`
	Project int64  `json:"project_id"`
	SHA     string `json:"sha"`
	Ref     string `json:"ref"`
	Source  string `json:"source"`
	Status  string `json:"status"`
	URL     string `json:"web_url"`
}

// gitlabJob is also a bridge, and a commit's status.
type gitlabJob struct {
	ID         int64           `json:"id"`
	Name       string          `json:"name"`
	Status     string          `json:"status"`
	Reason     string          `json:"failure_reason,omitempty"`
	MayFail    bool            `json:"allow_failure"`
	URL        string          `json:"web_url,omitempty"`
	Downstream *gitlabPipeline `json:"downstream_pipeline,omitempty"`
}

func (g *GitLab) routePipelines() {
	const project, notFound = " /projects/{project}", "404 Not found"
	g.route("GET"+project+"/pipelines", g.listPipelines)
	g.route("GET"+project+"/pipelines/{id}/jobs", func(c call) { g.listJobs(c, false) })
	g.route("GET"+project+"/pipelines/{id}/bridges", func(c call) { g.listJobs(c, true) })
	g.route("GET"+project+"/repository/commits/{commit}/statuses", g.listStatuses)
	g.route("GET"+project+"/jobs/{id}/trace", withJob(notFound, func(c call, _ *pipeline, j *job) { _, _ = io.WriteString(c.w, j.Log) }))
	g.route("POST"+project+"/jobs/{id}/retry", withJob(notFound, g.retryJob))
}

func (g *GitLab) showPipeline(r *repository, p *pipeline) gitlabPipeline {
	shown := gitlabPipeline{p.id, r.id, p.Commit, "branch", "push", gitlabStatuses[p.state()], fmt.Sprintf("%s/%s/-/pipelines/%d", g.URL, r.name, p.id)}
	switch {
	case p.MergedResults:
		shown.Ref, shown.Source = fmt.Sprintf("refs/merge-requests/%d/merge", p.Pull), "merge_request_event"
	case p.Pull != 0:
		shown.Ref, shown.Source = fmt.Sprintf("refs/merge-requests/%d/head", p.Pull), "merge_request_event"
	}
	return shown
}

func (g *GitLab) showJob(r *repository, j *job) gitlabJob {
	reasons := map[forge.CheckState]string{forge.Failed: "script_failure", forge.Broken: "runner_system_failure"}
	shown := gitlabJob{j.id, j.Name, gitlabStatuses[j.State], reasons[j.State], j.MayFail, fmt.Sprintf("%s/%s/-/jobs/%d", g.URL, r.name, j.id), nil}
	if j.child != nil {
		shown.Downstream = new(g.showPipeline(r, j.child))
	} else if j.Bridge {
		shown.Downstream = &gitlabPipeline{ID: j.id + 1000, Project: r.id + 1000, Status: shown.Status}
	}
	return shown
}

// listPipelines leaves out children, and holds one for the statuses of a commit that has no other.
func (g *GitLab) listPipelines(c call) {
	r, commit := c.repository, c.query("sha")
	shown := show(reversed(r.pipelines), func(p *pipeline) bool { return !p.isChild && p.Commit == cmp.Or(commit, p.Commit) },
		func(p *pipeline) gitlabPipeline { return g.showPipeline(r, p) })
	if i := slices.IndexFunc(r.statuses, func(s status) bool { return s.commit == commit }); i >= 0 && len(shown) == 0 {
		shown = append(shown, gitlabPipeline{ID: r.statuses[i].id, Project: r.id, SHA: commit, Ref: "branch", Source: "external", Status: gitlabStatuses[r.statuses[i].state]})
	}
	answerPage(g, c, shown)
}

func (g *GitLab) listJobs(c call, bridges bool) {
	i := slices.IndexFunc(c.repository.pipelines, func(p *pipeline) bool { return p.id == c.number("id") })
	if i < 0 {
		c.refuse(http.StatusNotFound, "404 Not found")
		return
	}
	answerPage(g, c, show(reversed(c.repository.pipelines[i].jobs), func(j *job) bool {
		return j.Bridge == bridges && (!j.retried || c.query("include_retried") == "true")
	}, func(j *job) gitlabJob { return g.showJob(c.repository, j) }))
}

// listStatuses holds the jobs too, unless it is asked for the stage that outside statuses are in.
func (g *GitLab) listStatuses(c call) {
	commit := c.PathValue("commit")
	shown := show(c.repository.statuses, func(s status) bool { return s.commit == commit },
		func(s status) gitlabJob { return gitlabJob{ID: s.id, Name: s.name, Status: gitlabStatuses[s.state]} })
	for _, p := range c.repository.pipelines {
		if p.Commit == commit && c.query("stage") != "external" {
			shown = append(shown, show(p.jobs, func(j *job) bool { return !j.retried }, func(j *job) gitlabJob { return g.showJob(c.repository, j) })...)
		}
	}
	answerPage(g, c, shown)
}

func (g *GitLab) retryJob(c call, p *pipeline, j *job) {
	if j.retried || j.State == forge.Pending {
		c.refuse(http.StatusForbidden, "403 Forbidden - Job is not retryable")
		return
	}
	c.answer(http.StatusCreated, g.showJob(c.repository, g.retry(p, j)))
}
