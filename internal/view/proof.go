package view

import (
	"cmp"
	"io"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
)

// Proof is a ladder with its logs, and the diff that climbed it.
type Proof struct {
	Run     string        `json:"run,omitempty"`
	Verdict proof.Verdict `json:"verdict"`
	Setting string        `json:"setting"`
	Steps   []Step        `json:"steps"`
	Inputs  proof.Inputs  `json:"inputs,omitzero"`
	Diff    *Text         `json:"diff,omitempty"`
	// Caveat is what it does not show.
	Caveat string `json:"caveat"`
}

// Step is one with the end of its log.
type Step struct {
	proof.Step
	Output *Text `json:"output,omitempty"`
}

// Trial is a proof in a list.
type Trial struct {
	// Dir names it in its run.
	Dir      string        `json:"dir"`
	Bug      string        `json:"bug,omitempty"`
	Verdict  proof.Verdict `json:"verdict"`
	Obstacle string        `json:"obstacle,omitempty"`
}

func (r Record) ladder(p proof.Proof) Proof {
	const mostLogs = 60
	v := Proof{Verdict: p.Verdict, Setting: report.ProofSetting(p), Steps: []Step{}, Inputs: p.Inputs, Caveat: report.Caveat}
	if r.dir != nil {
		if v.Run = r.Name; r.dir.Manifest.Kind == hunt.Kind {
			v.Caveat = report.CrashCaveat
		}
	}
	for i, step := range p.Steps {
		r.relative(&step.Input)
		if v.Steps = append(v.Steps, Step{Step: step}); i < mostLogs || step.Status == proof.Failed {
			v.Steps[i].Output = r.tail(step.Log)
		}
	}
	return v
}

const proofFile = "proof.json"

func (r Record) trials() []Trial {
	trials := []Trial{}
	for _, name := range r.glob("{attempts,repairs,ci,verify}/**/" + proofFile) {
		var p proof.Proof
		if r.dir.Load(name, &p) != nil {
			continue
		}
		t := Trial{Dir: path.Dir(name), Verdict: p.Verdict}
		if step, found := p.Obstacle(); found {
			t.Obstacle = text.Shorten(step.Title()+": "+step.Headline(), 200)
		}
		if file, _, err := r.open(path.Join(t.Dir, hunt.SubjectFile)); err == nil {
			id, _ := io.ReadAll(io.LimitReader(file, 64))
			t.Bug, _ = string(id), file.Close()
		}
		trials = append(trials, t)
	}
	return trials
}

// Proof reads one of the run's trials, or with "" the proof of a fix.
func (r Record) Proof(dir string) (Proof, error) {
	var p proof.Proof
	if dir != "" && !slices.ContainsFunc(r.trials(), func(t Trial) bool { return t.Dir == dir }) || r.dir.Load(path.Join(dir, proofFile), &p) != nil {
		return Proof{}, Missing("the run has no proof in %.80q; its trials are those that it has", dir)
	}
	v := r.ladder(p)
	for _, name := range []string{"patch.diff", "change.diff", "candidate.diff"} {
		v.Diff = cmp.Or(v.Diff, r.head(path.Join(dir, name), mostDiffBytes))
	}
	return v, nil
}
