package forgetest_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/forgetest"
	"github.com/caulk-project/caulk/internal/forge/github"
	"github.com/caulk-project/caulk/internal/secret"
)

func newGitHub(t *testing.T) (server *forgetest.GitHub, commit string) {
	server = forgetest.NewGitHub(t)
	server.ShortenPages(pageSize)
	server.Create(api)
	server.Create("acme/web")
	return server, server.Push(api, "main")
}

func TestAppTokensHoldNoMoreThanIsNeeded(t *testing.T) {
	type rights = forgetest.Permissions
	generous := forgetest.AllPermissions()
	generous["administration"], generous["checks"], generous["workflows"] = "write", "write", "write"
	for name, c := range map[string]struct {
		granted, api, git rights
		readOnly          bool
		push              int
	}{
		"writing": {
			granted: generous, push: http.StatusOK,
			api: rights{"metadata": "read", "contents": "read", "pull_requests": "write", "checks": "read", "statuses": "read", "actions": "write", "members": "read"},
			git: rights{"metadata": "read", "contents": "write", "workflows": "write"},
		},
		"reading": {
			granted: generous, readOnly: true, push: http.StatusForbidden,
			api: rights{"metadata": "read", "contents": "read", "pull_requests": "read", "checks": "read", "statuses": "read", "actions": "read"},
			git: rights{"metadata": "read", "contents": "read"},
		},
		"little granted": {
			granted: rights{"metadata": "read", "contents": "read"}, push: http.StatusForbidden,
			api: rights{"metadata": "read", "contents": "read"}, git: rights{"metadata": "read", "contents": "read"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server, _ := newGitHub(t)
			options := server.Install(c.granted)
			options.ReadOnly = c.readOnly
			client := connect(t, github.New, options)
			same(t, server.Requests(), nil)
			must(t, errOf(client.Head(t.Context(), api, "main")))
			same(t, gitStatus(t, client, server.URL+"/acme/api", "receive"), c.push)
			same(t, gitStatus(t, client, server.URL+"/acme/web", "upload"), http.StatusNotFound)
			must(t, errOf(client.Repositories(t.Context(), "builder")))
			issued := server.Issued()
			same(t, each(issued, func(token forgetest.IssuedToken) rights { return token.Permissions }), []rights{c.api, c.git, {"metadata": "read"}})
			same(t, each(issued, func(token forgetest.IssuedToken) []string { return token.Repositories }), [][]string{{"api"}, {"api"}, nil})
		})
	}
}

func TestAppTokensAreSharedAndRenewed(t *testing.T) {
	server, _ := newGitHub(t)
	client := connect(t, github.New, server.Install(forgetest.AllPermissions()))
	read := func() error { return errOf(client.Head(t.Context(), api, "main")) }
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() { mustBe(t, read(), nil) })
	}
	readers.Wait()
	same(t, len(server.Issued()), 1)

	server.Revoke()
	server.SetTokenLife(10 * time.Minute)
	mustBe(t, read(), forge.ErrDenied)
	must(t, read())
	same(t, len(server.Issued()), 2)
	must(t, read())
	same(t, len(server.Issued()), 3)
}

func TestAnAppThatCannotLogIn(t *testing.T) {
	server, _ := newGitHub(t)
	good := server.Install(forgetest.AllPermissions())
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	otherID, otherKey := good, good
	otherID.App.ID++
	otherKey.App.Key = secret.NewToken(string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	for _, options := range []forge.Options{otherID, otherKey} {
		mustBe(t, errOf(connect(t, github.New, options).Repository(t.Context(), api)), forge.ErrDenied)
	}
	server.Create("alice/own")
	_, err = connect(t, github.New, good).Repository(t.Context(), "alice/own")
	if !errors.Is(err, forge.ErrNotFound) || !strings.Contains(err.Error(), "install the app") {
		t.Errorf("where it is not installed: %v", err)
	}
}

func TestGitHubWorkflows(t *testing.T) {
	type run = forgetest.Pipeline
	test := func(state forge.CheckState) []forgetest.Job { return []forgetest.Job{{Name: "test", State: state}} }
	for name, c := range map[string]struct {
		runs []run
		want []string
	}{
		"every state": {[]run{{Workflow: "a", Jobs: []forgetest.Job{
			{Name: "e", State: forge.Broken}, {Name: "a", State: forge.Passed}, {Name: "c", State: forge.Pending}, {Name: "b", State: forge.Skipped}, {Name: "d", State: forge.Failed},
		}}}, []string{"a passed", "b skipped", "c pending", "d failed", "e broken"}},
		"a new run replaces the old":  {[]run{{Workflow: "a", Jobs: test(forge.Broken)}, {Workflow: "a", Jobs: test(forge.Passed)}}, []string{"test passed"}},
		"one name in two workflows":   {[]run{{Workflow: "a", Jobs: test(forge.Failed)}, {Workflow: "b", Jobs: test(forge.Passed)}}, []string{"test failed", "test passed"}},
		"a push and a pull request":   {[]run{{Workflow: "a", Jobs: test(forge.Failed)}, {Workflow: "a", Pull: 1, Jobs: test(forge.Passed)}}, []string{"test failed", "test passed"}},
		"jobs that are yet to appear": {[]run{{Workflow: "a", State: forge.Pending, Jobs: test(forge.Passed)}}, []string{"a pending", "test passed"}},
		"a run that cannot start":     {[]run{{Workflow: "a", State: forge.Failed}}, []string{"a failed"}},
	} {
		t.Run(name, func(t *testing.T) {
			server, commit := newGitHub(t)
			for _, r := range c.runs {
				r.Commit = commit
				server.Run(api, r)
			}
			_, states := checksOf(t, connect(t, github.New, server.Options()), commit)
			same(t, states, c.want)
		})
	}
}

func TestGitHubChecksWithoutTheRightToActions(t *testing.T) {
	server, _ := newGitHub(t)
	commit := standIn{server.Server}.FailJob(api, "main", "log")
	granted := forgetest.AllPermissions()
	delete(granted, "actions")
	client := connect(t, github.New, server.Install(granted))
	checks, states := checksOf(t, client, commit)
	same(t, states, []string{"test failed"})
	mustBe(t, errOf(client.Log(t.Context(), api, checks[0])), forge.ErrDenied)
}

func TestGitHubRerunsOneJobOfARunAtATime(t *testing.T) {
	server, commit := newGitHub(t)
	server.Run(api, forgetest.Pipeline{Commit: commit, Workflow: workflow, Jobs: []forgetest.Job{{Name: "a", State: forge.Failed}, {Name: "b", State: forge.Failed}}})
	client := connect(t, github.New, server.Options())
	checks, _ := checksOf(t, client, commit)
	must(t, client.Rerun(t.Context(), api, checks[0]))
	mustPass(t, client.Rerun(t.Context(), api, checks[1]))
	checks, _ = checksOf(t, client, commit)
	mustBe(t, errOf(client.Log(t.Context(), api, checks[0])), forge.ErrUnsupported)
}
