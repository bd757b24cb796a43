package proof

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// TestReport compares the tests before and after a change. Where the output
// names no single tests, packages stand in for them.
type TestReport struct {
	Passed int `json:"passed"`
	// Broken passed before the change and no longer do.
	Broken []string `json:"broken,omitempty"`
	// AlreadyFailing failed before the change too, and are not blamed on it.
	AlreadyFailing []string `json:"already_failing,omitempty"`
	// Flaky failed after the change, and passed in a second fresh sandbox.
	Flaky []string `json:"flaky,omitempty"`
	// CutShort are the packages whose tests died midway, before the change too.
	// Their remaining tests never ran.
	CutShort []string `json:"cut_short,omitempty"`
	Skipped  int      `json:"skipped,omitempty"`
	// EndsBadly means that the command fails with no failing test, and did so in the same way before the change.
	EndsBadly bool `json:"ends_badly,omitempty"`
	// None means that the project has no tests.
	None bool `json:"none,omitempty"`
}

// Subtests are left out of counts and of the check for vanished tests, since
// their names often hold a port or a temporary path.
func isSubtest(name string) bool {
	_, test, _ := strings.Cut(name, " ")
	return strings.Contains(test, "/")
}

func (r Results) packagesWithTests() map[string]bool {
	packages := map[string]bool{}
	for name := range r {
		if pkg, _, isTest := strings.Cut(name, " "); isTest {
			packages[pkg] = true
		}
	}
	return packages
}

// counted returns the top-level tests with a status, and the packages that name no tests.
func (r Results) counted(status Status) []string {
	hasTests := r.packagesWithTests()
	var names []string
	for name, s := range r {
		withoutTests := s == Skipped && !strings.Contains(name, " ")
		if s == status && !hasTests[name] && !isSubtest(name) && !withoutTests {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// canShowAnything says whether a check is worth running after the change.
func canShowAnything(name string, before Outcome) bool {
	if !before.Ran || before.Limit != "" {
		return false
	}
	return name != Test || len(before.Tests.counted(Passed)) > 0 || before.ok() && len(before.Tests.counted(Skipped)) == 0
}

func describeBefore(name string, before Outcome) (status, message string) {
	if name == Test && len(before.Tests) > 0 && before.Limit == "" {
		message = fmt.Sprintf("%d pass, %d fail, %d skipped", len(before.Tests.counted(Passed)), len(before.Tests.counted(Failed)), len(before.Tests.counted(Skipped)))
	} else if !before.ok() {
		message, _, _ = strings.Cut(before.Excerpt, "\n")
	}
	if before.ok() {
		return string(Passed), message
	}
	return string(Failed), message
}

func judge(name string, before, after Outcome) Step {
	step := Step{Name: name, Status: Skipped, Log: after.Log, Duration: after.Duration, Limit: after.Limit}
	switch {
	case !before.Ran:
		step.Detail = "it was not reached before the change, so there is nothing to compare with"
	case before.Limit != "":
		step.Log, step.Limit, step.Detail = before.Log, before.Limit, "even before the change, "+before.Excerpt
	case !after.Ran:
		step.Log, step.Detail = before.Log, "no test passed before the change, so they show nothing; give them what they need with `services`, `env` or `test` in caulk.yaml\n"+before.Excerpt
	case after.Limit != "":
		step.Status, step.Detail = Failed, after.Excerpt
	case name == Test:
		judgeTests(&step, before, after)
	case after.ok():
		step.Status = Passed
	case before.ok():
		step.Status, step.Detail = Failed, failureOf(after)
	default:
		step.Detail = fmt.Sprintf("it fails before the change too; mend it, or set `%s` in caulk.yaml\n%s", name, failureOf(after))
	}
	step.Detail = strings.TrimSpace(step.Detail)
	return step
}

func failureOf(o Outcome) string {
	if o.Excerpt == "" {
		return fmt.Sprintf("exit status %d", o.Status)
	}
	return o.Excerpt
}

func judgeTests(step *Step, before, after Outcome) {
	report := &TestReport{
		Passed: len(after.Tests.counted(Passed)), Skipped: len(after.Tests.counted(Skipped)),
		CutShort:       after.CutShort,
		Broken:         brokenTests(before, after),
		AlreadyFailing: slices.DeleteFunc(after.Tests.counted(Failed), func(name string) bool { return before.Tests[name] != Failed }),
	}
	step.Tests, step.Status = report, Failed
	switch {
	case len(report.Broken) > 0:
		step.Detail = "broken: " + text.List(report.Broken, 3)
		if !slices.ContainsFunc(report.Broken, func(name string) bool { return strings.Contains(name, " ") }) {
			step.Detail += "\n" + after.Excerpt // a package that fails whole has a message worth seeing
		}
	case !after.ok() && after.Status == before.Status && report.Passed > 0 && len(before.Tests.counted(Failed)) == 0:
		report.EndsBadly = true
		step.Status, step.Detail = Passed, fmt.Sprintf("%s; then it ends with status %d, as before the change", report, after.Status)
	case !after.ok() && (before.ok() || len(report.AlreadyFailing) == 0):
		step.Detail = failureOf(after)
	case len(after.Tests) == 0:
		step.Status, step.Detail = Passed, "the command succeeded"
	case report.Passed == 0:
		step.Status, step.Detail, report.None = Passed, "the project has no tests", true
	default:
		step.Status, step.Detail = Passed, report.String()
	}
}

func (r TestReport) String() string {
	summary := fmt.Sprintf("%d passed", r.Passed)
	if r.Skipped > 0 {
		summary += fmt.Sprintf(", %d skipped", r.Skipped)
	}
	if len(r.AlreadyFailing) > 0 {
		summary += fmt.Sprintf(", %d failing before the change too", len(r.AlreadyFailing))
	}
	if len(r.CutShort) > 0 {
		summary += "; the rest of " + text.Count(len(r.CutShort), "package") + " never ran"
	}
	return summary
}

// brokenTests names each break once: by its test, or by its package if that
// did not get as far as a test.
func brokenTests(beforeRun, afterRun Outcome) []string {
	before, after := beforeRun.Tests, afterRun.Tests
	ranTests := after.packagesWithTests()
	broken, explained := map[string]bool{}, map[string]bool{}
	mark := func(name string) {
		pkg, _, isTest := strings.Cut(name, " ")
		if isTest && !ranTests[pkg] && after[pkg] == Failed {
			name, isTest = pkg, false
		}
		broken[name], explained[pkg] = true, explained[pkg] || isTest
	}
	for name, status := range before {
		if status == Passed && after[name] != Passed && (!isSubtest(name) || after[name] != "") {
			mark(name)
		}
	}
	for name, status := range after {
		// Plain output names no passing test, so one that was not seen failing counts as passing.
		if status == Failed && before[name] != Failed && !isSubtest(name) {
			mark(name)
		}
	}
	// A package that was red can still get worse.
	for _, pkg := range afterRun.CutShort {
		if !slices.Contains(beforeRun.CutShort, pkg) {
			mark(pkg)
		}
	}
	for _, pkg := range afterRun.Unbuilt {
		if !slices.Contains(beforeRun.Unbuilt, pkg) {
			mark(pkg)
		}
	}
	maps.DeleteFunc(broken, func(name string, _ bool) bool { return explained[name] })
	return slices.Sorted(maps.Keys(broken))
}

// mayBeFlaky reports whether steps failed only in tests that ran, and returns them.
func mayBeFlaky(steps []Step) ([]string, bool) {
	for _, step := range steps {
		if step.Status == Failed && step.Tests != nil && len(step.Tests.Broken) > 0 {
			return step.Tests.Broken, !slices.ContainsFunc(step.Tests.Broken, func(name string) bool { return !strings.Contains(name, " ") })
		}
	}
	return nil, false
}

// noteFlaky records, in a second run's steps, the tests that failed only in the first.
func noteFlaky(steps []Step, brokenAtFirst []string) {
	for i, step := range steps {
		if step.Tests != nil && step.Status == Passed {
			step.Tests.Flaky = brokenAtFirst
			steps[i].Detail += fmt.Sprintf(", %d only at the second try", len(brokenAtFirst))
		}
	}
}
