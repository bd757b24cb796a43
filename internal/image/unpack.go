package image

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const maxEnvBytes = 64 << 10

// Load makes a root from an OCI layout directory, or an archive from `docker
// save`. Only the operator may name the path, and Pinned cannot describe the root.
func (r Roots) Load(ctx context.Context, path string) (sandbox.Root, error) {
	img, err := OpenLocal(path, "")
	if err != nil {
		return sandbox.Root{}, err
	}
	defer img.Close()
	id, err := img.ConfigName()
	if err != nil {
		return sandbox.Root{}, err
	}
	identity := localKind + id.String()
	root, err := r.ensure(ctx, identity, "unpacked "+path, func(draft *sandbox.Draft) error { return unpack(ctx, img, identity, draft) })
	if err != nil {
		return root, fmt.Errorf("image %s: %w", path, err)
	}
	return root, nil
}

// Registries returns what the roots' images are pulled through.
func (r Roots) Registries() Registries {
	return Registries{Policy: r.Policy, Mirrors: r.Mirrors, LogEgress: r.LogEgress}
}

func (r Roots) pull(ctx context.Context, image string) (sandbox.Root, error) {
	reference, err := parseReference(image)
	if err != nil {
		return sandbox.Root{}, err
	}
	digest, err := r.Registries().Digest(ctx, image)
	if err != nil {
		return sandbox.Root{}, err
	}
	pinned := reference.Context().Digest(digest)
	identity := imageKind + pinned.Name()
	root, err := r.ensure(ctx, identity, "pulled "+image, func(draft *sandbox.Draft) error {
		img, err := r.Registries().open(ctx, pinned, "")
		if err != nil {
			return err
		}
		defer img.Close()
		return unpack(ctx, img, identity, draft)
	})
	if err != nil {
		return root, fmt.Errorf("image %s: %w", image, explainPull(err))
	}
	return root, nil
}

func unpack(ctx context.Context, img v1.Image, identity string, draft *sandbox.Draft) error {
	env, err := inspect(img)
	if err != nil {
		return err
	}
	draft.Origin = sandbox.Origin{Identity: identity, Env: env}
	layers, err := img.Layers()
	if err != nil {
		return err
	}
	for i, layer := range layers {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := addLayer(draft, layer); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return nil
}

func addLayer(draft *sandbox.Draft, layer v1.Layer) error {
	content, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer content.Close()
	return draft.AddLayer(content)
}

// inspect refuses an image before any layer is read, or returns its environment.
func inspect(img v1.Image) ([]string, error) {
	settings, err := img.ConfigFile()
	if err != nil {
		return nil, err
	}
	if want := platform(); settings.OS != want.OS || settings.Architecture != want.Architecture {
		return nil, fault.Input("it is built for %.40q; name one for %s", settings.OS+"/"+settings.Architecture, want)
	}
	if env := strings.Join(settings.Config.Env, ""); len(env) > maxEnvBytes || strings.Contains(env, "\x00") {
		return nil, fault.Input("its environment is too large, or holds a NUL byte; correct its ENV lines")
	}
	return settings.Config.Env, nil
}
