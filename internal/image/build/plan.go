package build

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// plan is a build as the host understands it.
type plan struct {
	config.ImageBuild
	file *dockerfile.File
	// stages are those that the target needs, and last is the target.
	stages []*dockerfile.Stage
	last   *dockerfile.Stage
	// context is without the files that .dockerignore names.
	context tree.Edits
	bases   *bases
	// probe is a shell line to run last, or empty.
	probe string
}

func (b Builder) plan(ctx context.Context, files tree.Tree, recipe config.ImageBuild, pins map[string]string, probe string) (*plan, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	p := &plan{ImageBuild: recipe, bases: &bases{}, probe: probe}
	err := p.read(files)
	if err == nil {
		err = p.bases.open(ctx, b.Registries, p, pins)
	}
	if err == nil {
		err = p.checkProcessors()
	}
	if err != nil {
		p.bases.close()
		return nil, p.named(err)
	}
	return p, nil
}

func (p *plan) named(err error) error { return fmt.Errorf("%s: %w", p.Dockerfile, err) }

func (p *plan) read(files tree.Tree) error {
	if p.Platform = strings.ToLower(p.Platform); p.Platform != "" {
		if platform, err := v1.ParsePlatform(p.Platform); err != nil || platform.OS != "linux" || platform.Architecture == "" {
			return fault.Input("caulk cannot build for the platform %.80q; write one like linux/arm64", p.Platform)
		}
	}
	data, err := files.Read(path.Clean(p.Dockerfile), dockerfile.MaxBytes)
	if err != nil {
		return fault.Input("%w; name a Dockerfile that git does not ignore", err)
	}
	if p.file, err = dockerfile.Parse(text.Decode(data), p.Args, p.Platform); err != nil {
		return err
	}
	if p.last, err = p.file.Stage(p.Target); err != nil {
		return err
	}
	if p.stages, err = p.file.Needed(p.Target); err != nil {
		return err
	}
	p.context, err = contextOf(files, p.ImageBuild)
	return err
}

// contextOf applies .dockerignore as Docker does, which buildah does not for mounts.
func contextOf(files tree.Tree, recipe config.ImageBuild) (tree.Edits, error) {
	dir := path.Clean(cmp.Or(recipe.Context, path.Dir(recipe.Dockerfile)))
	ignored, err := ignoredIn(files, path.Clean(recipe.Dockerfile)+".dockerignore", path.Join(dir, ".dockerignore"), path.Join(dir, ".containerignore"))
	if err != nil {
		return nil, err
	}
	kept, found := tree.Edits{}, false
	for _, name := range files.Paths() {
		if !tree.Within(name, dir) || name == dir {
			continue
		}
		found = true
		if is, _ := ignored.MatchesOrParentMatches(tree.Relative(dir, name)); !is { // New has checked the patterns
			kept[tree.Relative(dir, name)] = files.File(name)
		}
	}
	if !found {
		return nil, fault.Input("its context %q holds no file; name a directory of the repository", dir)
	}
	return kept, nil
}

// ignoredIn reads the first of these files that exists.
func ignoredIn(files tree.Tree, names ...string) (*patternmatcher.PatternMatcher, error) {
	const maxBytes = 64 << 10
	i := slices.IndexFunc(names, func(name string) bool { return files.File(name) != nil })
	if i < 0 {
		return patternmatcher.New(nil)
	}
	data, err := files.Read(names[i], maxBytes)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	var matcher *patternmatcher.PatternMatcher
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text.Decode(data)))
	if err == nil {
		matcher, err = patternmatcher.New(patterns)
	}
	if err != nil {
		return nil, fault.Input("%s: %w; correct its patterns", names[i], err)
	}
	return matcher, nil
}

// runs reports whether a stage runs a command.
func (p *plan) runs(stage *dockerfile.Stage) bool {
	return stage == p.last && p.probe != "" || slices.ContainsFunc(stage.Instructions, func(in *dockerfile.Instruction) bool { return in.Keyword == "RUN" })
}

// platformOf returns the platform of what a stage makes.
func (p *plan) platformOf(stage *dockerfile.Stage) v1.Platform {
	if base := p.bases.under(stage); base != nil {
		return v1.Platform{OS: base.settings.OS, Architecture: base.settings.Architecture, Variant: base.settings.Variant}
	}
	if platform, err := v1.ParsePlatform(cmp.Or(stage.Lineage()[0].Platform, p.Platform)); err == nil && platform.Architecture != "" {
		return *platform
	}
	return v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
}

func (p *plan) checkProcessors() error {
	for _, stage := range p.stages {
		platform := p.platformOf(stage)
		native := platform.Architecture == runtime.GOARCH || platform.Architecture == "386" && runtime.GOARCH == "amd64"
		if p.runs(stage) && (!native || platform.OS != "linux") {
			return lineError(stage.Instructions[0], "this stage runs commands for %.40q, and this machine is linux/%s; build on such a machine, or cross-compile in a stage with --platform=$BUILDPLATFORM", platform.String(), runtime.GOARCH)
		}
	}
	return nil
}

func lineError(in *dockerfile.Instruction, format string, args ...any) error {
	return fault.Input("line %d: %s", in.Line, fmt.Sprintf(format, args...))
}
