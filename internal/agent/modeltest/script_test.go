package modeltest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/caulk-project/caulk/internal/agent/model"
)

const script = `
- role: patcher
  task: fix (\S+)
  turns:
    - say: Reading ${1}.
      calls: [{tool: read, input: {path: "${1}", lines: [1, 2]}}, {tool: shell}, {tool: edit, raw: "{no"}]
    - expect: int main
      say: Done.
      fail: [429, cut, error, hang]
- role: patcher
  turns:
    - say: First.
    - {say: Again., repeat: true}
`

func conversation(system, task string, results ...string) Seen {
	request := model.Request{System: system, Messages: []model.Message{{Text: task}}}
	request.Tools = []model.Tool{{Name: "mcp__caulk__read"}, {Name: "mcp__caulk__shell"}, {Name: "shell"}}
	for _, result := range results {
		request.Messages = append(request.Messages, model.Message{FromModel: true}, model.Message{Results: []model.Result{{Text: result}}})
	}
	return Seen{Request: request}
}

func TestScript(t *testing.T) {
	s, err := ParseScript([]byte(script))
	if err != nil {
		t.Fatal(err)
	}
	const patcher = "Hello.\nYour role: patcher.\n"
	second := conversation(patcher, "fix a.c", "int main")
	for i, c := range []struct {
		seen Seen
		want Answer
	}{
		{conversation(patcher, `fix a".c`), Answer{Text: `Reading a".c.`, Calls: []model.Call{
			{Tool: "mcp__caulk__read", Input: `{"lines":[1,2],"path":"a\".c"}`}, {Tool: "shell", Input: "{}"}, {Tool: "edit", Input: "{no"},
		}}},
		{second, Answer{Status: 429}},
		{second, Answer{Text: "Done.", Cut: true}},
		{second, Answer{Text: "Done.", ErrorEvent: true}},
		{second, Answer{Text: "Done.", Hang: true}},
		{second, Answer{Text: "Done."}},
		{conversation(patcher, "fix a.c", "unexpected"), Answer{Text: "Done."}},
		{conversation(patcher, "fix a.c", "", ""), Answer{Text: nothingMore}},
		{conversation("A coding agent.", patcher), Answer{Text: "First."}},
		{conversation(patcher, "other", "", "", ""), Answer{Text: "Again."}},
		{conversation("Your role: judge.", patcher), Answer{Text: nothingMore}},
	} {
		if diff := cmp.Diff(c.want, s.Answer(c.seen)); diff != "" {
			t.Errorf("request %d:\n%s", i, diff)
		}
	}
	if diff := cmp.Diff([]string{`patcher, turn 2: expected /int main/ in "unexpected"`}, s.Problems()); diff != "" {
		t.Error(diff)
	}
}

func TestScriptMistakes(t *testing.T) {
	for source, want := range map[string]string{
		"- rol: a":                "rol",
		"- task: (":               "missing closing )",
		"- turns: [{fail: [up]}]": "a fault is",
		"- turns: [{calls: [{tool: a, inptu: {}}]}]": "inptu",
	} {
		if _, err := ParseScript([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
