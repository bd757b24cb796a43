package container

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/container/ospackages"
	"github.com/caulk-project/caulk/internal/image/build"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

func (s subject) forPackages() ospackages.Subject {
	return ospackages.Subject{Path: s.path, Data: s.file.Data, Args: s.Args, Platform: s.Platform, Target: s.Target}
}

// withBase adds what the base holds, and the means to ask what its repositories serve.
func (f *Fixer) withBase(ctx context.Context, s subject) (ospackages.Subject, error) {
	subject := s.forPackages()
	subject.Probe = func(ctx context.Context, image, line string) ([]byte, error) { return f.probe(ctx, s, image, line) }
	last, err := s.file.Stage(s.Target)
	if err != nil {
		return subject, fixer.Refusal(err.Error())
	}
	stage := ospackages.BaseStage(last)
	if stage == nil || stage.IsScratch() {
		return subject, nil
	}
	base, err := f.look(ctx, s.ImageBuild, s.pinned(stage.Base.String()), cmp.Or(stage.Platform, s.Platform))
	subject.Base = ospackages.Base{Packages: base.Packages, User: base.user}
	_, wasUsed := s.Bases[stage.Base.String()]
	subject.BaseChanged = !wasUsed
	return subject, asRefusal(err)
}

func asRefusal(err error) error {
	if sandbox.IsFailure(err) || fault.IsInput(err) {
		return fixer.Refusal(err.Error())
	}
	return err
}

func (f *Fixer) probe(ctx context.Context, s subject, image, line string) ([]byte, error) {
	key := [3]string{s.pinned(image), s.Platform, line}
	if output, known := f.probed[key]; known {
		return output, nil
	}
	files, recipe := build.Only(key[0], s.Platform)
	output, err := f.Builder.Probe(ctx, files, recipe, nil, line, io.Discard)
	if err != nil {
		return nil, asRefusal(err)
	}
	if f.probed == nil {
		f.probed = map[[3]string][]byte{}
	}
	f.probed[key] = output
	return output, nil
}

func (f *Fixer) planPackages(ctx context.Context, s subject, wanted []finding.Finding) (plan fixer.Plan, err error) {
	if len(wanted) == 0 {
		return plan, nil
	}
	subject, err := f.withBase(ctx, s)
	if err == nil {
		plan, err = ospackages.Plan(ctx, subject, wanted)
	}
	return orGivenUp(plan, wanted, err)
}

// orGivenUp lets one fixer's refusal leave the others free to try.
func orGivenUp(plan fixer.Plan, wanted []finding.Finding, err error) (fixer.Plan, error) {
	if refusal, refused := errors.AsType[fixer.Refusal](err); refused {
		plan, err = fixer.Plan{}, nil
		plan.GiveUp(wanted, string(refusal))
	}
	return plan, err
}

func (f *Fixer) raisePackages(ctx context.Context, s subject, bumps []fixer.Bump) (tree.Edits, []string, error) {
	subject, err := f.withBase(ctx, s)
	bumps = slices.DeleteFunc(slices.Clone(bumps), func(bump fixer.Bump) bool { return bump.Kind != ospackages.Kind })
	if err != nil || len(bumps) == 0 && !subject.BaseChanged && s.Unbuilt == "" {
		return nil, nil, err
	}
	data, notes, err := ospackages.Apply(ctx, subject, bumps, finding.Select(s.Scan.Findings, isOS))
	if err != nil {
		return nil, nil, err
	}
	edits, err := s.rewritten(data)
	return edits, notes, err
}
