package image

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const (
	maxLayers      = 256
	maxConfigBytes = 4 << 20
	maxLayerBytes  = 20 << 30
	maxEnvBytes    = 64 << 10
)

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
	manifest, err := img.Manifest()
	if err != nil {
		return nil, err
	}
	// A download stops at its declared size, unless that is negative.
	exceeds := func(d v1.Descriptor, most int64) bool { return d.Size < 0 || d.Size > most }
	if len(manifest.Layers) > maxLayers || exceeds(manifest.Config, maxConfigBytes) ||
		slices.ContainsFunc(manifest.Layers, func(d v1.Descriptor) bool { return exceeds(d, maxLayerBytes) }) {
		return nil, fault.Input("it has more than %d layers, or a part that is too large; use a smaller one", maxLayers)
	}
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
