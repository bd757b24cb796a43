package image

import (
	"context"
	"fmt"
	"io"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// rootFile keeps a run's root, so that a moved tag changes no later proof.
const rootFile = "root.json"

// rootLog holds the output of a Dockerfile that gives the root.
const rootLog = "root.log"

type pinnedRoot struct {
	config.Root
	Identity string `json:"identity"`
	// Bases are the digests of the images that a Dockerfile names.
	Bases map[string]string `json:"bases,omitempty"`
}

// ForRun is Prepare for the root that a run has used so far, or else for the
// wanted one. A Dockerfile is built from the run's source, with no change on it.
func (r Roots) ForRun(ctx context.Context, dir *run.Dir, wanted config.Root, also []string) (root sandbox.Root, err error) {
	pinned := pinnedRoot{Root: wanted}
	if dir.Has(rootFile) {
		pinned = pinnedRoot{}
		if err := dir.Load(rootFile, &pinned); err != nil {
			return sandbox.Root{}, err
		}
	}
	if pinned.IsBuilt() {
		root, pinned.Bases, err = r.buildForRun(ctx, dir, pinned)
	} else {
		root, err = r.Prepare(ctx, pinned.Root, also)
		pinned.Root = r.Pinned(root)
	}
	switch {
	case err != nil || root.IsHost():
	case pinned.Identity == "":
		pinned.Identity = root.String()
		err = dir.Save(rootFile, pinned)
	case pinned.Identity != root.String():
		r.Emit.Warnf("the root was made anew, and its packages' versions may have changed since the run began; a proof names the root that it used")
	}
	return root, err
}

func (r Roots) buildForRun(ctx context.Context, dir *run.Dir, pinned pinnedRoot) (sandbox.Root, map[string]string, error) {
	files, archive, err := dir.Source()
	if err != nil {
		return sandbox.Root{}, nil, err
	}
	defer archive.Close()
	log := func() (io.WriteCloser, error) { return dir.CreateLog(rootLog) }
	root, bases, err := r.FromDockerfile(ctx, Recipe{ImageBuild: config.ImageBuild(pinned.Built), Files: files, Pins: pinned.Bases, Log: log})
	if fault.IsInput(err) && dir.Has(rootLog) {
		err = fmt.Errorf("%w\nthe log is %s", err, dir.File(rootLog))
	}
	return root, bases, err
}
