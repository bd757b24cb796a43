package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

func (f *Fixer) raiseImages(_ context.Context, s subject, bumps []fixer.Bump) (tree.Edits, []string, error) {
	changed, err := s.rename(func(now reference) (reference, error) {
		for _, bump := range bumps {
			if renames(bump) && bump.Package == now.repository && bump.From == now.version() {
				return parseReference(now.repository + ":" + bump.To), nil
			}
		}
		return now, nil
	})
	return changed, nil, err
}

// rename gives each image that the Dockerfile names the name that to returns.
func (s subject) rename(to func(reference) (reference, error)) (tree.Edits, error) {
	var edits []dockerfile.Edit
	for _, written := range imageNames(s.file) {
		name, err := to(parseReference(written.String()))
		if err != nil {
			return nil, err
		}
		more, err := written.Become(name.String())
		if err != nil {
			return nil, fixer.Refusal(fmt.Sprintf("%s cannot be changed to %s in %s: %v", written, name, s.path, err))
		}
		edits = append(edits, more...)
	}
	if len(edits) == 0 {
		return nil, nil
	}
	data, err := dockerfile.Apply(s.file.Data, edits)
	if err != nil {
		return nil, fixer.Refusal(fmt.Sprintf("the images of %s share a variable, and need different values: %v", s.path, err))
	}
	return s.rewritten(data)
}

// imageNames returns every mention of an image, in the stages that no target needs too.
func imageNames(file *dockerfile.File) (names []dockerfile.Value) {
	for _, stage := range file.Stages {
		if stage.Parent == nil && !stage.IsScratch() {
			names = append(names, stage.Base)
		}
		for _, in := range stage.Instructions {
			for _, source := range in.Sources {
				if source.Stage == nil {
					names = append(names, source.Name)
				}
			}
		}
	}
	return names
}

// Settle looks up each tag that another fixer has raised. It renews a digest
// beside one, and follows an image that has moved on to a newer distribution.
func (f *Fixer) Settle(ctx context.Context, base, changed tree.Tree) (fixer.Resolution, error) {
	done := fixer.Resolution{Files: changed}
	edits, err := base.EditsTo(changed)
	if err != nil {
		return done, err
	}
	for _, name := range edits.Paths() {
		if !dockerfile.IsName(path.Base(name)) || manifest.IsSample(name, f.Scanner.Scope) {
			continue
		}
		s := subject{Image: Image{ImageBuild: config.ImageBuild{Dockerfile: name}}, files: changed, path: f.Scanner.Relative(name)}
		old, oldErr := parse(base, s.ImageBuild)
		if s.file, err = parse(changed, s.ImageBuild); errors.Join(oldErr, err) != nil {
			continue // it was no fixer's edit
		}
		renamed, err := s.rename(func(now reference) (reference, error) {
			if slices.ContainsFunc(imageNames(old), func(was dockerfile.Value) bool { return was.String() == now.String() }) {
				return now, nil
			}
			to, note, err := f.settle(ctx, s, now)
			if note != "" && !slices.Contains(done.Notes, note) {
				done.Notes = append(done.Notes, note)
			}
			return to, err
		})
		if err == nil {
			done.Files, err = done.Files.With(renamed)
		}
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

func (f *Fixer) settle(ctx context.Context, s subject, now reference) (to reference, note string, err error) {
	to, err = reference{repository: now.repository, tag: now.tag}, errors.New("--no-images was given")
	var tags []string
	if !f.NoImages {
		tags, err = f.Builder.Registries.Tags(ctx, now.repository)
	}
	switch {
	case ctx.Err() != nil:
		return now, "", ctx.Err()
	case err != nil && now.digest != "":
		return now, "", fixer.Refusal(fmt.Sprintf("%s pins %s by digest, and the new one cannot be looked up: %v", s.path, now.repository, err))
	case err != nil:
		return now, fmt.Sprintf("%s in %s was neither looked up nor built (%s); check that it exists", now, s.path, text.Shorten(err.Error(), 200)), nil
	case !slices.Contains(tags, now.tag):
		if to.tag = nearestSuffix(now.tag, tags); to.tag == "" {
			return now, "", fixer.Refusal(fmt.Sprintf("%s would need %s:%s, which the registry does not have; choose another flavour of that image", s.path, now.repository, now.tag))
		}
		note = fmt.Sprintf("there is no %s:%s, so %s goes on to %s", now.repository, now.tag, s.path, to.tag)
	}
	if now.digest != "" {
		to.digest, err = f.digestLike(ctx, reference{repository: now.repository, digest: now.digest}, to)
	}
	if fault.IsInput(err) || errors.Is(err, image.ErrNotFound) {
		err = fixer.Refusal(err.Error())
	}
	return to, note, err
}

// digestLike returns a tag's digest of the kind that old is: an index's, or one platform's.
func (f *Fixer) digestLike(ctx context.Context, old, tag reference) (string, error) {
	was, err := f.Builder.Registries.Open(ctx, old.String(), "")
	if err != nil {
		return "", err
	}
	defer was.Close()
	if was.IndexDigest == old.digest {
		return f.Builder.Registries.Digest(ctx, tag.String())
	}
	settings, err := was.ConfigFile()
	if err != nil {
		return "", err
	}
	now, err := f.Builder.Registries.Open(ctx, tag.String(), cmp.Or(settings.Platform(), &v1.Platform{}).String())
	if err != nil {
		return "", err
	}
	defer now.Close()
	digest, err := now.Digest()
	return digest.String(), err
}
