package container

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer/container/ospackages"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Image is what building a Dockerfile, and scanning the result, showed.
type Image struct {
	config.ImageBuild
	// Bases holds the digest of each image that the Dockerfile names.
	Bases map[string]string `json:"bases,omitempty"`
	// Builder is buildah or docker.
	Builder        string `json:"builder,omitempty"`
	BuilderVersion string `json:"builder_version,omitempty"`
	// Unbuilt says why there is no image. Scan is then that of its base and its pinned packages, if even those can be had.
	Unbuilt  string            `json:"unbuilt,omitempty"`
	Scan     scan.Result       `json:"scan"`
	Packages []finding.Package `json:"packages"`
}

// pinned returns the name by which the very image that the build used can be had.
func (i Image) pinned(name string) string {
	r := parseReference(name)
	if r.digest == "" {
		r.digest = i.Bases[name]
	}
	return r.String()
}

// baseName is the image that the shipped one starts from, or "".
func (s subject) baseName() string {
	last, err := s.file.Stage(s.Target)
	if err != nil || last.Lineage()[0].IsScratch() {
		return ""
	}
	return last.Lineage()[0].Base.String()
}

// Examine builds an image, with the bases that pins name, and scans it. Source is the scan of files.
func (f *Fixer) Examine(ctx context.Context, files tree.Tree, build config.ImageBuild, pins map[string]string, source scan.Result, log io.Writer) (Image, error) {
	s := subject{Image: Image{ImageBuild: build, Bases: pins}, files: files, path: f.Scanner.Relative(build.Dockerfile), scope: f.Scanner.Scope}
	var err error
	if s.file, err = parse(files, build); err != nil {
		s.Unbuilt = err.Error()
		return s.Image, nil // it is the file's fault, and the rest proceeds
	}
	built, err := f.Builder.Build(ctx, files, build, pins, log)
	if _, limited := errors.AsType[sandbox.LimitError](err); limited || sandbox.IsFailure(err) || fault.IsInput(err) {
		s.Unbuilt = err.Error()
		return s.Image, nil
	} else if err != nil {
		return s.Image, err
	}
	defer built.Close()
	v, err := f.scanImage(ctx, build, built.Image, built.BaseLayers)
	if err != nil {
		return s.Image, err
	}
	s.Bases, s.Builder, s.BuilderVersion, s.Scan, s.Packages = built.Bases, built.Builder, built.Version, v.Result, v.Packages
	s.Scan.Edit(func(found *finding.Finding) { s.locate(found, built.Lines, source) })
	return s.Image, nil
}

// Estimate gives an image that does not build the findings that its Dockerfile shows.
func (f *Fixer) Estimate(ctx context.Context, files tree.Tree, unbuilt Image) (Image, error) {
	s := subject{Image: unbuilt, files: files, path: f.Scanner.Relative(unbuilt.Dockerfile)}
	if s.file, _ = parse(files, s.ImageBuild); s.file == nil || s.baseName() == "" {
		return unbuilt, nil
	}
	base, err := f.look(ctx, s.ImageBuild, s.baseName(), s.Platform)
	if err != nil {
		return unbuilt, ctx.Err() // the build has said what is wrong
	}
	s.Bases = map[string]string{s.baseName(): cmp.Or(base.indexDigest, base.Image.Digest)}
	pins, _ := ospackages.Pins(s.forPackages()) // without them, the base still counts
	s.Packages = withPins(base, pins)
	s.Scan = scan.Result{Image: base.Image}
	if err := f.scannerFor(s.ImageBuild).Match(ctx, s.Packages, &s.Scan); err != nil {
		return unbuilt, err
	}
	f.place(s.ImageBuild, s.Builder, &s.Scan)
	s.Scan.Edit(func(found *finding.Finding) { s.locate(found, nil, scan.Result{}) })
	return s.Image, nil
}

func withPins(base view, pins []ospackages.Pin) []finding.Package {
	packages := slices.Clone(base.Packages)
	for _, pin := range pins {
		if !pin.Shipped || base.Image.OS == "" {
			continue
		}
		pinned := finding.Package{Ecosystem: base.Image.OS, Name: pin.Name, Version: pin.Version, Image: &finding.InImage{Kind: pin.Kind, LayerIndex: -1, FromBase: new(false)}}
		if at := slices.IndexFunc(packages, func(p finding.Package) bool { return p.Name == pin.Name && p.Ecosystem == pinned.Ecosystem }); at >= 0 {
			pinned.Source, pinned.Path, pinned.Image.File = packages[at].Source, packages[at].Path, packages[at].Image.File
			packages = slices.Delete(packages, at, at+1)
		}
		packages = append(packages, pinned)
	}
	return packages
}

// locate gives a finding the line that brings it, and the repository's file that chooses its version.
func (s subject) locate(f *finding.Finding, layerLines []int, source scan.Result) {
	where := *f.Image // findings of one package share it
	f.Image = &where
	if in := s.instructionFor(*f, layerLines); in != nil {
		f.Line, where.Instruction = in.Line, text.Shorten(in.Text, 300)
	}
	if !mayBeCopied(*f) {
		return
	}
	isOwnProgram := slices.ContainsFunc(source.Projects, func(p scan.Project) bool { return p.Name == where.Program })
	if where.Kind != finding.Library && !isOwnProgram && where.Program != "command-line-arguments" {
		return
	}
	for _, twin := range source.Findings {
		isSameVersion := strings.TrimPrefix(twin.Version, "v") == strings.TrimPrefix(f.Version, "v") || gomod.IsGo(f.Package)
		if twin.ID == f.ID && twin.Package == f.Package && isSameVersion && tree.Within(path.Join(s.scope, twin.Path), s.Context) {
			f.ChosenBy = twin.Path
			return
		}
	}
}

func (s subject) instructionFor(f finding.Finding, layerLines []int) *dockerfile.Instruction {
	last, err := s.file.Stage(s.Target)
	if err != nil {
		return nil
	}
	history := last.History()
	if isFromBase(f) {
		return history[0]
	}
	if in := s.downloadOf(f); in != nil {
		return in
	}
	for _, in := range history {
		if layer := f.Image.LayerIndex; layer >= 0 && layer < len(layerLines) && in.Line == layerLines[layer] {
			return in
		}
	}
	for _, in := range slices.Backward(history) {
		if in.Keyword == "RUN" && slices.ContainsFunc(append([]string{f.Package}, f.Image.Binaries...), func(name string) bool { return strings.Contains(in.Text, name) }) {
			return in
		}
	}
	return nil
}
