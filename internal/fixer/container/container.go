// Package container goes from the image that a Dockerfile builds to the line
// that must change. It raises the images that the file names itself, and its
// sub-packages see to OS packages and downloaded programs.
package container

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/container/download"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/image/build"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

// Fixer examines and changes Dockerfiles.
type Fixer struct {
	Builder    build.Builder
	Scanner    scan.Scanner
	Web        *download.Web
	Modules    gotool.Modules
	Submodules fixer.Submodules
	// NoImages keeps Settle from asking a registry.
	NoImages bool
	// Images are what Examine made of the unchanged source.
	Images []Image

	views  map[[3]string]view
	probed map[[3]string][]byte
}

// subject is a Dockerfile in some state of the tree, with what its unchanged form built.
type subject struct {
	Image
	files tree.Tree
	file  *dockerfile.File
	// path is the Dockerfile's in a scan's result, which starts from scope.
	path, scope string
}

func (f *Fixer) subjectAt(files tree.Tree, name string) (s subject, err error) {
	at := slices.IndexFunc(f.Images, func(image Image) bool { return image.Dockerfile == f.Scanner.InTree(name) })
	if at < 0 {
		return s, fixer.Refusal(name + " is not among the run's Dockerfiles")
	}
	s = subject{Image: f.Images[at], files: files, path: name}
	if s.file, err = parse(files, s.ImageBuild); err != nil {
		return s, fixer.Refusal(name + " cannot be read: " + err.Error())
	}
	return s, nil
}

func (s subject) bump(kind, name, from string) fixer.Bump {
	return fixer.Bump{Ecosystem: fixer.Containers, Kind: kind, Package: name, Path: s.path, Projects: []string{path.Dir(s.path)}, From: from}
}

// Plan implements fixer.Ecosystem. Several proposals may be for one finding:
// if a newer base does not hold, upgrading its packages still can.
func (f *Fixer) Plan(ctx context.Context, files tree.Tree, wanted []finding.Finding) (all fixer.Plan, _ error) {
	for _, group := range fixer.Group(wanted, func(found finding.Finding) string { return found.Path }) {
		s, err := f.subjectAt(files, group[0].Path)
		if refusal := f.Submodules.Around(f.Scanner.InTree(group[0].Path)); refusal != "" {
			err = fixer.Refusal(refusal)
		}
		var plan fixer.Plan
		if err == nil {
			plan, err = f.planFor(ctx, s, group)
		}
		if refusal, refused := errors.AsType[fixer.Refusal](err); refused {
			all.GiveUp(group, string(refusal))
		} else if err != nil {
			return all, err
		}
		all.Add(plan)
	}
	return all, nil
}

func (f *Fixer) planFor(ctx context.Context, s subject, wanted []finding.Finding) (fixer.Plan, error) {
	others, err := f.planPackages(ctx, s, finding.Select(wanted, isOS))
	if err != nil {
		return others, err
	}
	programs, err := f.planPrograms(ctx, s, finding.Select(wanted, isProgram))
	if err != nil {
		return others, err
	}
	others.Add(programs)
	plan, err := f.planImages(ctx, s, wanted, finding.Except(wanted, fixer.Cleared(wanted, fixer.Best(others.Proposals))))
	if err != nil {
		return plan, err
	}
	plan.Add(others)
	reasons := map[finding.Key][]string{}
	for _, unfixable := range slices.Backward(plan.Unfixable) {
		reasons[unfixable.Key()] = append(reasons[unfixable.Key()], unfixable.Reason)
	}
	plan.Unfixable = nil
	for _, left := range finding.Except(wanted, fixer.Cleared(wanted, fixer.Best(plan.Proposals))) {
		plan.GiveUp([]finding.Finding{left}, cmp.Or(strings.Join(slices.Compact(reasons[left.Key()]), "; "), whyNoFixer(left)))
	}
	return plan, nil
}

func isOS(f finding.Finding) bool { return f.Image.Kind.IsOS() }

func isProgram(f finding.Finding) bool { return f.Image.Kind == finding.GoBinary && !isFromBase(f) }

func isFromBase(f finding.Finding) bool { return f.Image.FromBase != nil && *f.Image.FromBase }

func whyNoFixer(f finding.Finding) string {
	if f.FixedIn == "" {
		return "no fixed version is known"
	}
	return "it is in /" + f.Image.File + ", and no lockfile, image or download that caulk can raise chooses it; it is fixed in " + f.FixedIn
}

// Resolve implements fixer.Ecosystem. The images come first, since a new base can make an upgrade needless.
func (f *Fixer) Resolve(ctx context.Context, base tree.Tree, _ scan.Result, bumps []fixer.Bump, _ io.Writer) (fixer.Resolution, error) {
	done := fixer.Resolution{Files: base}
	for _, image := range f.Images {
		name := f.Scanner.Relative(image.Dockerfile)
		own := slices.DeleteFunc(slices.Clone(bumps), func(bump fixer.Bump) bool { return bump.Path != name })
		if len(own) == 0 {
			continue
		}
		for _, apply := range []func(context.Context, subject, []fixer.Bump) (tree.Edits, []string, error){f.raiseImages, f.raisePrograms, f.raisePackages} {
			s, err := f.subjectAt(done.Files, name)
			if err != nil {
				return done, err
			}
			edits, notes, err := apply(ctx, s, own)
			if err == nil {
				done.Files, err = done.Files.With(edits)
			}
			if done.Notes = append(done.Notes, notes...); err != nil {
				return done, err
			}
		}
	}
	return done, nil
}

// rewritten returns the edit of the tree that gives the Dockerfile this content.
func (s subject) rewritten(data []byte) (tree.Edits, error) {
	old := s.files.File(s.Dockerfile)
	if old.Mode == tree.Symlink {
		return nil, fixer.Refusal(s.path + " is a symlink; name the file that it leads to")
	}
	return tree.Edits{s.Dockerfile: tree.NewFile(old.Mode, data)}, nil
}

// Moves lists the bumps that cleared something, each finding under the first that is for it.
func (f *Fixer) Moves(changed tree.Tree, bumps []fixer.Bump, gone []finding.Finding) (moves []fixer.Move) {
	for _, bump := range bumps {
		if cleared := fixer.Cleared(gone, []fixer.Bump{bump}); bump.Ecosystem == fixer.Containers && len(cleared) > 0 && !f.wasOvertaken(changed, bump) {
			moves = append(moves, fixer.Move{Package: bump.Package, Path: bump.Path, From: bump.From, To: bump.To, Clears: finding.IDs(cleared), Major: bump.Kind == majorImageKind})
			gone = finding.Except(gone, cleared)
		}
	}
	return moves
}

// wasOvertaken reports whether another fixer gave the bump's image a different tag.
func (f *Fixer) wasOvertaken(changed tree.Tree, bump fixer.Bump) bool {
	s, err := f.subjectAt(changed, bump.Path)
	return err == nil && renames(bump) && !slices.ContainsFunc(imageNames(s.file), func(name dockerfile.Value) bool {
		return name.String() == bump.Package+":"+bump.To
	})
}
