package fix

import (
	"context"
	"slices"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
)

// useRoot has builds and tests run on the root that the repository asks for.
func (j *job) useRoot(ctx context.Context) error {
	if !j.Boxes.Root.IsHost() {
		return nil
	}
	wanted, err := j.wantedRoot()
	if err != nil {
		return err
	}
	roots := j.Roots
	roots.Level, roots.Emit, roots.LogEgress = j.Isolation, j.emit, j.Boxes.LogEgress
	j.Boxes.Root, err = roots.ForRun(ctx, j.dir, wanted, gobox.Packages())
	j.fixer.Boxes.Root = j.Boxes.Root
	return err
}

// wantedRoot joins the roots of the modules with findings, since a run has one.
func (j *job) wantedRoot() (config.Root, error) {
	var joined config.Root
	for _, f := range j.before.Findings {
		for _, project := range f.Projects {
			root := j.Scan.Settings.For(j.Scan.InTree(project)).Root
			if root.IsHost() {
				continue
			}
			if !joined.IsHost() && root.Image != joined.Image {
				return joined, fault.Input("caulk.yaml gives the modules with findings different images, or an image and packages; run `caulk fix` on each module's directory")
			}
			joined = config.Root{Image: root.Image, Packages: slices.Compact(slices.Sorted(slices.Values(slices.Concat(joined.Packages, root.Packages))))}
		}
	}
	return joined, nil
}
