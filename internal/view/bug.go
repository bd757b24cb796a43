package view

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/patch"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

const mostInputBytes = 64 << 10

// Bug is one with its files, and its patches.
type Bug struct {
	Run Brief `json:"in"`
	report.Bug
	// Input is the reproducer, if that is no more than 64 KiB.
	Input     []byte `json:"input"`
	InputSize int64  `json:"input_size"`
	Output    *Text  `json:"output,omitempty"`
	// Proof is that of its last proven patch, or else of the last that was tried. Draft is what a model said of it.
	Proof  *Proof        `json:"proof,omitempty"`
	Draft  *report.Patch `json:"draft,omitempty"`
	Trials []Trial       `json:"proofs"`
	// Patching are the commands that have a model patch it, and that prove a patch of one's own.
	Patching [2]string `json:"-"`
}

func (r Record) hunt() (report.Hunt, error) {
	result, err := hunt.Result(r.dir)
	result.Run, result.Agents = r.Name, nil
	r.relative(&result.Focus)
	for i := range result.Written {
		r.relative(&result.Written[i].Diff)
	}
	for _, bugs := range [][]report.Bug{result.Bugs, result.Duplicates, result.Known, result.Flaky} {
		for i := range bugs {
			b := &bugs[i]
			r.relative(&b.Reproducer, &b.Original, &b.Log, &b.Markdown, &b.Regression, &b.Behind, &b.Patch)
			for j := range b.Inputs {
				r.relative(&b.Inputs[j].File)
			}
			b.Command = r.command("repro", "--bug", b.ID)
		}
	}
	return result, err
}

// Bug takes an ID, or the start of one.
func (r Record) Bug(id string) (Bug, error) {
	if r.dir.Manifest.Kind != hunt.Kind {
		return Bug{}, Missing("only a hunt has bugs, and this is the run of a %s", r.dir.Manifest.Kind)
	}
	result, err := r.hunt()
	if err != nil {
		return Bug{}, err
	}
	matching := slices.DeleteFunc(result.All(), func(b report.Bug) bool { return !strings.HasPrefix(b.ID, strings.ToLower(id)) })
	if len(matching) != 1 {
		return Bug{}, Missing("%.40q names no single bug of the run; take an ID from its list", id)
	}
	return r.Detail(matching[0], r.trials()), nil
}

// Detail completes a bug of the run's own result.
func (r Record) Detail(bug report.Bug, trials []Trial) Bug {
	b := Bug{Run: r.brief(), Bug: bug, Output: r.head(bug.Log, mostLogBytes), Trials: slices.DeleteFunc(slices.Clone(trials), func(t Trial) bool { return t.Bug != bug.ID })}
	b.Patching = [2]string{r.command("patch", "--bug", bug.ID), r.command("verify", "--bug", bug.ID, "--diff", "FILE")}
	if file, info, err := r.File(bug.Reproducer); err == nil {
		if b.InputSize = info.Size(); b.InputSize <= mostInputBytes {
			b.Input, _ = io.ReadAll(file)
		}
		_ = file.Close()
	}
	if b.Proof = r.bestProof(bug.ID, trials); b.Proof != nil {
		for _, name := range r.glob(path.Join(patch.Dir, "*", "*", run.ResultFile)) {
			var draft report.Patch
			if r.dir.Load(name, &draft) == nil && draft.Bug == bug.ID && draft.Proof.Inputs.Diff == b.Proof.Inputs.Diff {
				b.Draft = &draft
			}
		}
	}
	return b
}
