package proof

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/config"
)

func outcomeOf(status int, output string) Outcome {
	reader := &testReader{results: Results{}, plain: io.Discard}
	_, _ = reader.Write([]byte(output))
	reader.flush()
	return Outcome{Ran: true, Status: status, Tests: reader.results, CutShort: reader.cutShort, Unbuilt: reader.unbuilt}
}

// ran writes `go test -v` output for one package from words like "PASS:TestA".
func ran(words string) Outcome {
	output, status := "", 0
	for word := range strings.FieldsSeq(words) {
		result, name, _ := strings.Cut(word, ":")
		if output += fmt.Sprintf("--- %s: %s (0.00s)\n", result, name); result == "FAIL" {
			status = 1
		}
	}
	return outcomeOf(status, output+[]string{"PASS\nok  \tp\t0.1s\n", "FAIL\nFAIL\tp\t0.1s\n"}[status])
}

func TestJudgingTests(t *testing.T) {
	noTests := outcomeOf(0, `{"Action":"skip","Package":"p"}`)
	red := func(output string) Outcome { return outcomeOf(1, "ok other 1s\n"+output) }
	died := outcomeOf(1, "--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)\npanic: nil\nFAIL\tp\t0.1s\n")
	for _, test := range []struct {
		before, after Outcome
		want          string
	}{
		{ran("PASS:TestA"), ran("PASS:TestA"), "passed 1 passed"},
		{ran("PASS:TestA FAIL:TestB"), ran("PASS:TestA FAIL:TestB"), "passed 1 passed, 1 failing before"},
		{ran("PASS:TestA PASS:TestA/port_1"), ran("PASS:TestA PASS:TestA/port_2"), "passed"},
		{noTests, noTests, "passed the project has no tests"},
		{outcomeOf(0, "fine"), outcomeOf(0, "fine"), "passed the command succeeded"},
		{died, died, "passed 1 passed, 1 failing before the change too; the rest of 1 package never ran"},
		{ran("PASS:TestA FAIL:TestB"), ran("FAIL:TestA FAIL:TestB"), "failed broken: p TestA"},
		{ran("PASS:TestA PASS:TestB"), ran("PASS:TestA SKIP:TestB"), "failed broken: p TestB"},
		{ran("PASS:TestA PASS:TestB"), ran("PASS:TestA"), "failed broken: p TestB"},
		{ran("PASS:TestC FAIL:TestA PASS:TestA/x FAIL:TestA/y"), ran("PASS:TestC FAIL:TestA FAIL:TestA/x FAIL:TestA/y"), "failed broken: p TestA/x"},
		{ran("PASS:TestA"), outcomeOf(1, "FAIL\tp [build failed]\n"), "failed broken: p"},
		{red("--- FAIL: TestA (0s)\nFAIL\nFAIL p 1s"), red("--- FAIL: TestA (0s)\n--- FAIL: TestB (0s)\nFAIL\nFAIL p 1s"), "failed broken: p TestB"},
		{red("--- FAIL: TestA (0s)\nFAIL\nFAIL p 1s"), red("FAIL p [build failed]"), "failed broken: p"},
		{red("--- FAIL: TestA (0s)\nFAIL\nFAIL p 1s"), red("--- FAIL: TestA (0s)\npanic: nil\nFAIL p 1s"), "failed broken: p"},
		{ran("PASS:TestA"), noTests, "failed"},
		{outcomeOf(0, "fine"), outcomeOf(2, ""), "failed exit status 2"},
		{ran("PASS:TestA"), Outcome{Ran: true, Limit: "timeout", Excerpt: "too slow"}, "failed too slow"},
		{ran("FAIL:TestA"), ran("PASS:TestA"), "skipped no test passed before"},
		{ran("SKIP:TestA"), ran("SKIP:TestA"), "skipped no test passed before"},
		{outcomeOf(1, "opaque"), outcomeOf(1, "opaque"), "skipped no test passed before"},
		{Outcome{}, ran("PASS:TestA"), "skipped"},
	} {
		if !canShowAnything(Test, test.before) {
			test.after = Outcome{}
		}
		if step := judge(Test, test.before, test.after); !strings.HasPrefix(string(step.Status)+" "+step.Detail, test.want) {
			t.Errorf("%v, then %v: %s %s; want %s", test.before.Tests, test.after.Tests, step.Status, step.Detail, test.want)
		}
	}
}

func TestOnlyPassedStepsProve(t *testing.T) {
	for want, statuses := range map[Verdict][][]Status{
		Proven: {{Passed, Passed}}, Refuted: {{Skipped, Failed}, {Failed, Passed}}, Incomplete: {{}, {Passed, Skipped}, {Passed, ""}},
	} {
		for _, ladder := range statuses {
			p := None()
			for _, status := range ladder {
				p.Add(Step{Status: status})
			}
			if p.Verdict != want {
				t.Errorf("%q is %s", ladder, p.Verdict)
			}
		}
	}
}

func TestARootCommandRunsOnceForAllProjects(t *testing.T) {
	settings := config.Repository{
		Project:  config.Project{Test: []string{"make check"}},
		Projects: map[string]config.Project{"c": {Test: []string{"own"}}},
	}
	var got []string
	for _, suite := range Suites([]Project{{Dir: "a", Build: "b"}, {Dir: "b", Build: "b"}, {Dir: "c", Build: "b"}}, settings) {
		got = append(got, fmt.Sprint(suite.Dir, suite.Checks, suite.Covers))
	}
	if strings.Join(got, "; ") != ".[make check] [{a } {b }]; a[b] [{a }]; b[b] [{b }]; c[b own] [{c }]" {
		t.Errorf("%q", got)
	}
}

func TestAModulesCommandDoesNotStandInForModulesInsideIt(t *testing.T) {
	settings := config.Repository{Project: config.Project{Test: []string{"go test ./..."}}}
	suites := Suites([]Project{{Dir: ".", Build: "b", Test: "usual"}, {Dir: "sub", Build: "b", Test: "usual"}}, settings)
	if got := fmt.Sprint(suites[0].Checks, suites[0].Covers, suites[1].Checks); got != "[b go test ./...] [{. } {sub }] [b usual]" {
		t.Error(got)
	}
}

func TestToolsShareASuiteOnlyForTheSettingsCommands(t *testing.T) {
	projects := []Project{{Dir: ".", Build: "go build", Test: "go test"}, {Dir: ".", Tool: "npm", Install: "npm ci", Build: "tsc", Test: "jest"}, {Dir: "py", Tool: "uv", Install: "uv sync"}}
	for want, settings := range map[string]config.Project{
		"{. }[go build go test] {. npm}[npm ci tsc jest] {py uv}[uv sync] ":    {},
		"{. }[go build go test] {. npm}[npm i tsc jest] {py uv}[uv sync] ":     {Install: []string{"npm i"}},
		"{. }[npm ci && uv sync go build && tsc make check] {py uv}[uv sync] ": {Test: []string{"make check"}},
	} {
		got := ""
		for _, suite := range Suites(projects, config.Repository{Project: settings}) {
			got += fmt.Sprint(suite.ProjectKey) + fmt.Sprint(suite.Checks) + " "
		}
		if got != want {
			t.Errorf("the suites are %q, want %q", got, want)
		}
	}
}

// Where a pipe happens to cut the output changes nothing.
func FuzzTestReader(f *testing.F) {
	f.Add("--- PASS: TestA (0s)\nok p 1s\n{\"Action\":\"fail\",\"Package\":\"q\",\"Test\":\"T\"}\n", uint(7))
	f.Fuzz(func(t *testing.T, output string, cut uint) {
		cut %= uint(len(output) + 1)
		reader := &testReader{results: Results{}, plain: io.Discard}
		_, _ = reader.Write([]byte(output[:cut]))
		_, _ = reader.Write([]byte(output[cut:]))
		if reader.flush(); fmt.Sprint(reader.results) != fmt.Sprint(outcomeOf(0, output).Tests) {
			t.Errorf("cut at %d: %v", cut, reader.results)
		}
	})
}

func TestACommandThatDiesAlikeBeforeAndAfterIsNotTheChangesFault(t *testing.T) {
	before := Outcome{Ran: true, Status: 7, Tests: Results{"p a": Passed, "p b": Passed}}
	for name, test := range map[string]struct {
		after Outcome
		want  Status
	}{
		"alike":          {before, Passed},
		"sooner":         {Outcome{Ran: true, Status: 7, Tests: Results{"p a": Passed}}, Failed},
		"another status": {Outcome{Ran: true, Status: 1, Tests: before.Tests}, Failed},
	} {
		if step := judge(Test, before, test.after); step.Status != test.want || step.Tests.EndsBadly != (test.want == Passed) {
			t.Errorf("%s: got %+v", name, step)
		}
	}
}
