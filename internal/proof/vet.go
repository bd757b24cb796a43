package proof

import (
	"context"
	"errors"
	"io"
	"os"
	"path"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Vetting is the first rung of every ladder.
type Vetting struct {
	Source tree.Tree
	// Scope is the directory that the diff's paths may also lead from.
	Scope string
	Diff  []byte
	// Rules returns those for the change, and what the pipeline itself has against it.
	Rules func(changed tree.Tree, edits tree.Edits) (change.Rules, []change.Objection, error)
	// Hook returns the operator's objections.
	Hook func(ctx context.Context, run string, diff []byte) ([]string, error)
}

// Vet climbs that rung, and returns the source as the diff leaves it.
func (l *Ladder) Vet(ctx context.Context, v Vetting) (changed tree.Tree, _ error) {
	err := l.Climb(Step{Name: Vet, Command: "caulk: vet the diff"}, func(io.Writer) (_ Judgement, err error) {
		if changed, err = change.ApplyWithin(v.Source, v.Scope, v.Diff); err != nil {
			return Objectf("the diff is refused: %v", err), nil
		}
		edits, err := v.Source.EditsTo(changed)
		if err != nil {
			return Judgement{}, err
		}
		rules, own, err := v.Rules(changed, edits)
		if err != nil {
			return Judgement{}, err
		}
		objections, err := change.Vet(v.Source, changed, rules)
		refusals, hookErr := v.Hook(ctx, l.Record.Path, v.Diff)
		return Judgement{Objections: append(change.Reasons(append(objections, own...)), refusals...), Detail: text.Count(len(edits), "file") + " changed"}, errors.Join(err, hookErr)
	})
	return changed, err
}

// File names one beside the ladder's logs.
func (l *Ladder) File(name string) string { return path.Join(l.LogDir, name) }

// Conclude keeps the proof about a bug or an incident. If that holds, it also keeps the patch, and returns its path.
func (l *Ladder) Conclude(subject string, patch func() ([]byte, error)) (file string, _ error) {
	if l.Proof.Verdict == Proven {
		diff, err := patch()
		if err := errors.Join(err, l.Record.Write(l.File(run.PatchFile), diff)); err != nil {
			return "", err
		}
		file = l.Record.File(l.File(run.PatchFile))
	}
	return file, errors.Join(l.Record.Write(l.File(SubjectFile), []byte(subject)), l.Record.Save(l.File(run.ProofFile), l.Proof))
}

// ReadProven reads a patch, unless it is no longer the one that was proven.
func ReadProven(file, digest string) ([]byte, error) {
	diff, err := os.ReadFile(file)
	if err == nil && DigestOf(diff) != digest {
		return nil, fault.Input("%s was edited after its proof; check it with `caulk verify`, and apply it with `git apply`", file)
	}
	return diff, err
}
