package image

import (
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// Recipe is a Dockerfile that is to give a root.
type Recipe struct {
	config.ImageBuild
	Files tree.Tree
	// Pins are digests for the images that it names.
	Pins map[string]string
	// Log is called if the root is not kept already, and must be built.
	Log func() (io.WriteCloser, error)
}

// FromDockerfile returns the root that a Dockerfile builds, and the digests of the images that it names.
func (r Roots) FromDockerfile(ctx context.Context, recipe Recipe) (sandbox.Root, map[string]string, error) {
	if r.Build == nil {
		return sandbox.Root{}, nil, errors.New("this command cannot run on a Dockerfile's image; name an image or packages")
	}
	root, bases, err := r.Build(ctx, r, recipe)
	if sandbox.IsFailure(err) { // nothing can be tried without a root
		err = fault.Input("the root did not build: %s", err.Error())
	}
	return root, bases, err
}

// KeepBuilt returns the root that is kept under key. If there is none, build makes its image.
func (r Roots) KeepBuilt(ctx context.Context, key, dockerfile string, build func() (_ v1.Image, release func(), _ error)) (sandbox.Root, error) {
	return r.ensure(ctx, builtKind+key, "built "+dockerfile, func(draft *sandbox.Draft) error {
		img, release, err := build()
		if err != nil {
			return err
		}
		defer release()
		id, err := img.ConfigName()
		if err != nil {
			return err
		}
		if err := unpack(ctx, img, builtKind+id.String(), draft); err != nil {
			return fmt.Errorf("the image of %s: %w", dockerfile, err)
		}
		settings, err := img.ConfigFile()
		if err == nil {
			draft.Origin.Dir = settings.Config.WorkingDir
		}
		return err
	})
}
