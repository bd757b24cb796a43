package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/caulk-project/caulk/internal/fleet/fleettest"
)

// scriptFleet is a script's scene, and the caulk processes that it has spawned.
type scriptFleet struct {
	*fleettest.Scene
	services  map[string]*fleettest.Service
	processes map[string]*exec.Cmd
}

func fleetOf(ts *testscript.TestScript) *scriptFleet { return serverOf(ts).fleet }

func environ(ts *testscript.TestScript) []string {
	ts.Check(ts.Exec("env", "-0"))
	return strings.Split(strings.TrimSuffix(ts.ReadFile("stdout"), "\x00"), "\x00")
}

// Scene starts Gitea at $GITEA, a registry at $REGISTRY, a CI runner with logs at $LOGS, and listeners at $SLACK
// and $WEBHOOK that write $NOTICES. Gitea's webhooks go to $LISTEN. With $SCALE, it sets $DATABASE and $BUCKET too.
func (commands) Scene(ts *testscript.TestScript, _ bool, _ []string) {
	ctx := context.Background()
	scene, err := fleettest.Start(ctx, ts.Getenv("TOOLS"), ts.MkAbs(".scene"), environ(ts))
	ts.Check(err)
	ts.Defer(scene.Close)
	f := &scriptFleet{scene, map[string]*fleettest.Service{}, map[string]*exec.Cmd{}}
	serverOf(ts).fleet = f
	address, err := fleettest.FreeAddress(ctx)
	ts.Check(errors.Join(err, scene.Hook(ctx, address, "key-of-the-hook")))
	for name, value := range map[string]string{
		"GITEA": scene.Gitea.URL, "FORGE": strings.TrimPrefix(scene.Gitea.URL, "http://"), "TOKEN": scene.Gitea.Token, "HOOK_KEY": "key-of-the-hook", "LISTEN": address,
		"REGISTRY": scene.Registry.Address, "LOGS": scene.Runner.Logs.URL, "SLACK": scene.Inbox.URL + "/slack", "WEBHOOK": scene.Inbox.URL + "/hook", "NOTICES": scene.Inbox.File,
		"AWS_ACCESS_KEY_ID": fleettest.S3User, "AWS_SECRET_ACCESS_KEY": fleettest.S3Key,
	} {
		ts.Setenv(name, value)
	}
	if ts.Getenv("SCALE") == "" {
		return
	}
	for name, start := range map[string]func() (*fleettest.Service, error){
		"DATABASE": func() (*fleettest.Service, error) { return fleettest.StartPostgreSQL(ctx) },
		"BUCKET":   func() (*fleettest.Service, error) { return fleettest.StartS3(ctx, ts.Getenv("TOOLS")) },
	} {
		f.services[name], err = start()
		ts.Check(err)
		ts.Defer(f.services[name].Close)
		ts.Setenv(name, f.services[name].URL)
	}
}

// Provider makes the scene's Gitea an OIDC provider for $CLIENT, and adds ann, with $PASSWORD, to the team acme:security.
func (commands) Provider(ts *testscript.TestScript, _ bool, _ []string) {
	ctx, gitea := context.Background(), fleetOf(ts).Gitea
	ts.Check(gitea.Reconfigure(ctx, "[oauth2]\nENABLED = true\nJWT_SIGNING_ALGORITHM = ES256\n"))
	call := func(method, path, body string) gjson.Result {
		answer, err := gitea.API(ctx, method, path, body)
		ts.Check(err)
		return gjson.ParseBytes(answer)
	}
	ts.Setenv("PASSWORD", "only-for-this-test")
	call(http.MethodPost, "/admin/users", `{"username": "ann", "email": "ann@example.com", "password": "only-for-this-test", "must_change_password": false}`)
	team := call(http.MethodPost, "/orgs/acme/teams", `{"name": "security", "permission": "read", "units": ["repo.code"]}`)
	call(http.MethodPut, "/teams/"+team.Get("id").String()+"/members/ann", "")
	client := call(http.MethodPost, "/user/applications/oauth2", fmt.Sprintf(`{"name": "caulk", "confidential_client": true, "redirect_uris": ["http://%s/signin/callback"]}`, ts.Getenv("LISTEN")))
	ts.Setenv("CLIENT", client.Get("client_id").String())
	ts.Setenv("CLIENT_SECRET", client.Get("client_secret").String())
}

// Service NAME up|down ends the server behind $NAME abruptly, or starts it again.
func (commands) Service(ts *testscript.TestScript, _ bool, args []string) {
	if service := fleetOf(ts).services[args[0]]; args[1] == "down" {
		service.Down()
	} else {
		ts.Check(service.Up(context.Background()))
	}
}

// Push DIR [BRANCH] commits a directory, and pushes it to the repository of its name.
func (commands) Push(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(fleettest.Publish(context.Background(), fleetOf(ts).Gitea, ts.MkAbs(args[0]), "acme/"+args[0], append(args, "main")[1]))
}

// Merge REPOSITORY NUMBER merges a pull request, as a person.
func (commands) Merge(ts *testscript.TestScript, _ bool, args []string) {
	number, err := strconv.Atoi(args[1])
	ts.Check(errors.Join(err, fleettest.Merge(context.Background(), fleetOf(ts).Gitea, "acme/"+args[0], number)))
}

// Get URL prints an answer. One that starts with / is from Gitea's API.
func (commands) Get(ts *testscript.TestScript, _ bool, args []string) {
	if strings.HasPrefix(args[0], "/") {
		answer, err := fleetOf(ts).Gitea.API(context.Background(), http.MethodGet, args[0], "")
		ts.Check(err)
		_, _ = ts.Stdout().Write(answer)
		return
	}
	response, err := http.Get(args[0])
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
}

// Spawn NAME ARG... starts caulk, with its log in NAME.log. With $SCALE it has a home of its own, as on another machine.
func (commands) Spawn(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.OpenFile(ts.MkAbs(args[0]+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ts.Check(err)
	defer log.Close()
	bin, _, _ := strings.Cut(ts.Getenv("PATH"), string(filepath.ListSeparator))
	cmd := exec.Command(filepath.Join(bin, "caulk"), append(args[1:], "--config", filepath.Join(ts.Getenv("CAULK_HOME"), "config.yaml"))...)
	if cmd.Env, cmd.Stdout, cmd.Stderr = environ(ts), log, log; ts.Getenv("SCALE") != "" {
		cmd.Env = append(cmd.Env, "CAULK_HOME="+ts.Getenv("CAULK_HOME")+"-"+args[0])
	}
	ts.Check(cmd.Start())
	fleetOf(ts).processes[args[0]] = cmd
	ts.Defer(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		ts.Logf("%s:\n%s", args[0], ts.ReadFile(log.Name()))
	})
}

// End NAME has a spawned process shut down, which it must do with status 0.
func (commands) End(ts *testscript.TestScript, _ bool, args []string) {
	cmd := fleetOf(ts).processes[args[0]]
	ts.Check(errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()))
}

// Killat TEXT NAME... sends SIGKILL to the first of some spawned processes whose log holds TEXT.
func (commands) Killat(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(fleettest.Eventually(context.Background(), func() error {
		for _, name := range args[1:] {
			if cmd := fleetOf(ts).processes[name]; strings.Contains(ts.ReadFile(name+".log"), args[0]) {
				_, _ = cmd.Process.Kill(), cmd.Wait()
				return nil
			}
		}
		return fmt.Errorf("no log holds %q", args[0])
	}))
}

// Until PATTERN PROGRAM ARG... repeats a command until its output matches.
func (commands) Until(ts *testscript.TestScript, _ bool, args []string) {
	pattern, err := regexp.Compile(args[0])
	ts.Check(err)
	ts.Check(fleettest.Eventually(context.Background(), func() error {
		cmd := exec.Command("sh", append([]string{"-c", `exec "$@"`, "sh"}, args[1:]...)...)
		cmd.Env = []string{"PATH=" + ts.Getenv("PATH"), "CAULK_HOME=" + ts.Getenv("CAULK_HOME"), "DATABASE=" + ts.Getenv("DATABASE")}
		if output, _ := cmd.CombinedOutput(); !pattern.Match(output) {
			time.Sleep(time.Second / 2)
			return fmt.Errorf("the output never matched:\n%s", output)
		}
		return nil
	}))
}
