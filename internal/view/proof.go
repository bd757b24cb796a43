package view

import (
	"cmp"
	"io"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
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
	v := Proof{Verdict: p.Verdict, Setting: report.ProofSetting(p), Steps: []Step{}, Inputs: p.Inputs, Caveat: report.CaveatOf(p)}
	if r.dir != nil {
		v.Run = r.Name
	}
	for i, step := range p.Steps {
		if v.Steps = append(v.Steps, Step{Step: step}); i < mostLogs || step.Status == proof.Failed {
			v.Steps[i].Output = r.tail(step.Log)
		}
	}
	return v
}

func (r Record) trials() []Trial {
	trials := []Trial{}
	for _, name := range r.glob("{attempts,repairs,ci,verify}/**/" + run.ProofFile) {
		var p proof.Proof
		if r.dir.Load(name, &p) != nil {
			continue
		}
		t := Trial{Dir: path.Dir(name), Verdict: p.Verdict}
		if step, found := p.Obstacle(); found {
			t.Obstacle = text.Shorten(step.Title()+": "+step.Headline(), 200)
		}
		if file, _, err := r.open(path.Join(t.Dir, proof.SubjectFile)); err == nil {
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
	if dir != "" && !slices.ContainsFunc(r.trials(), func(t Trial) bool { return t.Dir == dir }) || r.dir.Load(path.Join(dir, run.ProofFile), &p) != nil {
		return Proof{}, Missing("the run has no proof in %.80q; its trials are those that it has", dir)
	}
	v := r.ladder(p)
	for _, name := range []string{run.PatchFile, run.ChangeFile, run.CandidateFile} {
		v.Diff = cmp.Or(v.Diff, r.diff(path.Join(dir, name)))
	}
	return v, nil
}

// bestProof is that of a bug's or incident's last proven patch, or else of the last that was tried, or nil.
func (r Record) bestProof(id string, trials []Trial) *Proof {
	best := Trial{}
	for _, t := range trials {
		if t.Bug == id && (t.Verdict == proof.Proven || best.Verdict != proof.Proven) {
			best = t
		}
	}
	if p, err := r.Proof(best.Dir); err == nil && best.Dir != "" {
		return &p
	}
	return nil
}
