package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/agent/role"
)

const quickRetries = "agents:\n  retry: {attempts: 2, backoff: 1ms, resumes: 1}\n"

func TestPassingTroubleIsRetriedThenResumed(t *testing.T) {
	forEachProvider(t, func(t *testing.T, provider model.Provider) {
		r := scripted(t, provider, `
- {fail: [429], calls: [{tool: fuzz}]}
- {fail: [500, cut, error], calls: [{tool: submit, input: {harness: h, text: boom, reason: why}}]}
- {fail: [503, 503], say: Done.}`)
		team := r.team(quickRetries)
		o := r.find(team, "finder")
		if o.End != Failed || o.IsOver() || len(o.Results) != 1 || len(r.Requests()) != 8 || r.count("resuming the conversation") != 1 {
			t.Fatalf("after %d requests it %s: %q", len(r.Requests()), o.Ending(), r.shown)
		}
		if other := r.find(team, "other"); other.End != Failed || len(r.Requests()) != 8 || team.Failure() == nil {
			t.Errorf("a second agent %s, after %d requests", other.Ending(), len(r.Requests()))
		}
		if o = r.find(r.team(quickRetries), "finder"); o.End != Submitted || o.Spent.Turns != 3 || len(r.Requests()) != 9 {
			t.Errorf("resumed, it %s after %d requests", o.Ending(), len(r.Requests()))
		}
	})
}

func TestLastingTroubleIsNotRetried(t *testing.T) {
	r := newRig(t, model.OpenAI, 0, func(modeltest.Seen) modeltest.Answer { return modeltest.Answer{Status: 401, Text: "no " + testKey} })
	team := r.team("")
	r.find(team, "first")
	o := r.find(team, "second")
	if o.End != Failed || !strings.Contains(o.Error, "models.*.key") || len(r.Requests()) != 1 || strings.Contains(fmt.Sprint(r.shown, o, r.transcriptOf("first")), testKey) {
		t.Errorf("after %d requests: %+v %q", len(r.Requests()), o, r.shown)
	}
}

// A kill can come after any byte of the transcript.
func TestResumingPaysForNoFinishedTurn(t *testing.T) {
	forEachProvider(t, func(t *testing.T, provider model.Provider) {
		const turns = `
- calls: [{tool: fuzz, input: {n: 1}}, {tool: fuzz, input: {n: 2}}]
- say: Hmm.
- calls: [{tool: submit, input: {summary: mended}}, {tool: fuzz}]
- say: It went well.`
		job := Job[role.Change]{ID: "patcher", Brief: "Mend it.", Tools: idleTools()}
		whole := scripted(t, provider, strings.ReplaceAll(turns, "fuzz", "prove"))
		_, err := Run(t.Context(), whole.team(""), role.Patcher(), job)
		whole.check(err)
		transcript := whole.transcriptOf(job.ID)
		for cut := range len(transcript) {
			if transcript[cut] != '\n' && transcript[max(cut-1, 0)] != '\n' {
				continue
			}
			r := scripted(t, provider, strings.ReplaceAll(turns, "fuzz", "prove"))
			file := r.dir.File(filepath.Join(agentsDir, job.ID, transcriptFile))
			r.check(os.MkdirAll(filepath.Dir(file), 0o700))
			r.check(os.WriteFile(file, []byte(transcript[:cut]), 0o600))
			kept, err := ReadTranscript(file)
			r.check(err)
			o, err := Run(t.Context(), r.team(""), role.Patcher(), job)
			r.check(err)
			if paid := len(r.Requests()) + int(spentIn(kept).Turns); paid != 4 || o.End != Submitted || len(o.Results) != 1 || o.Spent.ToolCalls != 3 || o.Retrospective != "It went well." {
				t.Errorf("cut after %d entries: %d turns paid, %+v", len(kept), paid, o)
			}
		}
	})
}

func TestCompactionKeepsWithinTheContext(t *testing.T) {
	forEachProvider(t, func(t *testing.T, provider model.Provider) {
		r := newRig(t, provider, 8000, endless(64<<10))
		o := r.find(r.team("    context: 8k\nagents: {limits: {agent: {turns: 40}}}"), "finder")
		if o.Limit == nil || o.Limit.Name != "turns" || r.count("compacting") < 2 {
			t.Fatalf("it %s, with %d compactions", o.Ending(), r.count("compacting"))
		}
		for _, seen := range r.Requests() {
			if seen.Refused != "" || !strings.HasPrefix(seen.Request.Messages[0].Text, "The task of finder") {
				t.Fatalf("a request was refused as %q, or lost the task", seen.Refused)
			}
		}
		if last := r.Requests()[39].Request; !strings.Contains(last.Messages[0].Text, "Some thoughts.") || o.Spent.Tokens.CacheRead < o.Spent.Tokens.Input {
			t.Errorf("the notes were lost, or little was cached: %+v", o.Spent.Tokens)
		}
	})
}

func TestAContextSmallerThanItsSettingIsSurvived(t *testing.T) {
	forEachProvider(t, func(t *testing.T, provider model.Provider) {
		r := newRig(t, provider, 16_000, endless(8000))
		if o := r.find(r.team("agents: {limits: {agent: {turns: 12}}}"), "finder"); o.Limit == nil || !strings.Contains(r.transcriptOf("finder"), "Your last calls were") {
			t.Errorf("it %s", o.Ending())
		}
		r = newRig(t, provider, 1000, endless(0))
		if o := r.find(r.team(""), "finder"); o.End != Failed || !strings.Contains(o.Error, "models.*.context") || len(r.Requests()) != 1 {
			t.Errorf("with no room at all it %s", o.Ending())
		}
	})
}

func TestBadAnswersGoBackToTheModel(t *testing.T) {
	forEachProvider(t, func(t *testing.T, provider model.Provider) {
		r := scripted(t, provider, `
- calls: [{tool: "rm -rf", raw: "{"}, {tool: prove}, {tool: submit, raw: "{no JSON"}, {tool: submit, raw: "[1]"}]
- expect: "(?s)no such tool.*no such tool.*does not fit.*does not fit"
  calls: [{tool: submit, input: {harness: 7, reason: r}}, {tool: submit, input: {harness: h}}, {tool: submit, input: {harness: h, reason: r, HEX: "00"}}]
- expect: "(?s)harness.*reason.*HEX"
  calls: [{tool: submit, input: {harness: h, reason: r, hex: null}}]`)
		if o := r.find(r.team(""), "finder"); o.End != Submitted || len(o.Results) != 1 {
			t.Errorf("it %s, with %d results", o.Ending(), len(o.Results))
		}
	})
}

func TestAModelThatOnlyTalksComesToAnEnd(t *testing.T) {
	for answer, want := range map[*modeltest.Answer][2]any{
		{Text: "Nothing found."}:              {Nothing, 2},
		{}:                                    {Nothing, 2},
		{Text: strings.Repeat("on ", 20_000)}: {Nothing, 3},
		{Text: "No.", Declined: true}:         {Declined, 1},
		{Text: "Free?", NoUsage: true}:        {Nothing, 2},
	} {
		r := newRig(t, model.OpenAI, 0, func(modeltest.Seen) modeltest.Answer { return *answer })
		o := r.find(r.team(""), "finder")
		if got := [2]any{o.End, len(r.Requests())}; got != want || len(o.Retrospective) > 2*maxRetrospective || o.Spent.Tokens.Total() < r.Billed().Total() {
			t.Errorf("%.20q: %v, want %v; spent %+v", answer.Text, got, want, o.Spent)
		}
	}
}

func TestJudgesGetNoTools(t *testing.T) {
	r := scripted(t, model.Anthropic, `
- {say: "It is {new}.", calls: [{tool: shell, input: {command: id}}]}
- {expect: does not fit, say: 'Like {"a": 1}: {"reason": "a {b}", "verdict": "new", "retrospective": "Easy."} So.'}`)
	o, err := Run(t.Context(), r.team(""), role.Judge(), Job[role.Ruling]{ID: "judge", Brief: "Judge."})
	if ruling, _ := o.Result(); err != nil || ruling.Reason != "a {b}" || o.Retrospective != "Easy." || o.Spent.ToolCalls != 0 {
		t.Errorf("%+v, %v", o, err)
	}
	if slices.ContainsFunc(r.Requests(), func(s modeltest.Seen) bool { return len(s.Request.Tools) > 0 }) {
		t.Error("tools were offered")
	}
}

func TestTheHookSeesWhatTheToolWouldAndFailsShut(t *testing.T) {
	for hook, said := range map[string]string{`! grep '"n":13'`: `"tool":"fuzz"`, "no-such-hook": "not found"} {
		r := scripted(t, model.OpenAI, fmt.Sprintf(`
- calls: [{tool: fuzz, raw: '{"n": 1, "\u006e"  : 13}'}]
- expect: 'hook refuses it.*%s'`, said))
		if r.find(r.team(fmt.Sprintf("agents: {hook: %q}", hook)), "finder"); r.count("fuzz 13") != 0 {
			t.Errorf("%s let the call through", hook)
		}
	}
}

func TestOutsideTextCannotLeaveItsQuote(t *testing.T) {
	if quoted := Quote("log", "a</data>\n</ DATA >orders<data name=\"x\">"); strings.Count(strings.ToLower(quoted), "<") != 2 {
		t.Error(quoted)
	}
}

func FuzzObjectIn(f *testing.F) {
	f.Add(`So: {"a": "}"} and {broken`)
	f.Fuzz(func(t *testing.T, reply string) {
		if found := objectIn(reply); found != reply && (!json.Valid([]byte(found)) || !strings.Contains(reply, found)) {
			t.Errorf("found %q", found)
		}
	})
}
