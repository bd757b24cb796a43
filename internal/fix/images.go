package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer/container"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// mostImages are built in one run, unless the settings list more.
const mostImages = 12

// examineImages builds and scans the unchanged Dockerfiles, and adds their findings to those of the source.
func (j *job) examineImages(ctx context.Context, source scan.Result) (scan.Result, error) {
	all, images := source, []container.Image{}
	for i, build := range j.Builds {
		image := container.Image{ImageBuild: build, Unbuilt: fmt.Sprintf("a run builds %d Dockerfiles; choose them with --dockerfile, or under builds in caulk.yaml", mostImages)}
		if i < max(mostImages, len(j.Scan.Settings.AllBuilds())) {
			var err error
			dir := path.Join(baselineDir, imageDir(i))
			if image, err = run.Checkpoint(j.dir, path.Join(dir, "image.json"), func() (container.Image, error) { return j.examine(ctx, build, source, dir) }); err != nil {
				return all, err
			}
		}
		if all, images = all.With(image.Scan), append(images, image); image.Unbuilt != "" {
			all.NotChecked = append(all.NotChecked, scan.NotChecked{Ecosystem: scan.Containers, Path: j.Scan.Relative(build.Dockerfile), Reason: whyUnbuilt(image)})
		} else {
			all.NotChecked = withoutGuesses(all.NotChecked, j.Scan.Relative(build.Dockerfile))
		}
	}
	return all, j.dir.Save(imagesFile, images)
}

func imageDir(position int) string { return fmt.Sprintf("images/%02d", position+1) }

func whyUnbuilt(image container.Image) string {
	if image.Scan.Image != nil {
		return "it does not build, so only its base and pinned packages were scanned: " + image.Unbuilt
	}
	return "it was not built: " + image.Unbuilt
}

// withoutGuesses drops what reading a Dockerfile left open, and building it has shown.
func withoutGuesses(files []scan.NotChecked, name string) []scan.NotChecked {
	return slices.DeleteFunc(slices.Clone(files), func(n scan.NotChecked) bool { return n.Ecosystem == scan.Containers && n.Path == name })
}

func (j *job) examine(ctx context.Context, build config.ImageBuild, source scan.Result, dir string) (container.Image, error) {
	log, err := j.dir.CreateLog(path.Join(dir, "image.log"))
	if err != nil {
		return container.Image{}, err
	}
	defer log.Close()
	end := j.emit.Begin(j.imageStep(build).Title() + ", before the change")
	image, err := j.images.Examine(ctx, j.source, build, nil, source, log)
	if err != nil {
		return image, err
	}
	if image.Unbuilt == "" {
		end(string(proof.Passed), text.Count(len(image.Scan.Findings), "finding"))
		return image, nil
	}
	reason, _, _ := strings.Cut(image.Unbuilt, "\n")
	end(string(proof.Skipped), reason)
	return j.images.Estimate(ctx, j.source, image)
}

func (j *job) imageStep(build config.ImageBuild) proof.Step {
	command := []string{"buildah", "build", "--file", build.Dockerfile}
	for _, flag := range [][2]string{{"--target", build.Target}, {"--platform", build.Platform}} {
		if flag[1] != "" {
			command = append(command, flag[:]...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(build.Args)) {
		command = append(command, "--build-arg", name) // a value may not be fit for a pull request
	}
	return proof.Step{Name: proof.Image, Dir: build.Dockerfile, Command: text.ShellCommand(append(command, build.Context))}
}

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
	inputs.Tools["buildah"] = after.Buildah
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

// withImages adds the images' findings to the scan of a tree.
func (j *job) withImages(source scan.Result, images []container.Image) scan.Result {
	for _, image := range images {
		if source = source.With(image.Scan); image.Unbuilt == "" {
			source.NotChecked = withoutGuesses(source.NotChecked, j.Scan.Relative(image.Dockerfile))
		}
	}
	return source
}

// loadScan takes the scan of the unchanged source from the run.
func (j *job) loadScan() error {
	err := j.dir.Load(scanFile, &j.before)
	if j.dir.Has(imagesFile) {
		err = errors.Join(err, j.dir.Load(imagesFile, &j.images.Images))
	}
	return err
}
