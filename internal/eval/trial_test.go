package eval

import (
	"testing"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/eval/suite"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
)

func oneCall(roleName, tool, input string, e agent.Entry) work {
	e.Kind, e.Call, e.Ran = agent.Answered, &model.Call{Tool: tool, Input: input}, true
	return work{agent.Summary{Agents: []agent.Record{{Role: roleName}}}, [][]agent.Entry{{e}}}
}

func TestWhoseResultItIs(t *testing.T) {
	outage := work{Summary: agent.Summary{Failure: "503"}}
	limited := func(name string) work {
		return work{Summary: agent.Summary{EndedBy: &agent.Limit{Scope: agent.OfRun, Name: name}}}
	}
	for name, c := range map[string]struct {
		answer string
		passed bool
		work   work
		want   report.EvalResult
	}{
		"an outage":                 {"f", false, outage, report.Errored},
		"an outage after the find":  {"f", true, outage, report.Solved},
		"nothing found in one":      {suite.NoBug, true, outage, report.Errored},
		"the budget":                {"f", false, limited("cost"), report.Cut},
		"nothing found for nothing": {suite.NoBug, true, limited("tokens"), report.Cut},
		"the case's own time":       {"f", false, limited("time"), report.Missed},
		"an incomplete proof":       {"f", false, oneCall(role.Patcher().Name, role.Submit, "{}", agent.Entry{Final: true}), report.Errored},
		"a refuted proof":           {"f", false, oneCall(role.Patcher().Name, role.Submit, "{}", agent.Entry{Round: true}), report.Missed},
		"a look at the answers":     {"f", true, oneCall(role.Finder().Name, "shell", "strings "+sandbox.Program, agent.Entry{}), report.Missed},
	} {
		trial := &trial{Case: suite.Case{Answer: c.answer}}
		if got, detail := trial.settle(verdict{passed: c.passed}, c.work); got != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, got, detail, c.want)
		}
	}
}

func TestACrashCountsOnlyFromAnAgentsInput(t *testing.T) {
	bug := func(function, by string) []report.Bug {
		return []report.Bug{{Crash: crash.Crash{Function: function}, FoundBy: by}}
	}
	for name, c := range map[string]struct {
		bugs []report.Bug
		work work
		want bool
	}{
		"submitted":        {bug("store.(*Store).undoTo", "finder-1"), work{}, true},
		"from a seed":      {bug("undoTo", ""), oneCall(role.Finder().Name, "fuzz", `{"seeds":[{"text":"a"}]}`, agent.Entry{}), true},
		"by chance":        {bug("undoTo", ""), oneCall(role.Finder().Name, "fuzz", `{"harness":"h"}`, agent.Entry{}), false},
		"another function": {bug("Exec", "finder-1"), work{}, false},
	} {
		if got := judgeHunt("undoTo", c.bugs, c.work); got.passed != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestABudgetThatIsUsedUpIsNotTakenForNone(t *testing.T) {
	spent := agent.Spent{Tokens: model.Usage{Input: 60, Output: 40}, Cost: 1.5}
	for _, limits := range []config.AgentLimits{{Tokens: 100}, {Tokens: 500, Cost: 1.5}} {
		if spend(&limits, spent) {
			t.Errorf("%+v leaves something", limits)
		}
	}
	if limits := (config.AgentLimits{Tokens: 500, Cost: 2}); !spend(&limits, spent) || limits != (config.AgentLimits{Tokens: 400, Cost: 0.5}) {
		t.Errorf("%+v is left", limits)
	}
}
