package fleettest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/git/giteatest"
)

// Runner is a CI server. For each new head of a branch it runs every ci/*.sh as a check, and posts
// its status with a link to the log. If main passes, ci/image fills a directory that is then shipped.
// Scripts run on the host, so it is only for code that the caller has written.
type Runner struct {
	// Logs serves each check's output.
	Logs *httptest.Server

	gitea *giteatest.Server
	dir   string
	env   []string
	ship  func(repository, root string) error
	seen  map[string]bool
	stop  func()
}

// StartRunner polls the organisation's repositories until it is closed.
func StartRunner(gitea *giteatest.Server, dir string, env []string, ship func(repository, root string) error) *Runner {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	r := &Runner{Logs: httptest.NewServer(http.FileServer(http.Dir(filepath.Join(dir, "logs")))), gitea: gitea, dir: dir, env: env, ship: ship, seen: map[string]bool{}}
	r.stop = func() {
		cancel()
		<-ended
	}
	go func() {
		defer close(ended)
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			if err := r.poll(ctx); err != nil && ctx.Err() == nil {
				fmt.Fprintln(os.Stderr, "the CI runner:", err)
			}
		}
	}()
	return r
}

// Close ends it.
func (r *Runner) Close() {
	r.stop()
	r.Logs.Close()
}

func (r *Runner) get(ctx context.Context, path string, into any) error {
	answer, err := r.gitea.API(ctx, http.MethodGet, path, "")
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

func (r *Runner) poll(ctx context.Context) error {
	var repositories []struct {
		Name string `json:"full_name"`
	}
	err := r.get(ctx, "/orgs/"+giteatest.Organisation+"/repos", &repositories)
	for _, repository := range repositories {
		var branches []struct {
			Name   string
			Commit struct{ ID string }
		}
		err = errors.Join(err, r.get(ctx, "/repos/"+repository.Name+"/branches", &branches))
		for _, branch := range branches {
			if key := repository.Name + branch.Commit.ID; !r.seen[key] {
				r.seen[key] = true
				err = errors.Join(err, r.build(ctx, repository.Name, branch.Name, branch.Commit.ID))
			}
		}
	}
	return err
}

func (r *Runner) build(ctx context.Context, repository, branch, commit string) error {
	work := filepath.Join(r.dir, "work")
	if err := errors.Join(disk.RemoveAll(work), os.MkdirAll(filepath.Join(work, "root"), 0o700), os.MkdirAll(filepath.Join(r.dir, "logs"), 0o700)); err != nil {
		return err
	}
	source := filepath.Join(work, "source")
	_, err := Git(ctx, r.gitea, work, "clone", "--quiet", r.gitea.URL+"/"+repository+".git", source)
	if err == nil {
		_, err = Git(ctx, r.gitea, source, "checkout", "--quiet", commit)
	}
	scripts, _ := fs.Glob(os.DirFS(source), "ci/*.sh")
	post := func(script, state string) {
		name := strings.TrimSuffix(path.Base(script), ".sh")
		_, postErr := r.gitea.API(ctx, http.MethodPost, "/repos/"+repository+"/statuses/"+commit,
			fmt.Sprintf(`{"context": %q, "state": %q, "description": "ci/%[1]s.sh", "target_url": "%[3]s/%s-%[1]s.txt"}`, name, state, r.Logs.URL, commit))
		err = errors.Join(err, postErr)
	}
	run := func(script string) bool {
		cmd := exec.CommandContext(ctx, "sh", "-e", script)
		cmd.Dir, cmd.Env, cmd.WaitDelay = source, append(slices.Clip(r.env), "BRANCH="+branch, "ROOT="+filepath.Join(work, "root"), "STATE="+r.dir), time.Second
		output, runErr := cmd.CombinedOutput()
		err = errors.Join(err, disk.Write(filepath.Join(r.dir, "logs", commit+"-"+strings.TrimSuffix(path.Base(script), ".sh")+".txt"), output))
		return runErr == nil
	}
	for _, script := range scripts {
		post(script, "pending")
	}
	isGreen := true
	for _, script := range scripts {
		passed := run(script)
		post(script, map[bool]string{true: "success", false: "failure"}[passed])
		isGreen = isGreen && passed
	}
	if err == nil && isGreen && branch == "main" && run("ci/image") {
		return r.ship(repository, filepath.Join(work, "root"))
	}
	return err
}
