package forgetest

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"

	"github.com/caulk-project/caulk/internal/forge"
)

// githubResult is how a workflow run, a check run and a step stand.
type githubResult struct {
	Name       string `json:"name"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion,omitempty"`
}

func resultOf(name string, state forge.CheckState) githubResult {
	if state == forge.Pending {
		return githubResult{name, "in_progress", ""}
	}
	conclusions := map[forge.CheckState]string{forge.Passed: "success", forge.Skipped: "skipped", forge.Failed: "failure", forge.Broken: "timed_out"}
	return githubResult{name, "completed", conclusions[state]}
}

type githubCheckRun struct {
	githubResult
	ID    int64  `json:"id"`
	URL   string `json:"html_url"`
	Suite struct {
		ID int64 `json:"id"`
	} `json:"check_suite"`
	App struct {
		Slug string `json:"slug"`
	} `json:"app"`
}

type githubWorkflowRun struct {
	githubResult
	ID    int64  `json:"id"`
	Suite int64  `json:"check_suite_id"`
	Path  string `json:"path"`
	Event string `json:"event"`
}

type githubStatus struct {
	ID      int64  `json:"id"`
	Context string `json:"context"`
	State   string `json:"state"`
}

func suiteOf(p *pipeline) int64 { return p.id + 1_000_000 }

func (g *GitHub) routeChecks() {
	const repository = " /repos/{owner}/{name}"
	g.route("GET"+repository+"/commits/{commit}/check-runs", "checks", g.listCheckRuns)
	g.route("GET"+repository+"/commits/{commit}/status", "statuses", g.combinedStatus)
	g.route("GET"+repository+"/actions/runs", "actions", g.listWorkflowRuns)
	g.route("GET"+repository+"/actions/jobs/{id}", "actions", withJob("Not Found", getJob))
	g.route("GET"+repository+"/actions/jobs/{id}/logs", "actions", withJob("Not Found", g.redirectToLog))
	g.route("POST"+repository+"/actions/jobs/{id}/rerun", "actions", withJob("Not Found", g.rerun))
}

func withJob(notFound string, serve func(call, *pipeline, *job)) func(call) {
	return func(c call) {
		if p, j := c.repository.job(c.number("id")); j != nil {
			serve(c, p, j)
		} else {
			c.refuse(http.StatusNotFound, notFound)
		}
	}
}

func (g *GitHub) listCheckRuns(c call) {
	var runs []githubCheckRun
	for _, p := range c.repository.pipelines {
		runs = append(runs, show(p.jobs, func(j *job) bool {
			return p.Commit == c.PathValue("commit") && (!j.retried || c.query("filter") == "all")
		}, func(j *job) githubCheckRun {
			run := githubCheckRun{githubResult: resultOf(j.Name, j.State), ID: j.id, URL: fmt.Sprintf("%s/%s/actions/runs/%d/job/%d", g.URL, c.repository.name, p.id, j.id)}
			run.Suite.ID, run.App.Slug = suiteOf(p), "github-actions"
			return run
		})...)
	}
	c.answer(http.StatusOK, struct {
		Runs []githubCheckRun `json:"check_runs"`
	}{githubPage(g, c, reversed(runs))})
}

func (g *GitHub) combinedStatus(c call) {
	states := map[forge.CheckState]string{forge.Pending: "pending", forge.Passed: "success", forge.Failed: "failure"}
	statuses := show(c.repository.statuses, func(s status) bool { return s.commit == c.PathValue("commit") },
		func(s status) githubStatus { return githubStatus{s.id, s.name, states[s.state]} })
	c.answer(http.StatusOK, struct {
		Statuses []githubStatus `json:"statuses"`
	}{githubPage(g, c, statuses)})
}

func (g *GitHub) listWorkflowRuns(c call) {
	runs := show(reversed(c.repository.pipelines), func(p *pipeline) bool {
		return c.query("head_sha") == "" || p.Commit == c.query("head_sha")
	}, func(p *pipeline) githubWorkflowRun {
		run := githubWorkflowRun{resultOf(path.Base(p.Workflow), p.state()), p.id, suiteOf(p), p.Workflow, "push"}
		if p.Pull != 0 {
			run.Event = "pull_request"
		}
		return run
	})
	c.answer(http.StatusOK, struct {
		Runs []githubWorkflowRun `json:"workflow_runs"`
	}{githubPage(g, c, runs)})
}

func getJob(c call, _ *pipeline, j *job) {
	steps := []githubResult{resultOf("Set up job", forge.Passed)}
	if j.FailedStep != "" {
		steps = append(steps, resultOf(j.FailedStep, forge.Failed))
	}
	c.answer(http.StatusOK, struct {
		githubResult
		Steps []githubResult `json:"steps"`
	}{resultOf(j.Name, j.State), steps})
}

func (g *GitHub) redirectToLog(c call, _ *pipeline, j *job) {
	if j.State == forge.Pending {
		c.refuse(http.StatusNotFound, "Not Found")
		return
	}
	http.Redirect(c.w, c.Request, fmt.Sprintf("%s/%s?job=%d", g.storage, c.repository.name, j.id), http.StatusFound)
}

func (g *GitHub) download(w http.ResponseWriter, r *http.Request) {
	defer g.lock()()
	if r.Header.Get("Authorization") != "" {
		g.t.Error("the credential was sent to the host that holds logs")
	}
	id, _ := strconv.ParseInt(r.URL.Query().Get("job"), 10, 64)
	_, j := g.find(r.URL.Path[1:]).job(id)
	_, _ = io.WriteString(w, j.Log)
}

func (g *GitHub) rerun(c call, p *pipeline, j *job) {
	switch {
	case p.state() == forge.Pending:
		c.refuse(http.StatusForbidden, "The workflow run containing this job is already running")
	case j.retried:
		c.refuse(http.StatusForbidden, "Only jobs from the current attempt can be re-run")
	default:
		g.retry(p, j)
		c.answer(http.StatusCreated, struct{}{})
	}
}
