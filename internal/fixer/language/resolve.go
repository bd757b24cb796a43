package language

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Resolve implements fixer.Ecosystem.
func (f Fixer) Resolve(ctx context.Context, base tree.Tree, before scan.Result, bumps []fixer.Bump, log io.Writer) (fixer.Resolution, error) {
	index, err := f.Scanner.Library.Open(ctx, f.Ecosystem())
	if err != nil {
		return fixer.Resolution{}, err
	}
	bench := &Bench{Files: base, Log: log, index: index}
	scanner := f.Scanner
	scanner.Readers = []manifest.Reader{f.Reader}
	err = fixer.Follow(ctx, f, scanner, before, bumps, func(bumps []fixer.Bump) (tree.Tree, error) {
		err := f.raise(ctx, bench, bumps)
		return bench.Files, err
	})
	if sandbox.IsFailure(err) {
		err = fixer.Refusal(err.Error())
	}
	return fixer.Resolution{Files: bench.Files, Notes: bench.notes, Alternatives: bench.alternatives}, err
}

// raise gives each project a sandbox of its own. Projects can share a file, and one whose inputs have changed is read afresh.
func (f Fixer) raise(ctx context.Context, bench *Bench, bumps []fixer.Bump) error {
	done, read := map[string]bool{}, bench.Files
	projects, err := f.Projects(ctx, read)
	for err == nil && len(projects) > 0 {
		project := projects[0]
		if !done[project.File] && slices.ContainsFunc(project.Inputs, func(name string) bool { return read.File(name) != bench.Files.File(name) }) {
			read = bench.Files
			projects, err = f.Projects(ctx, read)
			continue
		}
		own := slices.DeleteFunc(slices.Clone(bumps), func(bump fixer.Bump) bool { return done[project.File] || !f.installs(project, bump) })
		if projects = projects[1:]; len(own) > 0 {
			done[project.File], err = true, f.raiseIn(ctx, bench, project, own)
		}
	}
	return err
}

func (f Fixer) raiseIn(ctx context.Context, bench *Bench, project manifest.Project, bumps []fixer.Bump) error {
	saved := bench.Files
	plain, err := plainInputs(saved, project)
	if err != nil {
		return err
	}
	needs, err := f.Manager.Needs(ctx, plain, project)
	if err != nil {
		return err
	}
	if bench.Box, err = f.Boxes.Start(ctx, plain.Edits(), needs); err != nil {
		return err
	}
	defer bench.Box.Close()
	bench.Files = plain
	bench.ignores = func(found finding.Finding) bool { return f.Scanner.WouldIgnore(found, bumps[0].Projects) }
	if err := f.Manager.Raise(ctx, bench, project, bumps); err != nil {
		return err
	}
	return bench.restoreForm(saved, plain)
}

func plainInputs(files tree.Tree, project manifest.Project) (tree.Tree, error) {
	edits := tree.Edits{}
	for _, name := range project.Inputs {
		if file := files.File(name); file != nil && file.Mode != tree.Symlink && file.Size <= manifest.MaxFileBytes {
			data, err := file.Bytes()
			if err != nil {
				return tree.Tree{}, err
			}
			if plain := text.Plain(data); !bytes.Equal(plain, data) {
				edits[name] = tree.NewFile(file.Mode, plain)
			}
		}
	}
	return files.With(edits)
}

// restoreForm carries what changed since plain over to the files as they were saved.
func (b *Bench) restoreForm(saved, plain tree.Tree) error {
	edits, err := plain.EditsTo(b.Files)
	if err != nil {
		return err
	}
	for name, file := range edits {
		old := saved.File(name)
		if file == nil || old == nil || old.Mode == tree.Symlink {
			continue
		}
		before, beforeErr := old.Bytes()
		after, afterErr := file.Bytes()
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return err
		}
		if text.IsBinary(before) && !text.IsBinary(after) {
			b.Notef("%s was saved as UTF-16, and is now UTF-8", name)
		}
		edits[name] = tree.NewFile(old.Mode, text.KeepForm(before, after))
	}
	b.Files, err = saved.With(edits)
	return err
}
