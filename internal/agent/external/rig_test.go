package external_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/external"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const (
	key = "key-of-the-test-model"
	// self is the test binary, inside a sandbox.
	self = sandbox.Program
)

// rig is a patcher whose model is a script. A submission is accepted if the sandbox's file "state" says mended.
type rig struct {
	t        *testing.T
	server   *modeltest.Server
	model    config.Model
	agents   config.Agents
	site     agent.Site
	tools    []agent.Tool
	answer   func(modeltest.Seen) modeltest.Answer
	verdicts int
}

func newRig(t *testing.T, provider, line, script string) *rig {
	t.Helper()
	t.Parallel()
	parsed, err := modeltest.ParseScript([]byte(script))
	must(t, err)
	b := &rig{t: t, answer: parsed.Answer}
	b.server = modeltest.Start(func(seen modeltest.Seen) modeltest.Answer { return b.answer(seen) }, modeltest.Options{Key: key, Model: "scripted"})
	t.Cleanup(func() {
		b.server.Close()
		if problems := append(parsed.Problems(), b.server.Violations()...); len(problems) > 0 {
			t.Errorf("the model's server objects: %q", problems)
		}
	})
	b.model = config.Model{Provider: provider, Model: "scripted", URL: b.server.URL, Key: config.Credential{Command: "echo " + key}, CLI: config.CLI{Kind: "command", Run: line}}
	b.site = agent.Site{Dir: &run.Dir{Path: t.TempDir()}, Manager: &sandbox.Manager{Dir: t.TempDir()}, LogEgress: func(egress.Decision) {}}
	for _, name := range []string{"analyse", "prove"} {
		b.tools = append(b.tools, agent.NewTool(name, name, func(context.Context, *agent.Workspace, struct{}) (string, error) { return "", nil }))
	}
	return b
}

func (b *rig) set(settings string) { must(b.t, yaml.Unmarshal([]byte(settings), &b.agents)) }

func (b *rig) check(ctx context.Context, w *agent.Workspace, _ role.Change) (agent.Verdict, error) {
	b.verdicts++
	state, _ := w.ReadFile(ctx, "state", 100)
	return agent.VerdictOn(string(state) == "mended\n", true, "it is still broken"), nil
}

func (b *rig) runIn(ctx context.Context) (agent.Outcome[role.Change], error) {
	operator := config.Operator{Models: map[string]config.Model{"default": b.model}, Agents: b.agents}
	agency, err := agent.NewAgency(ctx, operator, egress.Policy{}, agent.Choice{}, []role.Definition{role.Patcher().Definition}, external.New)
	must(b.t, err)
	return agent.Run(ctx, agency.Team(b.site), role.Patcher(), agent.Job[role.Change]{
		ID: "patcher", Brief: "Mend it.", Rounds: 3, Check: b.check, Tools: b.tools,
		Place: func(context.Context) (agent.Place, error) { return agent.Place{Spec: sandbox.Spec{Name: "repo"}}, nil },
	})
}

// run has the patcher work, and checks how it ended and that its bill is the server's.
func (b *rig) run(want agent.End) agent.Outcome[role.Change] {
	b.t.Helper()
	outcome, err := b.runIn(b.t.Context())
	must(b.t, err)
	if outcome.End != want || outcome.Spent.Tokens != b.server.Billed() {
		b.t.Fatalf("it %s for %+v; want the end %q, for %+v", outcome.Ending(), outcome.Spent.Tokens, want, b.server.Billed())
	}
	return outcome
}

func sh(line string) model.Call {
	input, _ := json.Marshal(struct{ Line string }{line})
	return model.Call{Tool: "sh", Input: string(input)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustHave(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
