package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fixer/container"
	"github.com/caulk-project/caulk/internal/tree"
)

// imageFlags say which images a fix builds, and how.
type imageFlags struct {
	build config.ImageBuild
	args  []string
	none  bool
}

func addImageFlags(cmd *cobra.Command) *imageFlags {
	f := &imageFlags{}
	cmd.Flags().StringVar(&f.build.Dockerfile, "dockerfile", "", "build only this `file`, named from DIR (default: every Dockerfile)")
	cmd.Flags().StringVar(&f.build.Context, "context", "", "the `directory` that images are built from, named from DIR (default: the nearest with what they copy)")
	cmd.Flags().StringVar(&f.build.Target, "target", "", "the `stage` that ships (default: the last)")
	cmd.Flags().StringVar(&f.build.Platform, "platform", "", "the `platform` to build for, such as linux/arm64")
	cmd.Flags().StringArrayVar(&f.args, "build-arg", nil, "a build argument, as `NAME=VALUE` (repeatable); the run keeps it, so it must be no secret")
	cmd.Flags().BoolVar(&f.none, "no-images", false, "build no Dockerfile, and ask no image registry")
	for _, name := range []string{"dockerfile", "context", "target", "platform", "build-arg"} {
		cmd.MarkFlagsMutuallyExclusive("no-images", name)
	}
	return f
}

func (f *imageFlags) builds(t target) ([]config.ImageBuild, error) {
	if f.none {
		return nil, nil
	}
	build := f.build
	build.Args = map[string]string{}
	for _, arg := range f.args {
		name, value, hasValue := strings.Cut(arg, "=")
		if !hasValue || name == "" {
			return nil, fault.Input("--build-arg %s has no value; write it as NAME=VALUE", arg)
		}
		build.Args[name] = value
	}
	for _, name := range []*string{&build.Dockerfile, &build.Context} {
		if inside, err := filepath.Rel(t.checkout.Root, *name); err == nil && filepath.IsAbs(*name) {
			*name = inside
		} else if *name != "" {
			*name = t.options.InTree(filepath.ToSlash(*name))
		}
	}
	builds := container.Builds(t.files, t.options, build)
	for _, b := range builds {
		if t.files.File(b.Dockerfile) == nil {
			return nil, fault.Input("the Dockerfile %s is not among the repository's files; name it from the directory that is fixed", b.Dockerfile)
		}
		if b.Context != "." && tree.CheckPath(b.Context) != nil {
			return nil, fault.Input("the context %s lies outside the repository; name a directory in it", b.Context)
		}
	}
	if build.Target != "" && !slices.ContainsFunc(builds, func(b config.ImageBuild) bool { return container.HasTarget(t.files, b) }) {
		return nil, fault.Input("--target %s: no Dockerfile has that stage; name one that follows FROM … AS", build.Target)
	}
	return builds, nil
}
