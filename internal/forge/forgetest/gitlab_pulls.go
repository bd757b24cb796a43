package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
)

var (
	draftTitle  = regexp.MustCompile(`(?i)^(draft:|\[draft\]|\(draft\))`)
	quickAction = regexp.MustCompile(`(?im)^/[a-z_]+( .*|\s*)$`)
)

type mergeRequest struct {
	ID            int             `json:"id"`
	Number        int             `json:"iid"`
	URL           string          `json:"web_url"`
	State         string          `json:"state"`
	Title         string          `json:"title"`
	Description   string          `json:"description"`
	Draft         bool            `json:"draft"`
	Author        gitlabUser      `json:"author"`
	Reviewers     []gitlabUser    `json:"reviewers"`
	Labels        []string        `json:"labels"`
	Source        string          `json:"source_branch"`
	Target        string          `json:"target_branch"`
	SourceProject int64           `json:"source_project_id"`
	TargetProject int64           `json:"target_project_id"`
	SHA           string          `json:"sha"`
	ClosedAt      *time.Time      `json:"closed_at"`
	MergedAt      *time.Time      `json:"merged_at"`
	HeadPipeline  *gitlabPipeline `json:"head_pipeline,omitempty"`
}

func (g *GitLab) routePulls() {
	const requests, notFound = " /projects/{project}/merge_requests", "404 Not found"
	g.route("GET"+requests, g.listPulls)
	g.route("POST"+requests, g.createPull)
	g.route("GET"+requests+"/{number}", withPull(notFound, g.getPull))
	g.route("PUT"+requests+"/{number}", withPull(notFound, g.updatePull))
	g.route("GET"+requests+"/{number}/notes", withPull(notFound, g.listNotes))
	g.route("POST"+requests+"/{number}/notes", withPull(notFound, g.addNote))
	g.route("GET /projects/{project}/repository/commits/{commit}/merge_requests", func(c call) {
		g.answerPulls(c, func(p *pull) bool { return p.Head == c.PathValue("commit") })
	})
}

// store returns a text as GitLab keeps it.
func (g *GitLab) store(text string) string {
	text = strings.TrimRight(strings.ReplaceAll(text, "\r", ""), " \t\n")
	if action := quickAction.FindString(text); action != "" {
		g.t.Errorf("GitLab would run the quick action %q", action)
	}
	return text
}

func gitlabState(p *pull) string {
	if p.State == forge.Open {
		return "opened"
	}
	return string(p.State)
}

func (g *GitLab) showPull(r *repository, p *pull) mergeRequest {
	shown := mergeRequest{
		ID: p.Number + 1000, Number: p.Number, URL: fmt.Sprintf("%s/%s/-/merge_requests/%d", g.URL, r.name, p.Number), State: gitlabState(p),
		Title: p.Title, Description: p.Body, Draft: draftTitle.MatchString(p.Title),
		Author: showUser(p.Author), Reviewers: show(p.reviewers, nil, showUser), Labels: append([]string{}, p.Labels...),
		Source: p.Branch, Target: p.Base, SourceProject: r.id, TargetProject: r.id, SHA: p.Head,
		ClosedAt: p.endedAs(forge.Closed), MergedAt: p.endedAs(forge.Merged),
	}
	if p.FromFork {
		shown.SourceProject += 1000
	}
	return shown
}

func (g *GitLab) answerPulls(c call, wanted func(*pull) bool) {
	answerPage(g, c, show(reversed(c.repository.pulls), wanted, func(p *pull) mergeRequest { return g.showPull(c.repository, p) }))
}

func (g *GitLab) listPulls(c call) {
	state := cmp.Or(c.query("state"), "all")
	g.answerPulls(c, func(p *pull) bool {
		return (state == "all" || state == gitlabState(p)) && p.Branch == cmp.Or(c.query("source_branch"), p.Branch)
	})
}

// getPull adds the head pipeline, which lists leave out.
func (g *GitLab) getPull(c call, p *pull) {
	shown := g.showPull(c.repository, p)
	for _, run := range c.repository.pipelines {
		if run.Pull == p.Number {
			shown.HeadPipeline = new(g.showPipeline(c.repository, run))
		}
	}
	c.answer(http.StatusOK, shown)
}

func (g *GitLab) createPull(c call) {
	var asked mergeRequest
	switch r := c.repository; {
	case !c.decode(&asked):
	case asked.Title == "" || r.branches[asked.Source] == "" || r.branches[asked.Target] == "":
		c.refuse(http.StatusBadRequest, "title, source_branch or target_branch is invalid")
	case r.openFrom(asked.Source, asked.Target) != nil:
		c.answer(http.StatusConflict, struct {
			Messages []string `json:"message"`
		}{[]string{fmt.Sprintf("Another open merge request already exists for this source branch: !%d", r.openFrom(asked.Source, asked.Target).Number)}})
	default:
		c.answer(http.StatusCreated, g.showPull(r, r.add(asked.Source, asked.Target, forge.Content{Title: asked.Title, Body: g.store(asked.Description)})))
	}
}

func (g *GitLab) updatePull(c call, p *pull) {
	asked := struct {
		Title, Description string
		StateEvent         string `json:"state_event"`
		AddLabels          string `json:"add_labels"`
		RemoveLabels       string `json:"remove_labels"`
		ReviewerIDs        []int  `json:"reviewer_ids"`
	}{Title: p.Title, Description: p.Body}
	if !c.decode(&asked) {
		return
	}
	p.Title, p.Body = asked.Title, g.store(asked.Description)
	p.Labels = union(p.Labels, strings.FieldsFunc(asked.AddLabels, func(r rune) bool { return r == ',' }))
	p.Labels = slices.DeleteFunc(p.Labels, func(label string) bool { return slices.Contains(strings.Split(asked.RemoveLabels, ","), label) })
	if asked.ReviewerIDs != nil {
		p.reviewers = union(nil, show(asked.ReviewerIDs, func(id int) bool { return id >= 1 && id <= len(users) }, func(id int) string { return users[id-1] }))
	}
	if asked.StateEvent == "close" {
		p.end(forge.Closed)
	}
	p.comments = append(p.comments, comment{"changed the merge request", true})
	c.answer(http.StatusOK, g.showPull(c.repository, p))
}

func (g *GitLab) listNotes(c call, p *pull) {
	if c.query("sort") == "asc" {
		answerPage(g, c, p.comments)
	} else {
		answerPage(g, c, reversed(p.comments))
	}
}

func (g *GitLab) addNote(c call, p *pull) {
	var asked comment
	switch {
	case !c.decode(&asked):
	case strings.TrimSpace(asked.Body) == "":
		c.refuse(http.StatusBadRequest, "400 Bad request - Note can't be blank")
	default:
		asked.Body = g.store(asked.Body)
		p.comments = append(p.comments, asked)
		c.answer(http.StatusCreated, asked)
	}
}
