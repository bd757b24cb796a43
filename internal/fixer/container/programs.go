package container

import (
	"context"
	"slices"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/container/download"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

func (s subject) forDownloads() download.Subject {
	return download.Subject{Files: s.files, Path: s.Dockerfile, Context: s.Context, Args: s.Args, Platform: s.Platform, Target: s.Target}
}

// withWeb adds the means to fetch and judge releases.
func (f *Fixer) withWeb(s subject) download.Subject {
	subject := s.forDownloads()
	subject.Web, subject.Modules = f.Web, f.Modules
	subject.Judge = func(ctx context.Context, packages []finding.Package) ([]finding.Finding, error) {
		var result scan.Result
		err := f.scannerFor(s.ImageBuild).Match(ctx, packages, &result)
		return result.Findings, err
	}
	return subject
}

// downloadOf returns the instruction that fetched or installed a finding's program, or nil.
func (s subject) downloadOf(f finding.Finding) *dockerfile.Instruction {
	if !isProgram(f) {
		return nil
	}
	origin, _ := download.Trace(s.forDownloads(), *f.Image) // then the layer must tell
	if origin.Way != download.Fetched && origin.Way != download.Installed {
		return nil
	}
	return origin.Instruction
}

func (f *Fixer) planPrograms(ctx context.Context, s subject, wanted []finding.Finding) (fixer.Plan, error) {
	if len(wanted) == 0 {
		return fixer.Plan{}, nil
	}
	plan, err := download.Plan(ctx, f.withWeb(s), wanted)
	for _, proposal := range plan.Proposals {
		for i := range proposal {
			proposal[i].Path = s.path // as in a result
		}
	}
	return orGivenUp(plan, wanted, err)
}

func (f *Fixer) raisePrograms(ctx context.Context, s subject, bumps []fixer.Bump) (tree.Edits, []string, error) {
	bumps = slices.DeleteFunc(slices.Clone(bumps), func(bump fixer.Bump) bool { return bump.Kind != download.KindURL && bump.Kind != download.KindInstall })
	if len(bumps) == 0 {
		return nil, nil, nil
	}
	return download.Apply(ctx, f.withWeb(s), bumps)
}
