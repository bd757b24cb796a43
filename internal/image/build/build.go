// Package build builds Dockerfiles in a sandbox, with buildah or a virtual machine's
// Docker daemon. The host pulls the images that a Dockerfile names and serves them, so no login is inside.
package build

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// Builder builds images, each in a fresh sandbox and from no cache.
type Builder struct {
	Manager *sandbox.Manager
	Level   sandbox.Level
	// Limits' Timeout is that of a whole build.
	Limits     sandbox.Limits
	Registries image.Registries
	// Presets give RUN instructions their network. Without any they have none.
	Presets *preset.Source
	// LogEgress may be nil.
	LogEgress func(egress.Decision)
}

// Built is an image that a Dockerfile gave. It must be closed.
type Built struct {
	// Image can be read until Close, and until the build's context ends.
	Image image.Image
	// Bases has the digest used for each image that the Dockerfile names, by its
	// reference after arguments are expanded. As pins, they replay the build.
	Bases map[string]string
	// BaseLayers are the diff IDs of the final stage's base. The list is never nil.
	BaseLayers []string
	// Lines has the Dockerfile's line for each layer. It is 0 for the base's, and
	// for a layer that holds the work of several instructions.
	Lines []int
	// Builder is buildah or docker, and Version that program's.
	Builder, Version string

	release func()
}

// Close frees the image's layers.
func (b *Built) Close() { b.release() }

// HasBuildah reports whether buildah is installed.
func HasBuildah(manager *sandbox.Manager) bool {
	_, err := findBuildah(manager)
	return err == nil
}

// Check says what keeps this machine from building. It starts no sandbox.
func (b Builder) Check() error {
	if b.Level == sandbox.MicroVM {
		_, err := b.Manager.FindEngine(b.Level)
		return err
	}
	_, missing := findBuildah(b.Manager)
	return cmp.Or(b.Manager.CheckManyUsers(b.Level), missing)
}

// Build builds an image from files, with the digests in pins for the images that
// they name. The error is a sandbox.Failure if the Dockerfile itself fails.
func (b Builder) Build(ctx context.Context, files tree.Tree, recipe config.ImageBuild, pins map[string]string, log io.Writer) (*Built, error) {
	p, err := b.plan(ctx, files, recipe, pins, "")
	if err != nil {
		return nil, err
	}
	built, err := b.build(ctx, p, log)
	if err != nil {
		p.bases.close()
	}
	return built, err
}

func (b Builder) build(ctx context.Context, p *plan, log io.Writer) (*Built, error) {
	w, err := b.open(ctx, p, log)
	if err != nil {
		return nil, err
	}
	defer w.close()
	if err := w.build(); err != nil {
		return nil, err
	}
	return w.collect(b.Manager.Dir)
}

// Probe builds as Build does, then runs a shell line on the result, as root and
// with the network, and returns its standard output.
func (b Builder) Probe(ctx context.Context, files tree.Tree, recipe config.ImageBuild, pins map[string]string, line string, log io.Writer) ([]byte, error) {
	p, err := b.plan(ctx, files, recipe, pins, line)
	if err != nil {
		return nil, err
	}
	defer p.bases.close()
	w, err := b.open(ctx, p, log)
	if err != nil {
		return nil, err
	}
	defer w.close()
	if err := w.build(); err != nil {
		return nil, err
	}
	return w.read(probeOutput, maxProbeBytes)
}

// Only returns what builds an image as it is, for Probe.
func Only(reference, platform string) (tree.Tree, config.ImageBuild) {
	const file = "Dockerfile"
	files, _ := tree.Tree{}.With(tree.Edits{file: tree.NewFile(tree.Regular, []byte("ARG IMAGE\nFROM $IMAGE\n"))}) // one file always fits
	return files, config.ImageBuild{Dockerfile: file, Platform: platform, Args: map[string]string{"IMAGE": reference}}
}

// open returns a workshop that holds all that the build reads.
func (b Builder) open(ctx context.Context, p *plan, log io.Writer) (*workshop, error) {
	access := b.access(ctx, p, log)
	cached := &modules{cache: b.Manager.CachePath(goCache)}
	env, served := cached.ahead(access.Env), p.bases.handler()
	served.Handle("GET "+modulesPath, cached)
	w, err := b.start(ctx, sandbox.Spec{Handler: served, Rust: access.Registries["cargo"] != nil}, access.Policy, log)
	if err != nil {
		return nil, err
	}
	w.plan = p
	if err := w.stock(ctx, access.Home, slices.Concat(env, w.env)); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}
