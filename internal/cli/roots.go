package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/build"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// roots prepares roots under the operator's egress rules. A pipeline sets the
// level and limits, and its own record's Emit and LogEgress.
func (a *app) roots(access preset.Access) image.Roots {
	builder := a.builder(&preset.Source{Base: access, Has: a.settings.Egress.Presets, CacheDir: a.dirs.Downloads()})
	return image.Roots{Manager: builder.Manager, Policy: access.Policy, Mirrors: a.settings.Images.Mirrors, Build: builder.Root, Emit: a.emit()}
}

// builder builds under the operator's egress rules. A pipeline sets the level, limits and LogEgress.
func (a *app) builder(presets *preset.Source) build.Builder {
	registries := a.registries(presets.Base)
	registries.BlobCache = a.dirs.Blobs()
	return build.Builder{Manager: a.sandboxes(), Registries: registries, Presets: presets}
}

// rootFlags let the operator name a root, which unlike a repository's may be on disk.
type rootFlags struct{ config.Root }

func addRootFlags(cmd *cobra.Command) *rootFlags {
	f := &rootFlags{}
	cmd.Flags().StringVar(&f.Image, "image", "", "run on this OCI `image`: a name in a registry, or ./PATH of a layout directory or saved archive")
	cmd.Flags().StringSliceVar(&f.Packages, "package", nil, "run on a Debian system with the package of this `name` (repeatable)")
	cmd.Flags().StringVar(&f.Built.Dockerfile, "dockerfile", "", "run on the image that this `file` builds, with the current directory as its context")
	cmd.Flags().StringVar(&f.Built.Target, "target", "", "build the Dockerfile up to this `stage`")
	cmd.MarkFlagsMutuallyExclusive("image", "package", "dockerfile")
	return f
}

// prepare calls list only for a Dockerfile.
func (f *rootFlags) prepare(ctx context.Context, roots image.Roots, list func() (tree.Tree, error)) (sandbox.Root, error) {
	switch {
	case image.IsPath(f.Image):
		return roots.Load(ctx, f.Image)
	case !f.IsBuilt() && f.Built.Target != "":
		return sandbox.Root{}, fault.Input("--target needs --dockerfile")
	case !f.IsBuilt():
		return roots.Prepare(ctx, f.Root, nil)
	}
	files, err := list()
	if err != nil {
		return sandbox.Root{}, err
	}
	recipe := config.ImageBuild{Dockerfile: f.Built.Dockerfile, Context: ".", Target: f.Built.Target}
	if here, err := os.Getwd(); err == nil && filepath.IsAbs(recipe.Dockerfile) {
		recipe.Dockerfile, _ = filepath.Rel(here, recipe.Dockerfile) // both are absolute
	}
	root, _, err := roots.FromDockerfile(ctx, image.Recipe{ImageBuild: recipe, Files: files})
	return root, err
}
