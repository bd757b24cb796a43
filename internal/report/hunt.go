package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/threat"
	"github.com/caulk-project/caulk/internal/tree"
)

// Bug is a crash that a fresh sandbox has tried. In a run's files its paths are relative to the run.
type Bug struct {
	ID string `json:"id"`
	crash.Crash
	// Kinds are all that the bug has shown as.
	Kinds   []string  `json:"kinds"`
	Harness string    `json:"harness"`
	Found   time.Time `json:"found"`
	// Crashed of Tries replays showed it. Fewer than all makes it flaky.
	Crashed int `json:"crashed"`
	Tries   int `json:"tries"`
	// Reproducer is the smallest input known, and Original the one that the fuzzer found.
	Reproducer string `json:"reproducer"`
	Original   string `json:"original"`
	Minimised  bool   `json:"minimised"`
	// Start quotes the first bytes of the reproducer.
	Start string `json:"reproducer_start,omitempty"`
	// Inputs are further ones, which reach the bug in other ways.
	Inputs []BugInput `json:"inputs,omitempty"`
	// Log is the sanitizer's report, and Markdown caulk's.
	Log        string `json:"log"`
	Markdown   string `json:"report"`
	Regression string `json:"regression_test"`
	Command    string `json:"command,omitempty"`
	// Source is the code around the crash, the allocation and the free.
	Source []Snippet `json:"source,omitempty"`
	// Known is the entry of known_bugs that names it.
	Known string `json:"known,omitempty"`
	// Behind is a patch for another bug, without which this one cannot be reached.
	Behind string `json:"behind,omitempty"`
	// Introduced is set by --since, Origin by --bisect and Upstream by --novelty.
	Introduced *bool     `json:"introduced,omitempty"`
	Origin     *Origin   `json:"origin,omitempty"`
	Upstream   *Upstream `json:"upstream,omitempty"`

	// FoundBy is the agent that submitted the first input, and Claim its reason.
	FoundBy string `json:"found_by,omitempty"`
	Claim   string `json:"claim,omitempty"`
	// HarnessByModel warns that the harness may call the code as no real caller does.
	HarnessByModel bool `json:"harness_by_model,omitempty"`
	// A Ruling may make the bug a DuplicateOf another, or split it from one that stacks take it for.
	Ruling      *Ruling `json:"ruling,omitempty"`
	DuplicateOf string  `json:"duplicate_of,omitempty"`
	SplitFrom   string  `json:"split_from,omitempty"`
	// Analysis is the best of the reports that reporters have been asked for, which Analyses counts.
	Analysis *Analysis `json:"analysis,omitempty"`
	Analyses int       `json:"analyses,omitempty"`
	// Patch is a proven one that an agent wrote.
	Patch string `json:"patch,omitempty"`
}

// BugInput is a file that crashes a harness.
type BugInput struct {
	Harness string `json:"harness"`
	File    string `json:"file"`
}

// Snippet is lines of source, from First on, around Line.
type Snippet struct {
	// Role is "crash", "allocated" or "freed".
	Role string `json:"role"`
	crash.Frame
	First int      `json:"first"`
	Lines []string `json:"lines"`
}

// SnippetOf returns the source around a place, or false if there is no such line.
func SnippetOf(files tree.Tree, at crash.Frame) (Snippet, bool) {
	const around, longest = 5, 8 << 20
	content, _ := files.Read(at.File, longest)
	lines := strings.Split(strings.TrimSuffix(string(text.Plain(content)), "\n"), "\n")
	if len(content) == 0 || at.Line < 1 || at.Line > len(lines) {
		return Snippet{}, false
	}
	s := Snippet{Frame: at, First: max(at.Line-around, 1)}
	for _, line := range lines[s.First-1 : min(at.Line+around, len(lines))] {
		s.Lines = append(s.Lines, text.Shorten(line, 200))
	}
	return s, true
}

// Origin is the oldest commit that was seen to have a bug.
type Origin struct {
	git.Commit
	// Certain means that the commit before it was built, and is free of the bug.
	Certain bool   `json:"certain"`
	Detail  string `json:"detail"`
}

// Upstream says what has become of the crashing function there.
type Upstream struct {
	Remote string `json:"remote"`
	// State is "changed", "unchanged", "gone" or "unknown".
	State   string       `json:"state"`
	Detail  string       `json:"detail"`
	Commits []git.Commit `json:"commits,omitempty"`
}

// IsFlaky reports whether some replay did not show the bug.
func (b Bug) IsFlaky() bool { return b.Crashed < b.Tries }

// Harness is how far one harness has come.
type Harness struct {
	Name       string `json:"name"`
	Language   string `json:"language"`
	Executions int64  `json:"executions"`
	// Coverage is in the fuzzer's own unit: edges for libFuzzer, counter bits for Go.
	Coverage int   `json:"coverage"`
	Corpus   int   `json:"corpus"`
	Fuzzed   int64 `json:"fuzzed_ms"`
	// Problem says why the harness was given up.
	Problem string `json:"problem,omitempty"`
}

// Heartbeat is written every few seconds while a hunt lives.
type Heartbeat struct {
	Time      time.Time `json:"heartbeat"`
	PID       int       `json:"pid"`
	Fuzzed    int64     `json:"fuzzed_ms"`
	Harnesses []Harness `json:"harnesses"`
}

// Totals adds up the harnesses.
func (h Heartbeat) Totals() (executions int64, coverage int) {
	for _, harness := range h.Harnesses {
		executions, coverage = executions+harness.Executions, coverage+harness.Coverage
	}
	return executions, coverage
}

// Point is a moment of a hunt.
type Point struct {
	Fuzzed     int64 `json:"fuzzed_ms"`
	Executions int64 `json:"executions"`
	Coverage   int   `json:"coverage"`
	Bugs       int   `json:"bugs"`
}

// Point returns the heartbeat as one.
func (h Heartbeat) Point(bugs int) Point {
	executions, coverage := h.Totals()
	return Point{h.Fuzzed, executions, coverage, bugs}
}

// Hunt is what a hunt has found so far.
type Hunt struct {
	Run string `json:"run"`
	// Bugs are confirmed and new. Known and Flaky ones are listed apart.
	Bugs  []Bug `json:"bugs"`
	Known []Bug `json:"known"`
	Flaky []Bug `json:"flaky"`
	// Duplicates are confirmed too, but a model takes each for one of Bugs.
	Duplicates []Bug `json:"duplicates"`
	// Suspects are no bugs. One is confirmed only by a bug at its place.
	Suspects []threat.Suspect `json:"suspects"`
	Heartbeat
	// NotBuilt explains the harnesses that are missing.
	NotBuilt      []string      `json:"not_built,omitempty"`
	Isolation     sandbox.Level `json:"isolation"`
	WeakIsolation bool          `json:"dangerously_weak_isolation,omitempty"`
	Revision      git.Revision  `json:"revision"`
	// Scope leads from the repository's root to the directory that a bug's file is relative to.
	Scope string `json:"scope"`
	Since string `json:"since,omitempty"`

	Agents *agent.Summary `json:"agents,omitempty"`
	// ModelFailure is an error of a model's that left work undone in this process.
	ModelFailure string `json:"model_failure,omitempty"`
	// Focus is the file of the focus areas.
	Focus   string           `json:"focus,omitempty"`
	Written []WrittenHarness `json:"written_harnesses,omitempty"`
}

// All returns the bugs of every list.
func (h Hunt) All() []Bug { return slices.Concat(h.Bugs, h.Duplicates, h.Known, h.Flaky) }

// Failing returns the bugs that make the exit status 1. A model's word takes none away.
func (h Hunt) Failing() []Bug {
	return slices.DeleteFunc(slices.Concat(h.Bugs, h.Duplicates), func(b Bug) bool { return b.Introduced != nil && !*b.Introduced })
}

// Headline is the result in one line.
func (h Hunt) Headline() string {
	parts := []string{text.Count(len(h.Bugs), "bug")}
	if len(h.Bugs) == 0 {
		parts[0] = "No bug found"
	} else if h.Since != "" {
		parts[0] += fmt.Sprintf(" (%d new since %.12s)", len(h.Failing()), h.Since)
	}
	if len(h.Known) > 0 {
		parts = append(parts, fmt.Sprint(len(h.Known), " known"))
	}
	if len(h.Duplicates) > 0 {
		parts = append(parts, text.Count(len(h.Duplicates), "duplicate"))
	}
	if len(h.Flaky) > 0 {
		parts = append(parts, fmt.Sprint(len(h.Flaky), " flaky"))
	}
	if n := len(slices.DeleteFunc(slices.Clone(h.Suspects), func(s threat.Suspect) bool { return s.Status == threat.Confirmed })); n > 0 {
		parts = append(parts, text.Count(n, "unconfirmed suspect"))
	}
	executions, _ := h.Totals()
	if executions == 0 { // Go's fuzzer gives its first count after three seconds
		return fmt.Sprintf("%s, after %s", strings.Join(parts, ", "), Elapsed(h.Fuzzed))
	}
	return fmt.Sprintf("%s, after %s executions in %s", strings.Join(parts, ", "), text.Amount(executions), Elapsed(h.Fuzzed))
}

// Triaged is a bug that logs show.
type Triaged struct {
	ID string `json:"id"`
	crash.Crash
	Kinds []string `json:"kinds"`
	// Reports are the logs, which hold Count crashes of this bug.
	Reports []string `json:"reports"`
	Count   int      `json:"count"`
}

// Remark is something to say about one log.
type Remark struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Triage is what a set of logs shows.
type Triage struct {
	Bugs []Triaged `json:"bugs"`
	Logs int       `json:"logs"`
	// Clean logs hold no crash. MachineFaults hold a sanitizer that could not work, which is no finding.
	Clean         []string `json:"clean"`
	MachineFaults []Remark `json:"machine_faults"`
	Unread        []Remark `json:"unread"`
}

// Describe says in a sentence what happens.
func Describe(c crash.Crash) string {
	what := c.Message
	if what == "" || what == c.Kind {
		what = c.Kind
	}
	if c.Access != "" && c.Size > 0 {
		what += fmt.Sprintf(": a %s of %s", c.Access, text.Count(c.Size, "byte"))
	}
	if c.Object != "" {
		what += ", at an address " + c.Object
	}
	return what
}
