package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/git/giteatest"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

var shared struct {
	once  sync.Once
	gitea *giteatest.Server
	err   error
}

func TestMain(m *testing.M) {
	status := m.Run()
	if shared.gitea != nil {
		_ = shared.gitea.Close()
	}
	os.Exit(status)
}

func sharedGitea(t *testing.T) *giteatest.Server {
	program, err := giteatest.Find("../../.tools")
	if err != nil {
		t.Skip(err)
	}
	shared.once.Do(func() { shared.gitea, shared.err = giteatest.Start(context.Background(), program, giteatest.Options{}) })
	must(t, shared.err)
	return shared.gitea
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// editor is a Machine that scans for real, and stands in for the pipelines: it raises each finding
// in go.mod, and proves nothing. The scripts in cmd/caulk have the real ones.
type editor struct {
	Machine
	dir string
	// before is called as each fix begins.
	before func(context.Context, Task) error
	// after may change a fix's result.
	after func(Task, *report.Fix)
	// ciRepairer stands in for a model.
	ciRepairer func(Task, fix.Breakage) fix.CIRepair
}

func (e *editor) Library() (*advisory.Library, error) {
	return &advisory.Library{Dir: filepath.Join(e.dir, "osv"), IndexDir: filepath.Join(e.dir, "indexes")}, nil
}

func (e *editor) Registries(context.Context) (image.Registries, error) {
	return image.Registries{}, nil
}
func (e *editor) LayerCache() string { return filepath.Join(e.dir, "layers") }

func (e *editor) Open(ctx context.Context, dir string, library *advisory.Library) (scan.Scanner, tree.Tree, error) {
	_, files, err := git.Open(ctx, dir)
	return scan.Scanner{Options: scan.Options{Scope: "."}, Library: library}, files, err
}

func (e *editor) Fix(ctx context.Context, task Task) (result report.Fix, err error) {
	if e.before != nil {
		if err := e.before(ctx, task); err != nil {
			return result, err
		}
	}
	library, _ := e.Library()
	defer library.Close()
	scanner, files, err := e.Open(ctx, task.Source, library)
	found, scanErr := scanner.Scan(ctx, files)
	manifest, readErr := files.Read("go.mod", 1<<20)
	if err = cmp.Or(err, scanErr, readErr, os.MkdirAll(task.Run, 0o700)); err != nil || len(found.Findings) == 0 {
		return result, err
	}
	for _, f := range found.Findings {
		manifest = bytes.Replace(manifest, []byte(f.Package+" "+f.Version), []byte(f.Package+" "+f.FixedIn), 1)
		result.Changes = append(result.Changes, fixer.Move{Package: f.Package, Path: f.Path, From: f.Version, To: f.FixedIn, Clears: []string{f.ID}})
	}
	changed, _ := files.With(tree.Edits{"go.mod": tree.NewFile(tree.Regular, manifest)})
	diff, err := change.Diff(files, changed)
	result.Patch, result.Fixed, result.Files = filepath.Join(task.Run, "patch.diff"), found.Findings, []string{"go.mod"}
	result.Revision = git.Checkout{Root: task.Source, Versioned: true}.Revision(ctx)
	result.Proof = proof.Proof{Verdict: proof.Proven, Steps: []proof.Step{{Name: proof.Vet, Status: proof.Passed}}, Inputs: proof.Inputs{Diff: proof.DigestOf(diff)}}
	if err = cmp.Or(err, disk.Write(result.Patch, diff)); e.after != nil {
		e.after(task, &result)
	}
	return result, err
}

func (e *editor) RepairCI(_ context.Context, task Task, breakage fix.Breakage) (fix.CIRepair, error) {
	if e.ciRepairer == nil {
		return fix.CIRepair{}, ErrNoModel
	}
	return e.ciRepairer(task, breakage), nil
}

// rig is a fleet with an organisation of its own on a real Gitea. caulk reaches that through a proxy, which counts and can refuse.
type rig struct {
	*testing.T
	*editor
	gitea        *giteatest.Server
	owner, name  string
	settingsFile string
	inbox        *fleettest.Inbox
	writes       atomic.Int64
	intercept    atomic.Pointer[func(http.ResponseWriter, *http.Request, http.Handler)]
}

// newRig takes lines for the settings under fleet, and others after them.
func newRig(t *testing.T, settings string) *rig {
	t.Parallel()
	r := &rig{T: t, editor: &editor{dir: t.TempDir()}, gitea: sharedGitea(t), owner: "o" + strings.ToLower(rand.Text()[:10])}
	r.inbox = fleettest.StartInbox(filepath.Join(r.dir, "notices"))
	t.Cleanup(r.inbox.Close)
	target, err := url.Parse(r.gitea.URL)
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet && !strings.HasSuffix(request.URL.Path, "upload-pack") {
			r.writes.Add(1)
		}
		if intercept := r.intercept.Load(); intercept != nil {
			(*intercept)(w, request, forward)
		} else {
			forward.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(proxy.Close)
	r.name, r.settingsFile = strings.TrimPrefix(proxy.URL, "http://")+"/"+r.owner, filepath.Join(r.dir, "config.yaml")
	r.api(http.MethodPost, "/orgs", `{"username": "`+r.owner+`"}`)
	r.write("token", r.gitea.Token)
	r.write("hook", r.inbox.URL)
	r.write("config.yaml", fmt.Sprintf("forges: {home: {kind: gitea, url: %q, token: {file: token}, webhook_secret: {file: token}}}\nfleet:\n  organisations: %s\n  notify: [{webhook: {file: hook}}]\n%s\n",
		proxy.URL, r.name, strings.ReplaceAll(settings, "$OWNER", r.name)))
	r.advise("GO-A", "example.com/a", "HIGH")
	return r
}

func (r *rig) write(name, content string) {
	must(r.T, disk.Write(filepath.Join(r.dir, name), []byte(content)))
}

func (r *rig) addSettings(line string) {
	settings, err := os.ReadFile(r.settingsFile)
	must(r.T, err)
	r.write("config.yaml", string(settings)+line+"\n")
}

// advise says that a module is fixed in v1.0.1.
func (r *rig) advise(id, module, severity string) {
	r.write("osv/Go/"+id+".json", fmt.Sprintf(`{"id": %q, "aliases": ["CVE-%[1]s"], "modified": %q, "database_specific": {"severity": %q}, "affected": [{"package": {"ecosystem": "Go", "name": %q},
		"ranges": [{"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": "1.0.1"}]}]}]}`, id, time.Now().UTC().Format(time.RFC3339), severity, module))
}

func (r *rig) api(method, path, body string) string {
	r.Helper()
	answer, err := r.gitea.API(r.Context(), method, strings.Replace(path, "~", "/repos/"+r.owner, 1), body)
	must(r.T, err)
	return string(answer)
}

// git works in the repository app.
func (r *rig) git(args ...string) string {
	r.Helper()
	out, err := fleettest.Git(r.Context(), r.gitea, filepath.Join(r.dir, "app"), args...)
	must(r.T, err)
	return out
}

// push commits a go.mod with these requirements, or without any what is there.
func (r *rig) push(repository, branch string, requirements ...string) {
	r.Helper()
	if requirements != nil {
		r.write(repository+"/go.mod", "module example.com/app\n\ngo 1.21\n\nrequire (\n\texample.com/"+strings.Join(requirements, "\n\texample.com/")+"\n)\n")
	}
	must(r.T, fleettest.Publish(r.Context(), r.gitea, filepath.Join(r.dir, repository), r.owner+"/"+repository, branch))
}

func (r *rig) controller() *Controller {
	r.Helper()
	operator, err := config.LoadOperator(r.settingsFile, config.Dirs{})
	must(r.T, err)
	c := &Controller{Operator: operator, Machine: r.editor, Work: filepath.Join(r.dir, "work"), Log: slog.New(slog.NewTextHandler(r.Output(), nil))}
	c.Forges, err = connect.Open(r.Context(), operator.Forges)
	must(r.T, err)
	c.Fleet, err = Open(r.Context(), operator.Fleet, filepath.Join(r.dir, "fleet"))
	must(r.T, err)
	r.Cleanup(c.Close)
	return c
}

// cycle runs one in a new controller, and checks the states of the changes, in the order of their repositories.
func (r *rig) cycle(want ...store.State) []store.Change {
	r.Helper()
	c := r.controller()
	must(r.T, c.Run(r.Context(), Duties{Schedule: true, Work: true, Once: true}))
	changes, err := c.Store.Changes(r.Context(), "", 100)
	must(r.T, err)
	slices.SortFunc(changes, func(a, b store.Change) int {
		return cmp.Or(strings.Compare(a.Repository, b.Repository), int(a.ID-b.ID))
	})
	if !slices.EqualFunc(changes, want, func(c store.Change, state store.State) bool { return c.State == state }) {
		r.Fatalf("want %v, got %+v", want, changes)
	}
	return changes
}

// quietCycle is a cycle that must not write to the forge.
func (r *rig) quietCycle(want ...store.State) []store.Change {
	r.Helper()
	before := r.writes.Load()
	changes := r.cycle(want...)
	if n := r.writes.Load() - before; n > 0 {
		r.Fatalf("%d writes, want none", n)
	}
	return changes
}

// await waits until Gitea's API shows something.
func (r *rig) await(path, want string) {
	r.Helper()
	must(r.T, fleettest.Eventually(r.Context(), func() error {
		if answer := r.api(http.MethodGet, path, ""); !strings.Contains(answer, want) {
			return fmt.Errorf("%s lacks %s: %s", path, want, answer)
		}
		return nil
	}))
}

func (r *rig) status(commit, name, state, description string) {
	r.api(http.MethodPost, "~/app/statuses/"+commit, fmt.Sprintf(`{"context": %q, "state": %q, "description": %q}`, name, state, description))
}

func (r *rig) count(path, what string) int {
	return strings.Count(r.api(http.MethodGet, path, ""), what)
}

func (r *rig) pulls() int {
	return r.count("~/app/pulls?state=all", `"merge_base"`)
}

func (r *rig) notices(event string) int {
	data, _ := os.ReadFile(r.inbox.File)
	return bytes.Count(data, []byte(`"event":"`+event+`"`))
}

// serve runs a controller until the test ends.
func (r *rig) serve(c *Controller, listener net.Listener) *Controller {
	ended := make(chan error)
	go func() { ended <- c.Run(r.Context(), Duties{Schedule: true, Work: true, Listener: listener}) }()
	r.Cleanup(func() { must(r.T, <-ended) })
	return c
}

func (r *rig) awaitState(c *Controller, state store.State) (change store.Change) {
	r.Helper()
	must(r.T, fleettest.Eventually(r.Context(), func() (err error) {
		if change, err = c.Store.Change(r.Context(), 1); change.State != state {
			return errors.Join(err, fmt.Errorf("the change is %+v", change))
		}
		return nil
	}))
	return change
}
