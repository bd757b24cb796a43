package forgetest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/forgetest"
	"github.com/caulk-project/caulk/internal/forge/gitea"
	"github.com/caulk-project/caulk/internal/forge/github"
	"github.com/caulk-project/caulk/internal/forge/gitlab"
	"github.com/caulk-project/caulk/internal/secret"
)

// contract is what every forge must do. Its steps build on each other.
type contract struct {
	stage
	forge.Forge
	new       func(forge.Options) (forge.Forge, error)
	url       string
	readToken string
	// Where forges differ:
	editsDraft, hasTeams, hasSteps, reruns bool
	workflow                               string
}

func TestContract(t *testing.T) {
	onGitHub := func(t *testing.T, options func(*forgetest.GitHub) forge.Options) {
		s := forgetest.NewGitHub(t)
		s.ShortenPages(pageSize)
		contract{
			stage: standIn{s.Server}, Forge: connect(t, github.New, options(s)), new: github.New, url: s.URL, readToken: s.ReadToken,
			hasTeams: true, hasSteps: true, reruns: true, workflow: workflow,
		}.run(t)
	}
	t.Run("GitHub", func(t *testing.T) { onGitHub(t, (*forgetest.GitHub).Options) })
	t.Run("GitHub App", func(t *testing.T) {
		onGitHub(t, func(s *forgetest.GitHub) forge.Options { return s.Install(forgetest.AllPermissions()) })
	})
	t.Run("GitLab", func(t *testing.T) {
		s := forgetest.NewGitLab(t)
		s.ShortenPages(pageSize)
		contract{
			stage: standIn{s.Server}, Forge: connect(t, gitlab.New, s.Options()), new: gitlab.New, url: s.URL, readToken: s.ReadToken,
			editsDraft: true, reruns: true, workflow: ".gitlab-ci.yml",
		}.run(t)
	})
	t.Run("Gitea", func(t *testing.T) {
		s := startGitea(t)
		// These are the scopes that docs/forges.md gives.
		token := s.token("write:repository", "write:issue", "read:organization", "read:user")
		contract{
			stage: s, Forge: connect(t, gitea.New, forge.Options{URL: s.URL, Token: secret.NewToken(token)}), new: gitea.New, url: s.URL,
			readToken:  s.token("read:repository", "read:issue", "read:organization", "read:user"),
			editsDraft: true, hasTeams: true, workflow: workflow,
		}.run(t)
		t.Run("webhook", s.deliversAWebhook)
	})
}

func (c contract) run(t *testing.T) {
	_ = t.Run("repositories", c.repositories) && t.Run("open and edit", c.openAndEdit) && t.Run("labels", c.labels) &&
		t.Run("reviewers", c.reviewers) && t.Run("comments", c.comments) && t.Run("lists and endings", c.listsAndEndings) &&
		t.Run("statuses", c.statuses) && t.Run("jobs", c.jobs) && t.Run("credentials", c.credentials) && t.Run("odd input", c.oddInput)
}

func (c contract) repositories(t *testing.T) {
	ctx := t.Context()
	for _, name := range []string{"acme/web.site", api, "acme/empty", "builder/notes"} {
		c.Create(name)
	}
	commit := c.Push(api, "main")
	for owner, want := range map[string][]string{"acme": {api, "acme/empty", "acme/web.site"}, "builder": {"builder/notes"}} {
		found, err := c.Repositories(ctx, owner)
		must(t, err)
		same(t, each(found, func(r forge.Repository) string { return r.Name }), want)
		same(t, each(found, func(r forge.Repository) bool { return r.Empty }), each(want, func(name string) bool { return name != api }))
	}
	found, err := c.Repository(ctx, api)
	must(t, err)
	same(t, found, forge.Repository{Name: api, URL: c.url + "/" + api, DefaultBranch: "main"})
	head, err := c.Head(ctx, api, "main")
	must(t, err)
	same(t, head, commit)
	mustBe(t, errOf(c.Repositories(ctx, "nobody")), forge.ErrNotFound)
	mustBe(t, errOf(c.Repository(ctx, "acme/absent")), forge.ErrNotFound)
	mustBe(t, errOf(c.Head(ctx, api, "mai")), forge.ErrNotFound)
	mustBe(t, errOf(c.Head(ctx, "acme/empty", "main")), forge.ErrNotFound)
}

const branch = "caulk/go.mod"

func (c contract) pull(t *testing.T, number int) forge.Pull {
	t.Helper()
	pull, err := c.Pull(t.Context(), api, number)
	must(t, err)
	return pull
}

func (c contract) openAndEdit(t *testing.T) {
	ctx, commit := t.Context(), c.Push(api, branch)
	head, err := c.Head(ctx, api, branch)
	must(t, err)
	same(t, head, commit)
	const start, line = "/approve\n<!-- mark -->\n/merge", "\n\nÉ 1.0 → 1.1 🔒 <\"a\\b\"> 依存関係を更新して脆弱性を直します"
	content := forge.Content{Title: "Upgrade x/net", Body: start + strings.Repeat(line, (forge.MaxBody-len(start))/len(line)), Draft: true}
	opened, err := c.Open(ctx, api, branch, "main", content)
	must(t, err)
	same(t, opened, forge.Pull{Content: content, Number: 1, URL: opened.URL, State: forge.Open, Author: "builder", Branch: branch, Head: commit, Base: "main"})
	if !strings.HasPrefix(opened.URL, c.url+"/"+api+"/") {
		t.Errorf("it is at %q", opened.URL)
	}
	same(t, c.pull(t, 1), opened)
	mustBe(t, errOf(c.Open(ctx, api, branch, "main", content)), forge.ErrExists)
	if _, err := c.Open(ctx, api, "absent", "main", content); !errors.Is(err, forge.ErrInvalid) && !errors.Is(err, forge.ErrNotFound) {
		t.Errorf("from no branch: %v", err)
	}
	for _, body := range []string{"", "/merge"} {
		must(t, c.Edit(ctx, api, 1, forge.Content{Title: "Upgrade two modules", Body: body}))
		same(t, c.pull(t, 1).Content, forge.Content{Title: "Upgrade two modules", Body: body, Draft: !c.editsDraft})
	}
	mustBe(t, errOf(c.Pull(ctx, api, 99)), forge.ErrNotFound)
	mustBe(t, c.Edit(ctx, api, 99, content), forge.ErrNotFound)
}

func (c contract) labels(t *testing.T) {
	for _, labels := range [][]string{{"a", "b", "c d"}, nil, {"c d", "e", "f/g h"}} {
		must(t, c.Label(t.Context(), api, 1, labels))
	}
	mustBe(t, c.Label(t.Context(), api, 99, []string{"a"}), forge.ErrNotFound)
	must(t, c.Unlabel(t.Context(), api, 1, "f/g h"))
	must(t, c.Edit(t.Context(), api, 1, forge.Content{Title: "Upgrade", Body: "Labels stay."}))
	same(t, slices.Sorted(slices.Values(c.pull(t, 1).Labels)), []string{"a", "b", "c d", "e"})
}

func (c contract) reviewers(t *testing.T) {
	for _, names := range [][]string{{"alice"}, nil, {"bob"}, {"alice"}} {
		must(t, c.AskReview(t.Context(), api, 1, names))
	}
	mustBe(t, c.AskReview(t.Context(), api, 1, []string{"nobody"}), forge.ErrInvalid)
	want := []string{"alice", "bob"}
	if err := c.AskReview(t.Context(), api, 1, []string{"acme/owners"}); c.hasTeams {
		must(t, err)
		mustBe(t, c.AskReview(t.Context(), api, 1, []string{"other/owners"}), forge.ErrInvalid)
		want = append(want, "owners")
	} else {
		mustBe(t, err, forge.ErrUnsupported)
	}
	same(t, c.Reviewers(api, 1), want)
}

func (c contract) comments(t *testing.T) {
	want := []string{"one", "two\n/close", "three"}
	for _, text := range want {
		must(t, c.Comment(t.Context(), api, 1, text))
	}
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			texts, err := c.Comments(t.Context(), api, 1)
			mustBe(t, err, nil)
			same(t, texts, want)
		})
	}
	readers.Wait()
	mustBe(t, c.Comment(t.Context(), api, 99, "text"), forge.ErrNotFound)
	mustBe(t, errOf(c.Comments(t.Context(), api, 99)), forge.ErrNotFound)
}

func (c contract) listsAndEndings(t *testing.T) {
	ctx := t.Context()
	brief := func(pulls []forge.Pull, err error) []string {
		must(t, err)
		return each(pulls, func(p forge.Pull) string {
			return fmt.Sprintf("%d %s %s fork=%t ended=%t", p.Number, p.Branch, p.State, p.FromFork, !p.Ended.IsZero())
		})
	}
	must(t, c.Close(ctx, api, 1))
	must(t, c.Close(ctx, api, 1))
	same(t, c.pull(t, 1).Body, "Labels stay.")
	c.OpenFromFork(api, branch)
	c.Push(api, "other")
	for _, from := range []string{branch, "other"} {
		must(t, errOf(c.Open(ctx, api, from, "main", forge.Content{Title: "Again"})))
	}
	same(t, brief(c.OpenPulls(ctx, api)), []string{
		"4 other open fork=false ended=false", "3 caulk/go.mod open fork=false ended=false", "2 caulk/go.mod open fork=true ended=false",
	})
	c.Merge(api, 3)
	same(t, brief(c.PullsFrom(ctx, api, branch)), []string{"3 caulk/go.mod merged fork=false ended=true", "1 caulk/go.mod closed fork=false ended=true"})
	same(t, brief(c.PullsFrom(ctx, api, "absent")), nil)
	mustBe(t, errOf(c.Head(ctx, api, branch)), forge.ErrNotFound)
}

func (c contract) statuses(t *testing.T) {
	commit := c.pull(t, 4).Head
	_, states := checksOf(t, c, commit)
	same(t, states, nil)
	c.SetStatus(api, commit, "unit", forge.Failed)
	first, _ := checksOf(t, c, commit)
	for name, state := range map[string]forge.CheckState{"unit": forge.Passed, "lint": forge.Failed, "build": forge.Pending} {
		c.SetStatus(api, commit, name, forge.Pending)
		c.SetStatus(api, commit, name, state)
	}
	checks, states := checksOf(t, c, commit)
	if same(t, states, []string{"build pending", "lint failed", "unit passed"}); t.Failed() {
		return
	}
	if checks[2].ID == first[0].ID {
		t.Errorf("two runs have the ID %s", first[0].ID)
	}
	mustBe(t, errOf(c.Log(t.Context(), api, checks[1])), forge.ErrUnsupported)
	mustBe(t, c.Rerun(t.Context(), api, checks[1]), forge.ErrUnsupported)
}

func (c contract) jobs(t *testing.T) {
	commit := c.FailJob(api, "red", "undefined: html.Parse")
	checks, _ := checksOf(t, c, commit)
	if len(checks) != 1 {
		t.Fatalf("the checks are %+v", checks)
	}
	job := checks[0]
	if !strings.Contains(job.Name, "test") || job.State != forge.Failed || job.Workflow != c.workflow ||
		!strings.HasPrefix(job.URL, c.url+"/"+api) || c.hasSteps && !strings.Contains(job.Summary, "compile") {
		t.Errorf("the job is %+v", job)
	}
	if log, err := c.Log(t.Context(), api, job); err != nil || !strings.Contains(log, "undefined: html.Parse") {
		t.Errorf("its log is %q, %v", log, err)
	}
	err := c.Rerun(t.Context(), api, job)
	if !c.reruns && errors.Is(err, forge.ErrUnsupported) {
		return
	}
	must(t, err)
	if again, _ := checksOf(t, c, commit); len(again) != 1 || again[0].ID == job.ID || again[0].State != forge.Pending {
		t.Errorf("after the rerun: %+v", again)
	}
}

func (c contract) credentials(t *testing.T) {
	ctx, wrong := t.Context(), rand.Text()
	_, err := connect(t, c.new, forge.Options{URL: c.url, Token: secret.NewToken(wrong)}).Repository(ctx, api)
	if mustBe(t, err, forge.ErrDenied); strings.Contains(fmt.Sprintf("%+v", err), wrong) {
		t.Errorf("the error holds the token: %v", err)
	}
	reader := connect(t, c.new, forge.Options{URL: c.url + "/", Token: secret.NewToken(c.readToken)})
	must(t, errOf(reader.Repositories(ctx, "builder")))
	must(t, errOf(reader.Comments(ctx, api, 1)))
	red, err := reader.Head(ctx, api, "red")
	must(t, err)
	checks, _ := checksOf(t, reader, red)
	same(t, each(checks, func(c forge.Check) string { return c.Workflow }), []string{c.workflow})
	mustBe(t, reader.Comment(ctx, api, 4, "text"), forge.ErrDenied)
	same(t, gitStatus(t, c, c.url+"/"+api, "receive"), http.StatusOK)
	same(t, gitStatus(t, reader, c.url+"/"+api, "upload"), http.StatusOK)
	if gitStatus(t, reader, c.url+"/"+api, "receive") == http.StatusOK {
		t.Error("the token for reading may push")
	}
}

func (c contract) oddInput(t *testing.T) {
	for _, name := range []string{"", "7", "acme/", "acme/..", "acme/api?x", "acme/api#", "acme/%2e%2e", "acme/a b"} {
		mustBe(t, errOf(c.Repository(t.Context(), name)), forge.ErrInvalid)
		mustBe(t, errOf(c.GitLogin(t.Context(), name)), forge.ErrInvalid)
	}
	for _, name := range []string{"", "../x", "alice:other"} {
		mustBe(t, errOf(c.PullsFrom(t.Context(), api, name)), forge.ErrInvalid)
		mustBe(t, errOf(c.Open(t.Context(), api, name, "main", forge.Content{Title: "Title"})), forge.ErrInvalid)
	}
	mustBe(t, errOf(c.Head(t.Context(), api, "main#?%")), forge.ErrNotFound)
	mustBe(t, errOf(c.Checks(t.Context(), api, "../x")), forge.ErrInvalid)
	ended, end := context.WithCancel(t.Context())
	end()
	mustBe(t, errOf(c.OpenPulls(ended, api)), context.Canceled)
	mustBe(t, c.Close(ended, api, 4), context.Canceled)
	same(t, c.pull(t, 4).State, forge.Open)
}

func (g realGitea) deliversAWebhook(t *testing.T) {
	type delivery struct {
		header http.Header
		body   []byte
	}
	deliveries, key := make(chan delivery, 16), rand.Text()
	listener := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		deliveries <- delivery{r.Header, body}
	}))
	defer listener.Close()
	for _, form := range []string{"json", "form"} {
		g.do("POST /repos/acme/api/hooks", fmt.Sprintf(`{"type": "gitea", "active": true, "events": ["status"], "config": {"url": %q, "content_type": %q, "secret": %q}}`, listener.URL, form, key), nil)
	}
	g.SetStatus(api, "main", "unit", forge.Passed)
	for range 2 {
		d := await(t, deliveries)
		repository, err := gitea.Hook(d.header, d.body, secret.NewToken(key))
		must(t, err)
		same(t, repository, api)
		mustBe(t, errOf(gitea.Hook(d.header, d.body, secret.NewToken("another"))), forge.ErrSignature)
		mustBe(t, errOf(gitea.Hook(d.header, append(d.body, ' '), secret.NewToken(key))), forge.ErrSignature)
	}
}
