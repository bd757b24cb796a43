package fix

import (
	"context"
	"reflect"
	"slices"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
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
	roots.Level, roots.Limits, roots.Emit, roots.LogEgress = j.Isolation, j.Limits, j.emit, j.Boxes.LogEgress
	j.Boxes.Root, err = roots.ForRun(ctx, j.dir, wanted, gobox.Packages())
	j.fixer.Boxes.Root = j.Boxes.Root
	return err
}

// wantedRoot joins the roots of the projects with findings, since a run has one.
func (j *job) wantedRoot() (config.Root, error) {
	var joined config.Root
	for _, f := range finding.Select(j.before.Findings, func(f finding.Finding) bool { return f.Image == nil }) {
		for _, project := range f.Projects {
			root := j.Scan.Settings.RootFor(j.Scan.InTree(project))
			if root.IsHost() {
				continue
			}
			if !joined.IsHost() && (root.Image != joined.Image || !reflect.DeepEqual(root.Built, joined.Built)) {
				return joined, fault.Input("caulk.yaml gives the projects with findings different images, or an image and packages; run `caulk fix` on each project's directory")
			}
			joined = config.Root{Image: root.Image, Built: root.Built, Packages: slices.Compact(slices.Sorted(slices.Values(slices.Concat(joined.Packages, root.Packages))))}
		}
	}
	return joined, nil
}
