// Package fleettest sets up what a fleet works with, all on loopback: a real Gitea and
// registry, a small CI runner, a listener for notices, PostgreSQL and an S3 server.
package fleettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/caulk-project/caulk/internal/git/giteatest"
	"github.com/caulk-project/caulk/internal/image/imagetest"
	"github.com/caulk-project/caulk/internal/secret"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Scene is a company's forge, registry, CI and chat.
type Scene struct {
	Gitea    *giteatest.Server
	Registry *imagetest.Registry
	Runner   *Runner
	Inbox    *Inbox

	shipped map[string]int
}

// Start keeps its files in dir. The runner's scripts get env.
func Start(ctx context.Context, tools, dir string, env []string) (_ *Scene, err error) {
	s := &Scene{Inbox: StartInbox(filepath.Join(dir, "notices.jsonl")), shipped: map[string]int{}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	program, err := giteatest.Find(tools)
	if err == nil {
		s.Gitea, err = giteatest.Start(ctx, program, giteatest.Options{})
	}
	if err == nil {
		err = s.Gitea.Reconfigure(ctx, "[webhook]\nALLOWED_HOST_LIST = loopback\n[service]\nREQUIRE_SIGNIN_VIEW = false\n")
	}
	if err == nil {
		s.Registry, err = imagetest.Start(filepath.Join(dir, "registry"), "")
	}
	if err != nil {
		return nil, err
	}
	s.Runner = StartRunner(s.Gitea, filepath.Join(dir, "runner"), env, s.ship)
	return s, nil
}

// Close ends all servers.
func (s *Scene) Close() {
	if s.Runner != nil {
		s.Runner.Close()
	}
	if s.Registry != nil {
		s.Registry.Stop()
	}
	if s.Gitea != nil {
		_ = s.Gitea.Close()
	}
	s.Inbox.Close()
}

// Hook has Gitea send the organisation's events to a caulk that listens at address.
func (s *Scene) Hook(ctx context.Context, address, key string) error {
	_, err := s.Gitea.API(ctx, http.MethodPost, "/orgs/"+giteatest.Organisation+"/hooks", fmt.Sprintf(
		`{"type": "gitea", "active": true, "events": ["push", "pull_request", "status"], "config": {"url": "http://%s/hooks/gitea", "content_type": "json", "secret": %q}}`, address, key))
	return err
}

// ship pushes a directory as the next version of a repository's image.
func (s *Scene) ship(repository, root string) error {
	files, err := imagetest.ReadFiles(root)
	var img v1.Image
	if err == nil {
		img, err = imagetest.Build(nil, imagetest.Layer{Instruction: "COPY . /", Files: files})
	}
	if err == nil {
		img, err = mutate.Config(img, v1.Config{Labels: map[string]string{"org.opencontainers.image.source": s.Gitea.URL + "/" + repository}})
	}
	if err == nil {
		_, err = s.Registry.Push(fmt.Sprintf("%s:1.0.%d", repository, s.shipped[repository]), img)
		s.shipped[repository]++
	}
	return err
}

// Git runs git in dir, as Gitea's user.
func Git(ctx context.Context, gitea *giteatest.Server, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{
		"-c", "user.name=" + giteatest.User, "-c", "user.email=" + giteatest.User + "@example.com", "-c", "init.defaultBranch=main", "-c", "commit.gpgSign=false",
		"-c", "http.extraHeader=Authorization: " + secret.NewLogin(giteatest.User, gitea.Token).BasicAuth(),
	}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// Publish commits all that is in dir, and pushes it to a branch of a repository, which need not exist.
func Publish(ctx context.Context, gitea *giteatest.Server, dir, repository, branch string) error {
	for _, args := range [][]string{
		{"init", "--quiet"}, {"config", "remote.origin.url", gitea.URL + "/" + repository + ".git"}, {"add", "--all"},
		{"commit", "--quiet", "--allow-empty", "--message", "Work on it"}, {"push", "--quiet", "origin", "HEAD:refs/heads/" + branch},
	} {
		if _, err := Git(ctx, gitea, dir, args...); err != nil {
			return err
		}
	}
	// Gitea's API learns of a push a little later.
	head, err := Git(ctx, gitea, dir, "rev-parse", "HEAD")
	if err != nil {
		return err
	}
	return Eventually(ctx, func() error {
		answer, err := gitea.API(ctx, http.MethodGet, "/repos/"+repository+"/branches/"+branch, "")
		about, aboutErr := gitea.API(ctx, http.MethodGet, "/repos/"+repository, "")
		if !bytes.Contains(answer, []byte(head)) || !bytes.Contains(about, []byte(`"empty":false`)) {
			return errors.Join(err, aboutErr, errors.New("the push has not arrived"))
		}
		return nil
	})
}

// Merge does what only a person may.
func Merge(ctx context.Context, gitea *giteatest.Server, repository string, number int) error {
	return Eventually(ctx, func() error { // Gitea refuses while it checks for conflicts
		pull := fmt.Sprintf("/repos/%s/pulls/%d", repository, number)
		_, _ = gitea.API(ctx, http.MethodGet, pull, "") // which starts a check that it has put off
		_, err := gitea.API(ctx, http.MethodPost, pull+"/merge", `{"Do": "squash"}`)
		return err
	})
}

// Eventually tries until there is no error, and returns the last one after three minutes.
func Eventually(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := try(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}
