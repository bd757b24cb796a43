package fix

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fixer/container"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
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
			j.dropIfOutdated(ctx, path.Join(dir, "image.json"))
			if image, err = run.Checkpoint(j.dir, path.Join(dir, "image.json"), func() (container.Image, error) { return j.examine(ctx, build, source, dir) }); err != nil {
				return all, err
			}
		}
		if all, images = all.With(image.Scan), append(images, image); image.Unbuilt != "" {
			all.NotChecked = append(withoutGuesses(all.NotChecked, j.Scan.Relative(build.Dockerfile)), scan.NotChecked{Ecosystem: scan.Containers, Path: j.Scan.Relative(build.Dockerfile), Reason: whyUnbuilt(image)})
		} else {
			all.NotChecked = withoutGuesses(all.NotChecked, j.Scan.Relative(build.Dockerfile))
		}
	}
	return all, j.dir.Save(imagesFile, images)
}

// dropIfOutdated removes an image's checkpoint if the advisories were updated before the run was resumed.
func (j *job) dropIfOutdated(ctx context.Context, name string) {
	var image container.Image
	if j.dir.Load(name, &image) == nil && !j.hasAdvisories(ctx, image.Scan.Advisories) {
		_ = os.Remove(j.dir.File(name)) // then `verify` says that they differ
	}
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
	if err := j.fetchPrivateModules(ctx, log); err != nil {
		return container.Image{}, err
	}
	end := j.emit.Begin(j.imageStep(build).Title() + ", before the change")
	image, err := j.images.Examine(ctx, j.source, build, nil, source, log)
	if ctx.Err() != nil {
		return image, context.Cause(ctx)
	} else if err != nil { // a registry that is down must not hold up the lockfiles
		image.Unbuilt = err.Error()
	}
	if image.Unbuilt == "" {
		end(string(proof.Passed), text.Count(len(image.Scan.Findings), "finding"))
		return image, nil
	}
	reason, _, _ := strings.Cut(image.Unbuilt, "\n")
	end(string(proof.Skipped), reason)
	return j.images.Estimate(ctx, j.source, image)
}

// fetchPrivateModules puts them in the shared cache, since a build cannot reach their git hosts.
func (j *job) fetchPrivateModules(ctx context.Context, log io.Writer) error {
	modules := slices.DeleteFunc(gomod.Read(j.source, j.Scan.Scope).Modules, func(m *gomod.Module) bool {
		return !slices.ContainsFunc(m.Dependencies, func(d gomod.Dependency) bool { return j.Modules.Env.IsPrivate(d.InEffect.Path) })
	})
	if len(modules) == 0 {
		return nil
	}
	_, err := j.fixer.Download(ctx, j.source, modules, log)
	return err
}

func (j *job) imageStep(build config.ImageBuild) proof.Step {
	command := []string{"buildah", "build", "--file", build.Dockerfile}
	if j.Isolation == sandbox.MicroVM {
		command[0] = "docker"
	}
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
