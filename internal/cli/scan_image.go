package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/purl"
)

// registries reads images under the operator's egress rules. It keeps no layers.
func (a *app) registries(access preset.Access) image.Registries {
	return image.Registries{Policy: access.Policy, Mirrors: a.settings.Images.Mirrors}
}

func (a *app) openImage(ctx context.Context, kind targetKind, name, platform string, f *scanFlags) (image.Image, error) {
	if kind != remoteImage {
		return image.OpenLocal(name, platform)
	}
	access, err := f.egress.access(ctx, a.settings.Egress)
	if err != nil {
		return image.Image{}, err
	}
	return a.registries(access).Naming(name).Open(ctx, name, platform)
}

// scanImage scans the image at source, and calls it name.
func (a *app) scanImage(ctx context.Context, kind targetKind, source, name string, library *advisory.Library, f *scanFlags) (scanned, error) {
	repository, _ := purl.SplitImage(name)
	options, err := a.optionsFor(repository, f.target)
	if err != nil {
		return scanned{}, err
	}
	img, err := a.openImage(ctx, kind, source, f.platform, f)
	if err != nil {
		return scanned{}, err
	}
	defer img.Close()
	img.Name = name
	base, err := a.baseOf(ctx, img, f)
	if err != nil {
		return scanned{}, err
	}
	digest, err := img.Digest()
	if err != nil {
		return scanned{}, err
	}
	scanner := scan.Scanner{Options: options, Library: library, LayerCache: a.dirs.Layers()}
	result, err := scanner.ForImage(name, digest.String(), img.IndexDigest).ScanImage(ctx, img, base...)
	return scanned{result, options, name}, err
}

// baseOf returns the layers of --base-image, and nil without it. A tag that has moved
// on since the build would blame the base's findings on the image, so it is refused.
func (a *app) baseOf(ctx context.Context, img image.Image, f *scanFlags) ([]string, error) {
	if f.base == "" {
		return nil, nil
	}
	settings, err := img.ConfigFile()
	if err != nil {
		return nil, err
	}
	platform := f.platform
	if platform == "" && settings.OS != "" && settings.Architecture != "" {
		platform = settings.OS + "/" + settings.Architecture
	}
	base, err := a.layersOfBase(ctx, platform, f)
	if err != nil {
		return nil, err
	}
	own, err := img.DiffIDs()
	if err == nil && !slices.Equal(own[:min(len(base), len(own))], base) {
		err = errOtherBase(img.Name, f.base)
	}
	return base, err
}

func errOtherBase(name, base string) error {
	return fault.Input("%s was not built on what %s is now; name the base by the digest that it had, or leave out --base-image", name, base)
}

func (a *app) layersOfBase(ctx context.Context, platform string, f *scanFlags) ([]string, error) {
	if f.base == "scratch" {
		return []string{}, nil
	}
	kind, name, err := chooseTarget(f.base)
	var base image.Image
	if err == nil {
		base, err = a.openImage(ctx, kind, name, platform, f)
	}
	if err != nil {
		return nil, fmt.Errorf("--base-image: %w", err)
	}
	defer base.Close()
	return base.DiffIDs()
}
