package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// roots prepares roots under the operator's egress rules. A pipeline sets the
// level, and its own record's Emit and LogEgress.
func (a *app) roots(access preset.Access) image.Roots {
	return image.Roots{Manager: a.sandboxes(), Policy: access.Policy, Mirrors: a.settings.Images.Mirrors, Emit: a.emit()}
}

// rootFlags let the operator name a root, which unlike a repository's may be on disk.
type rootFlags struct{ config.Root }

func addRootFlags(cmd *cobra.Command) *rootFlags {
	f := &rootFlags{}
	cmd.Flags().StringVar(&f.Image, "image", "", "run on this OCI `image`: a name in a registry, or ./PATH of a layout directory or saved archive")
	cmd.Flags().StringSliceVar(&f.Packages, "package", nil, "run on a Debian system with the package of this `name` (repeatable)")
	cmd.MarkFlagsMutuallyExclusive("image", "package")
	return f
}

func (f *rootFlags) prepare(ctx context.Context, roots image.Roots) (sandbox.Root, error) {
	if image.IsPath(f.Image) {
		return roots.Load(ctx, f.Image)
	}
	return roots.Prepare(ctx, f.Root, nil)
}
