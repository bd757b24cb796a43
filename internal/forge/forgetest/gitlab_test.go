package forgetest_test

import (
	"testing"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/forgetest"
	"github.com/caulk-project/caulk/internal/forge/gitlab"
)

// newGitLab has one merge request, at commit.
func newGitLab(t *testing.T) (server *forgetest.GitLab, client forge.Forge, commit string) {
	server = forgetest.NewGitLab(t)
	server.ShortenPages(pageSize)
	server.Create(api)
	server.Push(api, "main")
	client, commit = connect(t, gitlab.New, server.Options()), server.Push(api, branch)
	must(t, errOf(client.Open(t.Context(), api, branch, "main", forge.Content{Title: "Upgrade"})))
	return server, client, commit
}

func TestGitLabPipelines(t *testing.T) {
	type run = forgetest.Pipeline
	type jobs = []forgetest.Job
	test := func(state forge.CheckState) jobs { return jobs{{Name: "test", State: state}} }
	for name, c := range map[string]struct {
		runs []run
		want []string
	}{
		"every state": {[]run{{Jobs: jobs{
			{Name: "e", State: forge.Broken}, {Name: "a", State: forge.Passed}, {Name: "c", State: forge.Pending}, {Name: "b", State: forge.Skipped},
			{Name: "d", State: forge.Failed}, {Name: "f", State: forge.Failed, MayFail: true},
		}}}, []string{"a passed", "b skipped", "c pending", "d failed", "e broken", "f skipped"}},
		"a new pipeline replaces the old": {[]run{{Jobs: test(forge.Failed)}, {Jobs: test(forge.Passed)}}, []string{"test passed"}},
		"a branch's and a request's":      {[]run{{Jobs: test(forge.Failed)}, {Pull: 1, Jobs: jobs{{Name: "lint", State: forge.Passed}}}}, []string{"lint passed", "test failed"}},
		"merged results":                  {[]run{{Pull: 1, MergedResults: true, Jobs: test(forge.Failed)}}, []string{"test failed"}},
		"broken settings":                 {[]run{{State: forge.Failed}}, []string{"pipeline failed"}},
		"another project's pipeline":      {[]run{{Jobs: jobs{{Name: "deploy", State: forge.Failed, Bridge: true}}}}, []string{"deploy failed"}},
		"children": {[]run{{Jobs: jobs{
			{Name: "a", State: forge.Passed, Bridge: true, Children: test(forge.Failed)}, {Name: "b", State: forge.Failed, Bridge: true, MayFail: true, Children: test(forge.Failed)},
		}}}, []string{"a / test failed", "b / test skipped"}},
	} {
		t.Run(name, func(t *testing.T) {
			server, client, commit := newGitLab(t)
			for _, r := range c.runs {
				r.Commit = commit
				server.Run(api, r)
			}
			server.SetStatus(api, commit, "wider", forge.Pending)
			_, states := checksOf(t, client, commit)
			same(t, states, append(c.want, "wider pending"))
			_, states = checksOf(t, client, server.Push(api, branch))
			same(t, states, nil)
		})
	}
}

func TestGitLabRetriesABridgeOnce(t *testing.T) {
	server, client, commit := newGitLab(t)
	server.Run(api, forgetest.Pipeline{Commit: commit, Jobs: []forgetest.Job{{Name: "deploy", State: forge.Failed, Bridge: true}}})
	checks, _ := checksOf(t, client, commit)
	mustBe(t, errOf(client.Log(t.Context(), api, checks[0])), forge.ErrUnsupported)
	must(t, client.Rerun(t.Context(), api, checks[0]))
	mustBe(t, client.Rerun(t.Context(), api, checks[0]), forge.ErrInvalid)
}

func TestGitLabSubgroups(t *testing.T) {
	server, client, _ := newGitLab(t)
	const deep = "acme/team/web.site"
	server.Create(deep)
	for group, want := range map[string][]string{"acme": {api, deep}, "acme/team": {deep}} {
		found, err := client.Repositories(t.Context(), group)
		must(t, err)
		same(t, each(found, func(r forge.Repository) string { return r.Name }), want)
	}
	checks, err := client.Checks(t.Context(), deep, standIn{server.Server}.FailJob(deep, "main", "the log"))
	must(t, err)
	log, err := client.Log(t.Context(), deep, checks[0])
	must(t, err)
	same(t, log, "the log")
}

func TestGitLabRefusesALabelThatItWouldSplit(t *testing.T) {
	_, client, _ := newGitLab(t)
	mustBe(t, client.Label(t.Context(), api, 1, []string{"a,b"}), forge.ErrInvalid)
}
