package hunt

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// sourceFile is all that a model's patch may touch. A proof checks nothing else, and would download what a manifest names.
var sourceFile = text.Pattern(`(?i)\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|ipp|tcc|y|l|rl|go|rs)(\.in)?$`)

func (v *prover) vet(ctx context.Context) (err error) {
	v.changed, err = v.Vet(ctx, proof.Vetting{Source: v.unpatched.target.Files, Scope: v.Scope, Diff: v.claim.Diff, Rules: v.rules, Hook: v.Agency.Hook.Objections})
	return err
}

func (v *prover) rules(changed tree.Tree, edits tree.Edits) (_ change.Rules, objections []change.Objection, _ error) {
	target := v.unpatched.target
	for _, name := range edits.Paths() {
		edit := fuzz.Edit{Name: name, Before: target.Text(name), After: fuzz.TextOf(changed, name), Fixture: slices.Contains(v.unpatched.code.Harnesses, name)}
		if reason := languageOf(v.harness).Objection(target, edit); reason != "" {
			objections = append(objections, change.Objection{Path: name, Reason: reason})
		} else if file := edits[name]; file != nil && (file.Mode == tree.Symlink || file.Size > fuzz.MaxSourceBytes) {
			objections = append(objections, change.Objection{Path: name, Reason: "a symlink or a file this large could hide anything"})
		} else if reason := v.notForModels(name); v.claim.ByModel && reason != "" {
			objections = append(objections, change.Objection{Path: name, Reason: reason})
		}
	}
	reproducers, err := v.confirmedBytes()
	return change.Rules{Protected: v.Protected, ByModel: v.claim.ByModel, Reproducers: reproducers}, objections, err
}

// confirmedBytes are the only binary content that a patch may add.
func (v *prover) confirmedBytes() ([][]byte, error) {
	var inputs [][]byte
	for _, known := range inputsOf(v.bug) {
		input, err := v.ledger.read(known.File)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// notForModels keeps a model's patch to the files that the proof says something about.
func (v *prover) notForModels(name string) string {
	tested, _ := languageOf(v.harness).Tests(v.unpatched.target, v.harness)
	isNear := func(f crash.Frame) bool { return f.File != "" && path.Dir(f.File) == path.Dir(name) }
	switch {
	case !sourceFile().MatchString(name) || strings.HasSuffix(name, "_test.go"): // a harness is built with its package's tests
		return "a model's patch may change source code only, and no Go test"
	case !tree.Within(name, v.Scope) && !tree.Within(name, cmp.Or(tested, v.Scope)) && !slices.ContainsFunc(slices.Concat(v.bug.Stack, v.bug.Allocated, v.bug.Freed), isNear):
		return "it lies outside what was hunted, where the proof checks nothing"
	}
	return ""
}
