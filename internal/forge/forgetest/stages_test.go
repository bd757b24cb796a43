package forgetest_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/forgetest"
	"github.com/caulk-project/caulk/internal/git/giteatest"
)

const (
	api      = "acme/api"
	workflow = ".github/workflows/ci.yml"
	// pageSize makes every list of three run over a page.
	pageSize = 2
)

// stage is what people and CI do on a forge, beside caulk.
type stage interface {
	Create(repository string)
	Push(repository, branch string) (commit string)
	OpenFromFork(repository, branch string)
	Merge(repository string, number int)
	SetStatus(repository, commit, name string, state forge.CheckState)
	Reviewers(repository string, number int) []string
	// FailJob pushes a commit whose job "test" fails at the step "compile".
	FailJob(repository, branch, log string) (commit string)
}

type standIn struct{ *forgetest.Server }

func (s standIn) FailJob(repository, branch, log string) string {
	commit := s.Push(repository, branch)
	s.Run(repository, forgetest.Pipeline{Commit: commit, Workflow: workflow, Jobs: []forgetest.Job{{Name: "test", State: forge.Failed, FailedStep: "compile", Log: log}}})
	return commit
}

type realGitea struct {
	*giteatest.Server
	t *testing.T
}

func startGitea(t *testing.T) realGitea {
	tools, _ := filepath.Abs("../../../.tools")
	program, err := giteatest.Find(tools)
	if err != nil {
		t.Skip(err)
	}
	server, err := giteatest.Start(t.Context(), program, giteatest.Options{})
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	must(t, server.Reconfigure(t.Context(), fmt.Sprintf("[api]\nMAX_RESPONSE_ITEMS = %d\n[webhook]\nALLOWED_HOST_LIST = loopback\n", pageSize)))
	g := realGitea{server, t}
	for _, name := range []string{"alice", "bob"} {
		g.do("POST /admin/users", fmt.Sprintf(`{"username": %q, "email": "%[1]s@example.com", "password": %q}`, name, rand.Text()), nil)
		g.do("PUT /teams/1/members/"+name, "", nil)
	}
	return g
}

func (g realGitea) try(request, body string) ([]byte, error) {
	method, path, _ := strings.Cut(request, " ")
	return g.API(g.t.Context(), method, path, body)
}

func (g realGitea) do(request, body string, into any) {
	answer, err := g.try(request, body)
	if err == nil && into != nil {
		err = json.Unmarshal(answer, into)
	}
	if err != nil {
		panic(err) // the test that it serves may be a subtest
	}
}

func (g realGitea) token(scopes ...string) string {
	var token struct{ SHA1 string }
	g.do("POST /users/builder/tokens", fmt.Sprintf(`{"name": %q, "scopes": ["%s"]}`, rand.Text(), strings.Join(scopes, `", "`)), &token)
	return token.SHA1
}

func (g realGitea) Create(repository string) {
	owner, name, _ := strings.Cut(repository, "/")
	request := "POST /user/repos"
	if owner == giteatest.Organisation {
		request = "POST /orgs/acme/repos"
	}
	g.do(request, fmt.Sprintf(`{"name": %q, "private": true, "default_branch": "main"}`, name), nil)
}

func (g realGitea) write(repository, branch, file, content string) string {
	field := "branch"
	if _, err := g.try("GET /repos/"+repository+"/branches/"+branch, ""); err != nil && branch != "main" {
		field = "new_branch"
	}
	var answer struct{ Commit struct{ SHA string } }
	g.do("POST /repos/"+repository+"/contents/"+file, fmt.Sprintf(`{%q: %q, "content": %q}`, field, branch, base64.StdEncoding.EncodeToString([]byte(content))), &answer)
	return answer.Commit.SHA
}

func (g realGitea) Push(repository, branch string) string {
	return g.write(repository, branch, rand.Text(), "text")
}

func (g realGitea) OpenFromFork(repository, branch string) {
	g.do("POST /repos/"+repository+"/forks?sudo=alice", `{"name": "fork"}`, nil)
	g.do("POST /repos/"+repository+"/pulls", fmt.Sprintf(`{"title": "From a fork", "base": "main", "head": "alice:%s"}`, branch), nil)
}

// Merge tries until Gitea has looked for conflicts.
func (g realGitea) Merge(repository string, number int) {
	for {
		_, err := g.try(fmt.Sprintf("POST /repos/%s/pulls/%d/merge", repository, number), `{"Do": "merge", "delete_branch_after_merge": true}`)
		if err == nil {
			return
		}
		if !strings.Contains(err.Error(), "try again later") {
			panic(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (g realGitea) SetStatus(repository, commit, name string, state forge.CheckState) {
	states := map[forge.CheckState]string{forge.Pending: "pending", forge.Passed: "success", forge.Failed: "failure"}
	g.do("POST /repos/"+repository+"/statuses/"+commit, fmt.Sprintf(`{"context": %q, "state": %q}`, name, states[state]), nil)
}

func (g realGitea) Reviewers(repository string, number int) (names []string) {
	var pull struct {
		Users []struct{ Login string } `json:"requested_reviewers"`
		Teams []struct{ Name string }  `json:"requested_reviewers_teams"`
	}
	g.do(fmt.Sprintf("GET /repos/%s/pulls/%d", repository, number), "", &pull)
	for _, user := range pull.Users {
		names = append(names, user.Login)
	}
	for _, team := range pull.Teams {
		names = append(names, strings.ToLower(team.Name))
	}
	slices.Sort(names)
	return names
}

func (g realGitea) FailJob(repository, branch, log string) string {
	commit := g.write(repository, branch, workflow, "name: ci\non: push\njobs:\n  test:\n    runs-on: test\n    steps:\n      - {name: compile, run: make}\n")
	if err := g.Server.FailJob(g.t.Context(), repository, log); err != nil {
		panic(err)
	}
	return commit
}

// gitStatus returns the answer to the first request of a fetch (upload) or a push (receive), with the login for api.
func gitStatus(t *testing.T, client forge.Forge, url, service string) int {
	t.Helper()
	login, err := client.GitLogin(t.Context(), api)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+".git/info/refs?service=git-"+service+"-pack", nil)
	must(t, err)
	request.Header.Set("Authorization", login.Header())
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustBe(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func errOf[T any](_ T, err error) error { return err }

func each[Item, Part any](items []Item, part func(Item) Part) (parts []Part) {
	for _, item := range items {
		parts = append(parts, part(item))
	}
	return parts
}

func connect(t *testing.T, newForge func(forge.Options) (forge.Forge, error), options forge.Options) forge.Forge {
	t.Helper()
	client, err := newForge(options)
	must(t, err)
	return client
}

// checksOf returns the checks, and each as "name state".
func checksOf(t *testing.T, client forge.Forge, commit string) ([]forge.Check, []string) {
	t.Helper()
	checks, err := client.Checks(t.Context(), api, commit)
	must(t, err)
	return checks, each(checks, func(c forge.Check) string { return c.Name + " " + string(c.State) })
}

// await gives up only so that a broken test ends.
func await[T any](t *testing.T, values <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(2 * time.Minute):
		t.Fatal("nothing came")
	}
	return value
}
