// Package proof is a ladder of steps that a change must climb in fresh
// sandboxes, and the rules that judge each step against the unchanged code.
package proof

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// Status is the result of one step.
type Status string

// A step that could not run, or could show nothing, is Skipped.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Verdict is the result of a whole proof.
type Verdict string

// The verdicts. Failed steps give Refuted, which is written "failed".
const (
	Proven     Verdict = "proven"
	Refuted    Verdict = "failed"
	Incomplete Verdict = "incomplete"
)

// The names of steps.
const (
	Vet       = "vet"
	Vendor    = "vendor"
	Install   = "install"
	Setup     = "setup"
	Build     = "build"
	Services  = "services"
	Test      = "test"
	Lint      = "lint"
	Image     = "image"
	Rescan    = "rescan"
	Reproduce = "reproduce"
	Coverage  = "coverage"
	Fuzz      = "fuzz"
	Challenge = "challenge"
	Replay    = "replay"
	Traffic   = "traffic"
)

// Step is one rung of a proof.
type Step struct {
	Name string `json:"name"`
	// Dir is where the command ran, or the Dockerfile that it built, from the root of the repository.
	Dir string `json:"dir,omitempty"`
	// Tool is the package manager whose usual command it is.
	Tool    string `json:"tool,omitempty"`
	Status  Status `json:"status"`
	Command string `json:"command"`
	// Log is relative to the run directory.
	Log      string `json:"log,omitempty"`
	Duration int64  `json:"duration_ms"`
	Detail   string `json:"detail,omitempty"`
	// Input is the file of the input that beat the change, relative as Log is.
	Input string `json:"input,omitempty"`
	// Limit names the limit that ended the command, if one did.
	Limit sandbox.Limit `json:"limit,omitempty"`
	Tests *TestReport   `json:"tests,omitempty"`
}

// Title names the step for a person.
func (s Step) Title() string {
	title := s.Name
	if s.Dir != "" && s.Dir != "." {
		title += " " + s.Dir
	}
	if s.Tool != "" {
		title += " (" + s.Tool + ")"
	}
	return title
}

// Headline is the first line of the detail.
func (s Step) Headline() string {
	line, _, _ := strings.Cut(s.Detail, "\n")
	return line
}

// Inputs name all that a proof depended on, so that it can be replayed.
type Inputs struct {
	Source    string        `json:"source"`
	Diff      string        `json:"diff"`
	Root      string        `json:"root"`
	Isolation sandbox.Level `json:"isolation"`
	// BuildIsolation is the level of builds and tests, where reproducers ran at a higher one.
	BuildIsolation sandbox.Level `json:"build_isolation,omitempty"`
	// WeakIsolation means that --dangerously-weak-isolation went below the least level.
	WeakIsolation bool `json:"dangerously_weak_isolation,omitempty"`
	// Tools maps a program to its version.
	Tools      map[string]string   `json:"tools"`
	Advisories []advisory.Snapshot `json:"advisories"`
	Images     []ImageInput        `json:"images,omitempty"`
	Limits     sandbox.Limits      `json:"limits"`
	// MemoryLimitBy is "cgroup" or "watched".
	MemoryLimitBy string `json:"memory_limit_by,omitempty"`
}

// ImageInput is an image that a proof built.
type ImageInput struct {
	Dockerfile string `json:"dockerfile"`
	// Bases holds the digest of each image that the Dockerfile names.
	Bases map[string]string `json:"bases"`
	// Before and After count its findings.
	Before int `json:"findings_before"`
	After  int `json:"findings_after"`
}

// Proof is a climbed ladder.
type Proof struct {
	Verdict Verdict `json:"verdict"`
	Steps   []Step  `json:"steps"`
	Inputs  Inputs  `json:"inputs,omitzero"`
}

// None is the proof of a run that had no change to prove.
func None() Proof { return Proof{Verdict: Incomplete, Steps: []Step{}} }

// Add appends steps and updates the verdict.
func (p *Proof) Add(steps ...Step) {
	p.Steps = append(p.Steps, steps...)
	switch obstacle, found := p.Obstacle(); {
	case obstacle.Status == Failed:
		p.Verdict = Refuted
	case found || len(p.Steps) == 0:
		p.Verdict = Incomplete
	default:
		p.Verdict = Proven
	}
}

// Obstacle returns the first failed step, or else the first that did not pass.
func (p Proof) Obstacle() (Step, bool) {
	i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Status == Failed })
	if i < 0 {
		i = slices.IndexFunc(p.Steps, func(s Step) bool { return s.Status != Passed })
	}
	if i < 0 {
		return Step{}, false
	}
	return p.Steps[i], true
}

// NotReached is a step that an earlier one kept from running.
func NotReached(name, dir, command string) Step {
	return Step{Name: name, Dir: dir, Command: command, Status: Skipped, Detail: "not reached"}
}
