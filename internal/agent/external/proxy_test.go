package external_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/external"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/config"
)

const (
	hello = `'{"model": "other", "max_tokens": 999999, "messages": [{"role": "user", "content": "hello"}], "input": "hello"}'`
	// Its pattern is not the key, which would put that into the sandbox.
	countKeys = `echo keys: $( (cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rs '' /tmp /work ~) | grep -ac 'key-of-the-test-mode[l]')`
)

// asClaude runs a line where Claude Code would run. The agent then fails, with the line's output in its error.
func (b *rig) asClaude(line string) string {
	b.t.Helper()
	program, err := os.Executable()
	must(b.t, err)
	b.model.CLI = config.CLI{Kind: "claude", Program: program, Env: map[string]string{"LINE": line}}
	return b.run(agent.Failed).Error
}

func TestOnlyRequestsForAReplyGetThrough(t *testing.T) {
	b := newRig(t, "anthropic", "", "")
	said := b.asClaude(`for path in /v1/files /v1/messages/batches /v1/chat/completions '/v1/messages?mine=1'; do ` + self + ` post $path ` + hello + ` | cut -c1-3; done | xargs; ` +
		self + ` post /v1/messages '{"messages": 1}' | cut -c1-3; ` + countKeys + `; echo here: $(ls -A).`)
	mustHave(t, said, "404 404 404 200\n", "400\n", "keys: 0", "here: .")
	requests := b.server.Requests()
	if len(requests) != 1 {
		t.Fatalf("%d requests reached the server", len(requests))
	}
	if seen := requests[0]; seen.Request.MaxOutput != 8192 || seen.Header.Get("X-Mine") != "" || seen.Header.Get("Anthropic-Beta") != "effort-2025-11-24" {
		t.Errorf("the server got %s with %v", seen.Body, seen.Header)
	}
}

func TestAProductGetsTheRolesToolsAlone(t *testing.T) {
	b := newRig(t, "anthropic", "", "- turns: [{calls: [{tool: Bash, input: {command: harm}}, {tool: prove}]}]")
	tools := `{"name": "Bash", "input_schema": {"type": "object"}}, {"name": "mcp__caulk__prove", "input_schema": {"type": "object"}}`
	said := b.asClaude(self + ` post /v1/messages '{"messages": [{"role": "user", "content": "hello"}], "tools": [` + tools + `]}'; ` +
		self + ` call shell '{"command": "true"}'; ` + self + ` call prove {}`)
	mustHave(t, said, `"name":"withheld_by_caulk","input":{}`, `"name":"mcp__caulk__prove"`, "the model has made no such call", "Done.")
	if offered := b.server.Requests()[0].Request.Tools; len(offered) != 1 || strings.Contains(said, "harm") {
		t.Errorf("the model was offered %v, and the program got %s", offered, said)
	}
}

func TestTheKeyIsInNoAnswer(t *testing.T) {
	for name, answer := range map[string]modeltest.Answer{
		"error": {Status: 400, Text: "echo of " + key},
		"reply": {Text: "echo of " + key, Calls: []model.Call{sh("echo " + key)}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newRig(t, "openai", self+" post /v1/responses "+hello+` >said; grep -q 'echo of' said; ! grep -q 'key-of-the-test-mode[l]' said && echo mended >state; `+writeResult, "")
			b.answer = func(modeltest.Seen) modeltest.Answer { return answer }
			b.run(agent.Submitted)
		})
	}
}

func TestPassingTroubleIsRetriedOnTheHost(t *testing.T) {
	b := newRig(t, "openai", self+" post /v1/responses "+hello+" | grep '^200.*At last'", "- turns: [{fail: [429, error, cut], say: At last.}]")
	b.set("retry: {backoff: 1ms}")
	outcome, err := b.runIn(t.Context())
	must(t, err)
	if outcome.End != agent.Nothing || outcome.Spent.Turns != 1 || len(b.server.Requests()) != 4 {
		t.Errorf("after %d requests: %+v", len(b.server.Requests()), outcome.Record)
	}
}

func TestAProgramCannotAskForEverForWhatIsRejected(t *testing.T) {
	b := newRig(t, "openai", "while true; do "+self+" post /v1/chat/completions "+hello+"; done", "")
	b.answer = func(modeltest.Seen) modeltest.Answer { return modeltest.Answer{Status: 400, Text: "never"} }
	if mustHave(t, b.run(agent.Failed).Error, "rejected the request (HTTP 400): never"); len(b.server.Requests()) != 4 {
		t.Errorf("%d requests", len(b.server.Requests()))
	}
}

func TestRequestsAreSentOneAtATime(t *testing.T) {
	b := newRig(t, "openai", "for n in 1 2 3 4 5 6; do "+self+" post /v1/chat/completions "+hello+" & done; wait", "")
	if turns := b.run(agent.Nothing).Spent.Turns; turns != 6 || b.server.MostInFlight() != 1 {
		t.Errorf("%d turns, %d at once", turns, b.server.MostInFlight())
	}
}

func TestSettingsAreChecked(t *testing.T) {
	script := filepath.Join(t.TempDir(), "launcher")
	must(t, os.WriteFile(script, []byte("#!/bin/sh\n"), 0o755))
	for want, cli := range map[string]config.CLI{
		"write claude, codex or":                   {Kind: "other"},
		"set provider to anthropic":                {Kind: "claude"},
		"remove run":                               {Kind: "codex", Run: "codex"},
		"npm install -g @openai/codex":             {Kind: "codex", Program: script + ".missing"},
		"launcher is not codex's binary for Linux": {Kind: "codex", Program: script},
		"give it as run":                           {Kind: "command"},
		"set program to a file":                    {Kind: "command", Run: "true", Program: script + ".missing"},
		"no name for a variable":                   {Kind: "command", Run: "true", Env: map[string]string{"A=B": ""}},
	} {
		if _, err := external.New("models.mine", config.Model{Provider: "openai", CLI: cli}); err == nil {
			t.Errorf("%+v is accepted", cli)
		} else {
			mustHave(t, err.Error(), "models.mine.cli: ", want)
		}
	}
}
