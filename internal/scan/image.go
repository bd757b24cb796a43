package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/scan/contents"
	"github.com/caulk-project/caulk/internal/text"
)

// Image describes the image that a result is of.
type Image struct {
	Name string `json:"name"`
	// Digest is that of the manifest.
	Digest   string `json:"digest"`
	Platform string `json:"platform"`
	// OS is the distribution and its release, such as "Debian:12".
	OS string `json:"os,omitempty"`
	// Base is the image that it says it was built on.
	Base string `json:"base,omitempty"`
}

// ScanImage checks the packages in an image. base are the diff IDs of its base
// image, and an empty list that is not nil says that it has none. Without them,
// the image's annotations and history are asked.
func (s Scanner) ScanImage(ctx context.Context, img image.Image, base ...string) (Result, error) {
	digest, digestErr := img.Digest()
	settings, err := img.ConfigFile()
	var found contents.Contents
	if err = cmp.Or(digestErr, err); err == nil {
		found, err = contents.Read(ctx, img, s.LayerCache)
	}
	if err != nil {
		return Result{}, fmt.Errorf("image %s: %w", img.Name, err)
	}
	result := Result{Image: &Image{
		Name: img.Name, Digest: digest.String(), Platform: cmp.Or(settings.Platform(), &v1.Platform{}).String(), OS: found.OS, Base: img.BaseName(),
	}}
	result.noteGaps(found)
	packages, err := s.nameJars(ctx, found.Packages)
	if err != nil {
		return Result{}, err
	}
	origins := img.Origins(base)
	for _, p := range packages {
		if at := p.Image.LayerIndex; at < len(origins) {
			p.Image.Layer, p.Image.Instruction, p.Image.FromBase = origins[at].DiffID, origins[at].Instruction, origins[at].FromBase
		}
	}
	if err := s.Match(ctx, packages, &result); err != nil {
		return Result{}, err
	}
	return result, nil
}

// noteGaps keeps an image that hides its packages from seeming clean.
func (r *Result) noteGaps(found contents.Contents) {
	var unreadable []string
	for _, problem := range found.Problems {
		if problem.Kind.IsOS() {
			r.NotChecked = append(r.NotChecked, NotChecked{Ecosystem: found.OS, Path: problem.File, Reason: problem.Reason})
		} else {
			unreadable = append(unreadable, fmt.Sprintf("%s (%s)", problem.File, problem.Reason))
		}
	}
	if len(unreadable) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("packages may be missing, since %s could not be read: %s", text.Count(len(unreadable), "file"), text.List(unreadable, 3)))
	}
	switch hasDatabase := slices.ContainsFunc(found.Packages, func(p contents.Package) bool { return p.Image.Kind.IsOS() }); {
	case hasDatabase || len(r.NotChecked) > 0:
	case advisory.IsDistribution(found.OS):
		r.NotChecked = append(r.NotChecked, NotChecked{Ecosystem: found.OS, Path: "etc/os-release", Reason: "the image has no database of dpkg, apk or rpm; keep it in the image, or scan an SBOM"})
	case len(found.Packages) == 0:
		r.Warnings = append(r.Warnings, "the image holds no package that caulk can recognise")
	}
}

// nameJars completes a guessed Maven group, if the advisories know just one that fits.
func (s Scanner) nameJars(ctx context.Context, found []contents.Package) ([]finding.Package, error) {
	packages := make([]finding.Package, len(found))
	for i, p := range found {
		packages[i] = p.Package
	}
	if !slices.ContainsFunc(found, func(p contents.Package) bool { return p.Guessed && !p.Distributed }) {
		return packages, nil
	}
	index, err := s.Library.Open(ctx, advisory.Maven)
	if errors.Is(err, advisory.ErrNoData) {
		return packages, nil // Match says so
	} else if err != nil {
		return nil, err
	}
	for i, p := range found {
		if start, artifact, _ := strings.Cut(p.Name, ":"); p.Guessed {
			names := slices.DeleteFunc(index.PackagesFrom(start), func(name string) bool { return !strings.HasSuffix(name, ":"+artifact) })
			if len(names) == 1 {
				packages[i].Name = names[0]
			}
		}
	}
	return packages, nil
}
