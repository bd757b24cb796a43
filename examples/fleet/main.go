// Command fleet starts a small company on loopback, with a Gitea, a registry, a CI runner
// and one vulnerable service, and has `caulk serve` look after it. `make demo-fleet` runs it.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/git/giteatest"
	"github.com/caulk-project/caulk/internal/text"
)

const checks = `go vet ./...
go test ./...
`

// flaky fails once on a pull request, as a runner with a bad network would.
const flaky = `if [ "$BRANCH" != main ] && [ ! -e "$STATE/flaked" ]; then
	touch "$STATE/flaked"
	echo "fetching the test data: TLS handshake timeout"
	exit 1
fi
`

const build = `CGO_ENABLED=0 go build -buildvcs=false -o "$ROOT/greeter" .
`

const settings = `forges:
  gitea: {kind: gitea, url: %q, token: {file: token}, webhook_secret: {file: hook-key}}
dashboard: {token: {file: dashboard-token}}
pull_requests: {labels: [security]}
fleet:
  listen: %q
  interval: 15s
  registries: [{host: %q}]
  ci: {poll: 10s, start: 30s, logs: [{url: %q}]}
  notify: [{slack: {file: slack-url}}]
`

const guide = `
The scene is running. Within a few minutes caulk scans the image, finds its source, proves a
fix, opens a pull request, runs a flaky check again, and says that it is green.

  Dashboard      http://%[6]s/signin#token=%[7]s
  Pull requests  %[1]s/acme/greeter/pulls
  Sign in as     reviewer, with the password %[2]s
  Notices        tail -f %[3]s
  The fleet      %[4]s --config %[5]s fleet status
                 and likewise: fleet changes, fleet findings, fleet audit, stop --all
  Metrics        http://%[6]s/metrics

Merge the pull request. CI then ships a new image, and its findings close. Ctrl-C ends it all.

`

func main() {
	caulk := flag.String("caulk", "bin/caulk", "the binary")
	tools := flag.String("tools", ".tools", "where Gitea, runsc and the advisories are")
	project := flag.String("project", "examples/greeter", "a vulnerable Go program")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := play(ctx, *caulk, *tools, *project)
	if stop(); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func play(ctx context.Context, caulk, tools, project string) error {
	tools, err := filepath.Abs(tools)
	dir := filepath.Join(tools, "demo-fleet")
	if err := errors.Join(err, disk.RemoveAll(dir), disk.RemoveAll(filepath.Join(tools, "data", "fleet"))); err != nil {
		return err
	}
	scene, err := fleettest.Start(context.WithoutCancel(ctx), tools, dir, os.Environ())
	if err != nil {
		return err
	}
	defer scene.Close()
	address, err := fleettest.FreeAddress(ctx)
	password, key, door, config := rand.Text(), rand.Text(), rand.Text(), filepath.Join(dir, "config.yaml")
	err = errors.Join(err, os.CopyFS(filepath.Join(dir, "greeter"), os.DirFS(project)), os.RemoveAll(filepath.Join(dir, "greeter", "Dockerfile"))) // its base is in a registry
	for name, content := range map[string]string{
		"greeter/ci/test.sh": checks, "greeter/ci/integration.sh": flaky, "greeter/ci/image": build, "token": scene.Gitea.Token, "hook-key": key, "slack-url": scene.Inbox.URL + "/slack",
		"dashboard-token": door, "notices.jsonl": "", "config.yaml": fmt.Sprintf(settings, scene.Gitea.URL, address, scene.Registry.Address, scene.Runner.Logs.URL),
	} {
		err = errors.Join(err, disk.Write(filepath.Join(dir, name), []byte(content)))
	}
	if err := errors.Join(err, scene.Hook(ctx, address, key), fleettest.Publish(ctx, scene.Gitea, filepath.Join(dir, "greeter"), "acme/greeter", "main"), addReviewer(ctx, scene.Gitea, password)); err != nil {
		return err
	}
	fmt.Printf(guide, scene.Gitea.URL, password, scene.Inbox.File, "CAULK_HOME="+text.ShellWord(tools)+" "+caulk, text.ShellWord(config), address, door)
	serve := exec.CommandContext(ctx, caulk, "serve", "--config", config)
	serve.Env, serve.Stdout, serve.Stderr = append(os.Environ(), "CAULK_HOME="+tools), os.Stdout, os.Stderr
	serve.Cancel = func() error { return serve.Process.Signal(syscall.SIGTERM) }
	err = serve.Run()
	return cmp.Or(ctx.Err(), err)
}

func addReviewer(ctx context.Context, gitea *giteatest.Server, password string) error {
	_, err := gitea.API(ctx, http.MethodPost, "/admin/users", fmt.Sprintf(`{"username": "reviewer", "email": "reviewer@example.com", "password": %q, "must_change_password": false}`, password))
	if err == nil {
		_, err = gitea.API(ctx, http.MethodPut, "/repos/acme/greeter/collaborators/reviewer", `{"permission": "admin"}`)
	}
	return err
}
