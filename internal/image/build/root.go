package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// Root is for image.Roots' Build, whose level, limits and egress log it takes. A
// root is built again only when the Dockerfile, its bases or its context change.
func (b Builder) Root(ctx context.Context, roots image.Roots, recipe image.Recipe) (sandbox.Root, map[string]string, error) {
	b.Level, b.Limits, b.LogEgress, b.Registries.LogEgress = roots.Level, roots.Limits, roots.LogEgress, roots.LogEgress
	p, err := b.plan(ctx, recipe.Files, recipe.ImageBuild, recipe.Pins, "")
	if err != nil {
		return sandbox.Root{}, nil, err
	}
	defer p.bases.close()
	key, err := p.key()
	if err != nil {
		return sandbox.Root{}, nil, err
	}
	root, err := roots.KeepBuilt(ctx, key, recipe.Dockerfile, func() (v1.Image, func(), error) {
		log := io.Discard
		if recipe.Log != nil {
			file, err := recipe.Log()
			if err != nil {
				return nil, nil, err
			}
			defer file.Close()
			log = file
		}
		built, err := b.build(ctx, p, log)
		if err != nil {
			return nil, nil, err
		}
		return built.Image, built.Close, nil
	})
	return root, p.bases.digests, err
}

// key names all that goes into a build, but for what it downloads.
func (p *plan) key() (string, error) {
	var files tree.Tree
	var err error
	triggers := slices.ContainsFunc(p.bases.all, func(b *base) bool { return len(b.settings.Config.OnBuild) > 0 })
	if triggers || slices.ContainsFunc(p.stages, func(s *dockerfile.Stage) bool { return slices.ContainsFunc(s.Instructions, readsContext) }) {
		if files, err = files.With(p.context); err != nil {
			return "", err
		}
	}
	digest, err := files.Digest()
	if err != nil {
		return "", err
	}
	inputs, err := json.Marshal([]any{p.file.Data, p.last.Index, p.Platform, p.Args, p.bases.digests, digest})
	return fmt.Sprintf("%x", sha256.Sum256(inputs)), err
}

func readsContext(in *dockerfile.Instruction) bool {
	_, mounts := in.Flag("mount")
	return mounts || in.Keyword == "ADD" || in.Keyword == "COPY" && len(in.Sources) == 0 || in.Keyword == "ONBUILD"
}
