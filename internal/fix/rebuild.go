package fix

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer/container"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// rebuildImages builds each image that the change can alter, from the bases that the unchanged one had.
func (p *prover) rebuildImages(ctx context.Context) error {
	p.rebuilt = slices.Clone(p.images.Images)
	for i, before := range p.images.Images {
		if !p.mustRebuild(before) {
			continue
		}
		err := p.Climb(p.imageStep(before.ImageBuild), func(log io.Writer) (proof.Judgement, error) {
			source, err := p.scanChanged()
			if err != nil {
				return proof.Judgement{}, err
			}
			images := *p.images
			images.Builder.Level = p.Isolation
			after, err := images.Examine(ctx, p.changed, before.ImageBuild, p.pinsFor(before), source, log)
			if err != nil {
				return proof.Judgement{}, err
			}
			return p.judgeImage(i, before, after), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *prover) mustRebuild(image container.Image) bool {
	if image.Unbuilt != "" { // only a change that is meant for it can be blamed for that
		return slices.ContainsFunc(p.claim.clears, func(f finding.Finding) bool { return f.Image != nil && p.Scan.InTree(f.Path) == image.Dockerfile })
	}
	return slices.ContainsFunc(p.touched, func(name string) bool {
		return name == image.Dockerfile || tree.Within(name, image.Context) && !dockerfile.IsName(path.Base(name))
	})
}

func (p *prover) pinsFor(image container.Image) map[string]string {
	pins := map[string]string{}
	for _, input := range p.claim.images {
		if input.Dockerfile == image.Dockerfile {
			maps.Copy(pins, input.Bases)
		}
	}
	maps.Copy(pins, image.Bases)
	return pins
}

func (p *prover) judgeImage(position int, before, after container.Image) proof.Judgement {
	switch {
	case after.Unbuilt != "" && before.Unbuilt != "":
		return proof.Judgement{Undecided: true, Detail: "it does not build before the change either; give it what it needs with --build-arg, --context or --target\n" + after.Unbuilt}
	case after.Unbuilt != "":
		return proof.Objectf("%s", after.Unbuilt)
	case countOS(before.Packages) > 0 && countOS(after.Packages) == 0:
		return proof.Objectf("the image no longer says which of a distribution's packages it holds, so no scan can judge them")
	}
	inputs := &p.Proof.Inputs
	inputs.Tools[after.Builder] = after.BuilderVersion
	inputs.Images = append(inputs.Images, proof.ImageInput{
		Dockerfile: after.Dockerfile, Bases: after.Bases, Before: len(before.Scan.Findings), After: len(after.Scan.Findings),
	})
	detail := fmt.Sprintf("%s before, %d after", text.Count(len(before.Scan.Findings), "finding"), len(after.Scan.Findings))
	if before.Unbuilt != "" {
		detail += "; it did not build before"
		after.Scan.Findings = finding.Select(after.Scan.Findings, func(f finding.Finding) bool {
			return slices.ContainsFunc(before.Packages, func(seen finding.Package) bool { return cmp.Or(seen.Source, seen.Name) == f.Package })
		})
	}
	p.rebuilt[position] = after
	return proof.Judgement{Detail: detail}
}

func countOS(packages []finding.Package) (count int) {
	for _, p := range packages {
		if p.Image != nil && p.Image.Kind.IsOS() {
			count++
		}
	}
	return count
}
