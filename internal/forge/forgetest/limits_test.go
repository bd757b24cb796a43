package forgetest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/forgetest"
	"github.com/caulk-project/caulk/internal/forge/github"
	"github.com/caulk-project/caulk/internal/forge/gitlab"
)

func TestARateLimitStopsAtOnceAndLeavesNoDuplicate(t *testing.T) {
	hub, bare, app, secondary, lab := forgetest.NewGitHub(t), forgetest.NewGitHub(t), forgetest.NewGitHub(t), forgetest.NewGitHub(t), forgetest.NewGitLab(t)
	for name, c := range map[string]struct {
		server      *forgetest.Server
		client      forge.Forge
		limit       func(int, time.Duration)
		named, want time.Duration
	}{
		"GitHub":                  {hub.Server, connect(t, github.New, hub.Options()), hub.Limit, time.Hour, time.Hour},
		"GitHub App":              {app.Server, connect(t, github.New, app.Install(forgetest.AllPermissions())), app.Limit, time.Hour, time.Hour},
		"secondary":               {secondary.Server, connect(t, github.New, secondary.Options()), secondary.LimitSecondary, 10 * time.Minute, 10 * time.Minute},
		"secondary, with no time": {bare.Server, connect(t, github.New, bare.Options()), bare.LimitSecondary, 0, time.Minute},
		"GitLab":                  {lab.Server, connect(t, gitlab.New, lab.Options()), lab.Limit, time.Hour, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			limited := func(after int, do func() error) {
				t.Helper()
				c.limit(after, c.named)
				defer c.server.LiftLimit()
				asked, start := len(c.server.Requests()), time.Now()
				err := do()
				if limit, ok := errors.AsType[forge.RateLimit](err); !ok || limit.Until.Before(start.Add(c.want)) || limit.Until.After(time.Now().Add(c.want)) {
					t.Errorf("got %v, want a limit of %v", err, c.want)
				}
				same(t, len(c.server.Requests())-asked, after+1)
			}
			c.server.ShortenPages(pageSize)
			c.server.Create(api)
			c.server.Push(api, "main")
			for _, from := range []string{"a", "b", "c"} {
				c.server.Push(api, from)
				open := func() error { return errOf(c.client.Open(t.Context(), api, from, "main", forge.Content{Title: from})) }
				limited(0, open)
				must(t, open())
			}
			limited(1, func() error {
				pulls, err := c.client.OpenPulls(t.Context(), api)
				same(t, pulls, nil)
				return err
			})
			pulls, err := c.client.OpenPulls(t.Context(), api)
			must(t, err)
			same(t, each(pulls, func(p forge.Pull) string { return p.Title }), []string{"c", "b", "a"})
		})
	}
}
