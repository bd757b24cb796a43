package image

import (
	"context"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// rootFile keeps a run's root, so that a moved tag changes no later proof.
const rootFile = "root.json"

type pinnedRoot struct {
	config.Root
	Identity string `json:"identity"`
}

// ForRun is Prepare for the root that a run has used so far, or else for the wanted one.
func (r Roots) ForRun(ctx context.Context, dir *run.Dir, wanted config.Root, also []string) (sandbox.Root, error) {
	pinned := pinnedRoot{Root: wanted}
	if dir.Has(rootFile) {
		pinned = pinnedRoot{}
		if err := dir.Load(rootFile, &pinned); err != nil {
			return sandbox.Root{}, err
		}
	}
	root, err := r.Prepare(ctx, pinned.Root, also)
	switch {
	case err != nil || root.IsHost():
	case pinned.Identity == "":
		err = dir.Save(rootFile, pinnedRoot{r.Pinned(root), root.String()})
	case pinned.Identity != root.String():
		r.Emit.Warnf("the packages' versions have changed since the run began; a proof names the root that it used")
	}
	return root, err
}
