package image

import (
	"context"
	"errors"
	"fmt"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// Load makes a root from an OCI layout directory, or an archive from `docker
// save`. Only the operator may name the path, and Pinned cannot describe the root.
func (r Roots) Load(ctx context.Context, path string) (sandbox.Root, error) {
	img, err := openLocal(path)
	var id v1.Hash
	if err == nil {
		id, err = img.ConfigName()
	}
	if err != nil {
		return sandbox.Root{}, fault.Input("image %s: %w; name an OCI layout directory, or an archive from `docker save`", path, err)
	}
	identity := localKind + id.String()
	root, err := r.ensure(ctx, identity, "unpacked "+path, func(draft *sandbox.Draft) error { return unpack(ctx, img, identity, draft) })
	if err != nil {
		return root, fmt.Errorf("image %s: %w", path, err)
	}
	return root, nil
}

func openLocal(path string) (v1.Image, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return tarball.ImageFromPath(path, nil)
	}
	index, err := layout.ImageIndexFromPath(path)
	if err != nil {
		return nil, err
	}
	images, err := imagesIn(index)
	if err != nil {
		return nil, err
	}
	if len(images) != 1 {
		return nil, errors.New("it does not hold exactly one image for " + platform().String())
	}
	return images[0], nil
}

// imagesIn returns the images for this machine, from nested indexes too.
func imagesIn(index v1.ImageIndex) ([]v1.Image, error) {
	suits := func(d v1.Descriptor) bool { return d.Platform == nil || d.Platform.Satisfies(platform()) }
	images, err := partial.FindImages(index, suits)
	if err != nil {
		return nil, err
	}
	nested, err := partial.FindIndexes(index, suits)
	for _, inner := range nested {
		more, innerErr := imagesIn(inner)
		images, err = append(images, more...), errors.Join(err, innerErr)
	}
	return images, err
}
