package external_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/tree"
)

const writeResult = `echo '{"summary": "done"}' >$CAULK_RESULT_FILE`

func TestAFailedRoundRunsTheCommandAgainWithTheEvidence(t *testing.T) {
	b := newRig(t, "openai", `grep -q new_files $CAULK_SCHEMA_FILE; `+self+" converse; "+writeResult, `
- task: it is still broken
  turns: [{calls: [{tool: sh, input: {line: cat note; echo mended >state}}]}, {expect: kept, say: Now it holds.}]
- turns: [{calls: [{tool: sh, input: {line: echo kept >note}}]}]`)
	outcome := b.run(agent.Submitted)
	if spent := outcome.Spent; b.verdicts != 2 || spent.Turns != 4 || spent.ToolCalls != 4 || spent.NetworkRequests != 0 || outcome.Retrospective != "Now it holds." {
		t.Errorf("%d verdicts, and %+v", b.verdicts, outcome.Record)
	}
}

func TestACommandSubmitsOverMCP(t *testing.T) {
	b := newRig(t, "openai", self+` call edit '{"path": "state", "new": "mended\n"}'; grep mended state; `+self+` call submit '{"summary": "by MCP"}'`, "")
	if result, _ := b.run(agent.Submitted).Result(); result.Summary != "by MCP" {
		t.Errorf("the result is %+v", result)
	}
}

func TestACallThatTheHookRefusesNeverReachesTheCommand(t *testing.T) {
	for _, provider := range []string{"anthropic", "openai"} {
		t.Run(provider, func(t *testing.T) {
			b := newRig(t, provider, self+" converse", `
- turns:
    - calls: [{tool: sh, raw: '{"line": "touch \u0066orbidden"}'}, {tool: sh, input: {line: touch fine}}, {tool: sh, raw: '{"line": "touch broken'}]
    - expect: '(?s)hook refuses it: not that.*no JSON object'
      calls: [{tool: sh, input: {line: echo files $(ls).}}]
    - expect: ^files fine\.`)
			b.set(`hook: "! grep -q forbidden || { echo not that; exit 1; }"`)
			if spent := b.run(agent.Nothing).Spent; spent.ToolCalls != 4 || spent.Turns != 3 {
				t.Errorf("it spent %+v", spent)
			}
		})
	}
}

func TestLimitsHold(t *testing.T) {
	for name, value := range map[string]string{"turns": "3", "tool_calls": "2", "repeats": "1", "tokens": "12k"} {
		t.Run(name, func(t *testing.T) {
			b := newRig(t, "anthropic", self+" converse", "")
			b.answer = func(seen modeltest.Seen) modeltest.Answer {
				if seen.Request.NoCalls {
					return modeltest.Answer{Text: seen.Request.Messages[len(seen.Request.Messages)-1].Text}
				}
				return modeltest.Answer{Calls: []model.Call{sh("echo again")}}
			}
			b.set(fmt.Sprintf("limits: {agent: {repeats: 100}}\nroles: {patcher: {limits: {%s: %s}}}", name, value))
			outcome := b.run(agent.Limited)
			if outcome.Limit.Name != name || outcome.Spent.Tokens.Total() > 12_000 {
				t.Errorf("it %s, having spent %+v", outcome.Ending(), outcome.Spent)
			}
			if name != "tokens" {
				mustHave(t, outcome.Retrospective, "You have reached the agent's "+name, "End with a retrospective")
			}
		})
	}
}

func TestACommandThatGoesOnForEverIsEnded(t *testing.T) {
	for limit, line := range map[string]string{"time": "sleep 1000", "rounds": writeResult, "repeats": "echo no JSON >$CAULK_RESULT_FILE"} {
		t.Run(limit, func(t *testing.T) {
			b := newRig(t, "openai", line, "")
			if b.set("limits: {agent: {repeats: 3}}"); limit == "time" {
				b.set("limits: {agent: {time: 2s}}")
			}
			if outcome := b.run(agent.Limited); outcome.Limit.Name != limit {
				t.Errorf("it %s", outcome.Ending())
			}
		})
	}
}

func TestResumingPaysForNoFinishedTurn(t *testing.T) {
	b := newRig(t, "openai", self+" converse; "+writeResult, `
- task: it is still broken
  turns: [{calls: [{tool: sh, input: {line: cat note >state}}]}]
- turns: [{calls: [{tool: sh, input: {line: echo mended >note}}]}]`)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	script := b.answer
	b.answer = func(seen modeltest.Seen) modeltest.Answer {
		if len(b.server.Requests()) == 4 {
			interrupt()
			return modeltest.Answer{Hang: true}
		}
		return script(seen)
	}
	if _, err := b.runIn(ctx); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	outcome, err := b.runIn(t.Context())
	must(t, err)
	if asked := len(b.server.Requests()); outcome.End != agent.Submitted || asked != 5 || b.verdicts != 2 || outcome.Spent.ToolCalls != 4 {
		t.Errorf("after %d requests and %d verdicts: %+v", asked, b.verdicts, outcome.Record)
	}
}

func TestAToolMayReplaceTheCommandsSandbox(t *testing.T) {
	b := newRig(t, "openai", `grep -q 'all is new' $CAULK_TASK_FILE || `+self+" call prove {}; "+writeResult, "")
	b.tools[1] = agent.NewTool("prove", "prove", func(_ context.Context, w *agent.Workspace, _ struct{}) (string, error) {
		files, err := tree.Tree{}.With(tree.Edits{"state": tree.NewFile(tree.Regular, []byte("mended\n"))})
		return "all is new", errors.Join(err, w.Replace(files))
	})
	b.run(agent.Submitted)
}

func TestACrashShowsTheEndOfTheOutput(t *testing.T) {
	b := newRig(t, "openai", "seq 10000; no-such-agent", "")
	mustHave(t, b.run(agent.Failed).Error, "the command exited with status 127", "10000", "no-such-agent: not found")
}
