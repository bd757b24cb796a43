package report

import (
	"fmt"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/text"
)

const crashCaveat = "The proof does not show that the patch is harmless, or that it mends the cause for inputs that fuzzing did not reach. Read the diff beside the bug's report."

// Verified is the outcome of putting a patch for a bug to the proof.
type Verified struct {
	Run   string      `json:"run"`
	Bug   string      `json:"bug"`
	Proof proof.Proof `json:"proof"`
	// Regression is a diff that adds the reproducer to the project's tests, and Patch that with the proven change.
	Regression string `json:"regression_test"`
	Patch      string `json:"patch,omitempty"`
	// OtherBugs came up on the way, and do not count against the patch.
	OtherBugs []Bug `json:"other_bugs"`
}

// Verified prints a proof, and what came of it.
func (t Terminal) Verified(v Verified) {
	t.Proof(v.Proof, v.Run)
	if v.Patch == "" && len(v.OtherBugs) == 0 {
		return
	}
	t.Blank()
	t.Bugs("Other bugs, which are recorded in the run", v.OtherBugs)
	if v.Patch != "" && v.Regression != "" {
		t.Textf(Plain, "The patch with its regression test: %s", v.Patch)
	}
	if v.Patch != "" {
		t.Textf(Dim, "%s", CaveatOf(v.Proof))
	}
}

// Reproduced is what a bug's input did when it was tried again.
type Reproduced struct {
	Run        string        `json:"run"`
	Bug        string        `json:"bug"`
	Reproduced bool          `json:"reproduced"`
	Crashes    []crash.Crash `json:"crashes"`
	Output     string        `json:"output"`
}

// Reproduced prints the harness's own words, and what they come to.
func (t Terminal) Reproduced(r Reproduced) {
	fmt.Fprintln(t.Out, text.Block(r.Output))
	switch {
	case r.Reproduced:
		t.Textf(Red, "The input reproduces bug %s.", r.Bug)
	case len(r.Crashes) > 0:
		t.Textf(Yellow, "The input does not reproduce bug %s, but gives %s.", r.Bug, r.Crashes[len(r.Crashes)-1].Title())
	default:
		t.Textf(Green, "The input runs to its end.")
	}
}

// CaveatOf says what a proof does not show, by the ladder that it climbed.
func CaveatOf(p proof.Proof) string {
	for _, step := range p.Steps {
		if caveat := map[string]string{proof.Reproduce: crashCaveat, proof.Replay: replayCaveat}[step.Name]; caveat != "" {
			return caveat
		}
	}
	return Caveat
}
