package container

import (
	"context"
	"path"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/scan"
)

// view is the scan of one image, with its findings placed in a Dockerfile.
type view struct {
	scan.Result
	indexDigest string
	user        string
}

// digestLike returns the view's digest of the kind that another view was pinned by.
func (v view) digestLike(pinned view, digest string) string {
	if digest == pinned.indexDigest && v.indexDigest != "" {
		return v.indexDigest
	}
	return v.Image.Digest
}

// look scans an image in a registry, once.
func (f *Fixer) look(ctx context.Context, build config.ImageBuild, name, platform string) (view, error) {
	key := [3]string{build.Dockerfile, name, platform}
	if known, seen := f.views[key]; seen {
		return known, nil
	}
	img, err := f.Builder.Registries.Open(ctx, name, platform)
	if err != nil {
		return view{}, err
	}
	defer img.Close()
	layers, err := img.DiffIDs()
	if err != nil {
		return view{}, err
	}
	v, err := f.scanImage(ctx, build, img, layers)
	if err == nil {
		if f.views == nil {
			f.views = map[[3]string]view{}
		}
		f.views[key] = v
	}
	return v, err
}

func (f *Fixer) scanImage(ctx context.Context, build config.ImageBuild, img image.Image, baseLayers []string) (view, error) {
	settings, err := img.ConfigFile()
	if err != nil {
		return view{}, err
	}
	v := view{indexDigest: img.IndexDigest, user: settings.Config.User}
	if v.Result, err = f.scannerFor(build).ScanImage(ctx, img, baseLayers...); err == nil {
		f.place(build, "", &v.Result)
	}
	return v, err
}

// scannerFor applies the ignore entries of the Dockerfile's directory.
func (f *Fixer) scannerFor(build config.ImageBuild) scan.Scanner {
	scanner := f.Scanner
	scanner.Scope = path.Dir(build.Dockerfile)
	return scanner
}

// place makes the scan of an image that of a Dockerfile.
func (f *Fixer) place(build config.ImageBuild, builder string, result *scan.Result) {
	name := f.Scanner.Relative(build.Dockerfile)
	result.Edit(func(found *finding.Finding) {
		found.Path, found.Projects, found.ProjectFiles = name, []string{path.Dir(name)}, []string{name}
	})
	for i := range result.NotChecked {
		result.NotChecked[i].Path = name
	}
	result.Projects = []scan.Project{{Ecosystem: scan.Containers, Dir: path.Dir(name), File: name, Tool: builder, Dependencies: len(result.Packages)}}
}
