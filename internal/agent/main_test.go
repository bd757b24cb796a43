package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	_ "github.com/caulk-project/caulk/internal/sandbox/guest" // the test's binary is its sandboxes' guest
	"github.com/caulk-project/caulk/internal/tree"
)

const testKey = "the-key-of-the-test"

// rig is a run, with a server that plays its model.
type rig struct {
	*testing.T
	*modeltest.Server
	provider model.Provider
	dir      *run.Dir
	manager  *sandbox.Manager
	limits   sandbox.Limits

	mu    sync.Mutex
	shown []string
}

func forEachProvider(t *testing.T, test func(*testing.T, model.Provider)) {
	t.Parallel()
	for _, provider := range []model.Provider{model.Anthropic, model.OpenAI} {
		t.Run(string(provider), func(t *testing.T) { test(t, provider) })
	}
}

func newRig(t *testing.T, provider model.Provider, window int64, answer func(modeltest.Seen) modeltest.Answer) *rig {
	r := &rig{T: t, provider: provider, Server: modeltest.Start(answer, modeltest.Options{Key: testKey, Window: window}), manager: &sandbox.Manager{Dir: t.TempDir()}}
	var err error
	r.dir, err = run.Store{Dir: t.TempDir()}.Create(t.Context(), "", run.Manifest{}, nil)
	r.check(err)
	t.Cleanup(func() {
		r.dir.Release()
		if r.Close(); len(r.Violations()) > 0 {
			t.Errorf("the protocol was broken: %q", r.Violations())
		}
	})
	return r
}

// scripted plays a script's turns for any role, and fails the test if an expectation is not met.
func scripted(t *testing.T, provider model.Provider, turns string) *rig {
	script, err := modeltest.ParseScript([]byte("- turns:" + strings.ReplaceAll(turns, "\n", "\n    ")))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, problem := range script.Problems() {
			t.Error(problem)
		}
	})
	return newRig(t, provider, 0, script.Answer)
}

func (r *rig) check(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func loadSettings(t *testing.T, settings string) (config.Operator, error) {
	dir := t.TempDir()
	for name, content := range map[string]string{"key": "\xef\xbb\xbf" + testKey + "\r\n", "config.yaml": settings} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return config.LoadOperator(filepath.Join(dir, "config.yaml"), config.Dirs{})
}

// team is as a new process would make it. The settings go on from the model's.
func (r *rig) team(settings string) *Team {
	operator, err := loadSettings(r.T, fmt.Sprintf("models:\n  m:\n    provider: %s\n    model: m\n    url: %s\n    key: {file: key}\n    price: {input: 2, output: 10, cache_write: 4}\n%s", r.provider, r.URL, settings))
	r.check(err)
	agency, err := NewAgency(r.Context(), operator, egress.Policy{}, Choice{}, role.All(), nil)
	r.check(err)
	return agency.Team(Site{Dir: r.dir, Manager: r.manager, Limits: r.limits, LogEgress: func(egress.Decision) {}, Emit: func(e run.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.shown = append(r.shown, e.Message)
	}})
}

// idleTools stand in for a pipeline's, and need no sandbox. Each answers with as many bytes as it is asked for.
func idleTools() (tools []Tool) {
	type input struct {
		N    int `json:"n,omitempty"`
		Size int `json:"size,omitempty"`
	}
	for _, name := range []string{"fuzz", "uncovered", "try_input", "prove"} {
		tools = append(tools, NewTool(name, "Do nothing.", func(_ context.Context, _ *Workspace, in input) (string, error) {
			return strings.Repeat("x", in.Size), nil
		}))
	}
	return tools
}

func (r *rig) find(team *Team, id string) Outcome[role.Find] {
	outcome, err := Run(r.Context(), team, role.Finder(), Job[role.Find]{ID: id, Brief: "The task of " + id, Tools: idleTools()})
	if err != nil {
		r.Error(err)
	}
	return outcome
}

// endless never ends by itself, and never repeats a call.
func endless(size int) func(modeltest.Seen) modeltest.Answer {
	var mu sync.Mutex
	n := 0
	return func(modeltest.Seen) modeltest.Answer {
		mu.Lock()
		defer mu.Unlock()
		n++
		return modeltest.Answer{Text: "Some thoughts.", Calls: []model.Call{{Tool: "fuzz", Input: fmt.Sprintf(`{"n": %d, "size": %d}`, n, size)}}}
	}
}

// patch runs a patcher in a real sandbox that holds the files, and returns them as it submitted them.
func (r *rig) patch(ctx context.Context, team *Team, files map[string]string) (outcome Outcome[role.Change], changed tree.Tree, err error) {
	edits := tree.Edits{}
	for name, content := range files {
		edits[name] = tree.NewFile(tree.Regular, []byte(content))
	}
	source, err := tree.Tree{}.With(edits)
	r.check(err)
	outcome, err = Run(ctx, team, role.Patcher(), Job[role.Change]{
		ID: "patcher", Brief: "Mend it.", Tools: idleTools(),
		Place: func(context.Context) (Place, error) {
			return Place{Spec: sandbox.Spec{Name: "app"}, Files: source, Edits: edits}, nil
		},
		Check: func(ctx context.Context, w *Workspace, c role.Change) (_ Verdict, err error) {
			changed, err = w.Changed(ctx, c.NewFiles)
			return Verdict{Accepted: true}, err
		},
	})
	return outcome, changed, err
}

func (r *rig) transcriptOf(id string) string {
	data, err := os.ReadFile(r.dir.File(filepath.Join(agentsDir, id, transcriptFile)))
	r.check(err)
	return string(data)
}
