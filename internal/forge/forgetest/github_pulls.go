package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/caulk-project/caulk/internal/forge"
)

const githubMaxBody = 65536

type githubPull struct {
	Number int    `json:"number"`
	URL    string `json:"html_url"`
	State  string `json:"state"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	Draft  bool   `json:"draft"`
	User   struct {
		Login string `json:"login"`
	} `json:"user"`
	Labels   []named      `json:"labels"`
	Head     githubBranch `json:"head"`
	Base     githubBranch `json:"base"`
	ClosedAt *time.Time   `json:"closed_at"`
	MergedAt *time.Time   `json:"merged_at"`
}

type githubBranch struct {
	Ref  string           `json:"ref"`
	SHA  string           `json:"sha"`
	Repo githubRepository `json:"repo"`
}

func (g *GitHub) routePulls() {
	const repository = " /repos/{owner}/{name}"
	g.route("GET"+repository+"/pulls", "pull_requests", g.listPulls)
	g.route("POST"+repository+"/pulls", "pull_requests", g.createPull)
	for pattern, serve := range map[string]func(call, *pull){
		"GET" + repository + "/pulls/{number}":                      func(c call, p *pull) { c.answer(http.StatusOK, g.showPull(c.repository, p)) },
		"PATCH" + repository + "/pulls/{number}":                    g.updatePull,
		"POST" + repository + "/pulls/{number}/requested_reviewers": g.requestReviewers,
		"POST" + repository + "/issues/{number}/labels":             addLabels,
		"DELETE" + repository + "/issues/{number}/labels/{label}":   removeLabel,
		"GET" + repository + "/issues/{number}/comments":            func(c call, p *pull) { c.answer(http.StatusOK, githubPage(g, c, p.comments)) },
		"POST" + repository + "/issues/{number}/comments":           addComment,
	} {
		g.route(pattern, "pull_requests", withPull("Not Found", serve))
	}
}

func withPull(notFound string, serve func(call, *pull)) func(call) {
	return func(c call) {
		if p := c.repository.pull(c.number("number")); p != nil {
			serve(c, p)
		} else {
			c.refuse(http.StatusNotFound, notFound)
		}
	}
}

func failValidation(c call, reason string) {
	c.answer(http.StatusUnprocessableEntity, struct {
		message
		Errors []message `json:"errors"`
	}{message{"Validation Failed"}, []message{{reason}}})
}

func githubState(p *pull) string {
	if p.State == forge.Open {
		return "open"
	}
	return "closed"
}

func showLabels(p *pull) []named {
	return show(p.Labels, nil, func(name string) named { return named{name} })
}

func (g *GitHub) showPull(r *repository, p *pull) githubPull {
	shown := githubPull{
		Number: p.Number, URL: fmt.Sprintf("%s/%s/pull/%d", g.URL, r.name, p.Number), State: githubState(p),
		Title: p.Title, Body: p.Body, Draft: p.Draft, Labels: showLabels(p),
		Head: githubBranch{p.Branch, p.Head, g.showRepository(r)}, Base: githubBranch{p.Base, r.branches[p.Base], g.showRepository(r)},
		ClosedAt: p.endedAs(forge.Closed, forge.Merged), MergedAt: p.endedAs(forge.Merged),
	}
	if shown.User.Login = p.Author; p.FromFork {
		shown.Head.Repo = githubRepository{ID: r.id + 1000, Name: "alice/fork"}
	}
	return shown
}

func (g *GitHub) listPulls(c call) {
	state, head := cmp.Or(c.query("state"), "open"), c.query("head")
	c.answer(http.StatusOK, githubPage(g, c, show(reversed(c.repository.pulls), func(p *pull) bool {
		return (state == "all" || state == githubState(p)) && (head == "" || !p.FromFork && head == c.repository.owner()+":"+p.Branch)
	}, func(p *pull) githubPull { return g.showPull(c.repository, p) })))
}

func (g *GitHub) createPull(c call) {
	var asked struct {
		forge.Content
		Head, Base string
	}
	switch r := c.repository; {
	case !c.decode(&asked):
	case asked.Title == "" || r.branches[asked.Head] == "" || r.branches[asked.Base] == "":
		failValidation(c, "title, head or base is invalid")
	case utf8.RuneCountInString(asked.Body) > githubMaxBody:
		failValidation(c, "body is too long (maximum is 65536 characters)")
	case r.openFrom(asked.Head, asked.Base) != nil:
		failValidation(c, fmt.Sprintf("A pull request already exists for %s:%s.", r.owner(), asked.Head))
	default:
		c.answer(http.StatusCreated, g.showPull(r, r.add(asked.Head, asked.Base, asked.Content)))
	}
}

func (g *GitHub) updatePull(c call, p *pull) {
	asked := struct{ Title, Body, State string }{Title: p.Title, Body: p.Body}
	if !c.decode(&asked) {
		return
	}
	if p.Title, p.Body = asked.Title, asked.Body; asked.State == "closed" {
		p.end(forge.Closed)
	}
	c.answer(http.StatusOK, g.showPull(c.repository, p))
}

func (g *GitHub) requestReviewers(c call, p *pull) {
	var asked struct {
		Users []string `json:"reviewers"`
		Teams []string `json:"team_reviewers"`
	}
	switch {
	case !c.decode(&asked):
	case slices.Contains(asked.Users, p.Author):
		c.refuse(http.StatusUnprocessableEntity, "Review cannot be requested from pull request author.")
	case len(union(users, asked.Users)) > len(users) || len(union([]string{Team}, asked.Teams)) > 1:
		c.refuse(http.StatusUnprocessableEntity, "Reviews may only be requested from collaborators.")
	default:
		p.reviewers = union(p.reviewers, slices.Concat(asked.Users, asked.Teams))
		c.answer(http.StatusCreated, g.showPull(c.repository, p))
	}
}

// addLabels takes a list, alone or in an object.
func addLabels(c call, p *pull) {
	var body json.RawMessage
	var asked struct{ Labels []string }
	switch {
	case !c.decode(&body):
	case json.Unmarshal(body, &asked.Labels) != nil && json.Unmarshal(body, &asked) != nil || len(asked.Labels) == 0:
		failValidation(c, "labels is invalid")
	default:
		p.Labels = union(p.Labels, asked.Labels)
		c.answer(http.StatusOK, showLabels(p))
	}
}

func removeLabel(c call, p *pull) {
	if i := slices.Index(p.Labels, c.PathValue("label")); i < 0 {
		c.refuse(http.StatusNotFound, "Label does not exist")
	} else {
		p.Labels = slices.Delete(p.Labels, i, i+1)
		c.answer(http.StatusOK, showLabels(p))
	}
}

func addComment(c call, p *pull) {
	var asked comment
	switch {
	case !c.decode(&asked):
	case asked.Body == "" || utf8.RuneCountInString(asked.Body) > githubMaxBody:
		failValidation(c, "body is blank or too long")
	default:
		p.comments = append(p.comments, asked)
		c.answer(http.StatusCreated, asked)
	}
}
