package golang

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Resolve makes the bumps in a sandbox, and then any that they make necessary.
// Before is the scan of base.
func (f Fixer) Resolve(ctx context.Context, base tree.Tree, before scan.Result, bumps []fixer.Bump, log io.Writer) (fixer.Resolution, error) {
	resolution, err := f.resolve(ctx, base, before, bumps, log)
	if sandbox.IsFailure(err) {
		err = fixer.Refusal(err.Error())
	}
	return resolution, err
}

func (f Fixer) resolve(ctx context.Context, base tree.Tree, before scan.Result, bumps []fixer.Bump, log io.Writer) (fixer.Resolution, error) {
	e, err := f.edit(ctx, base, log)
	if err != nil {
		return fixer.Resolution{}, err
	}
	defer e.box.Close()
	err = fixer.Follow(ctx, f, f.Scanner, before, bumps, func(bumps []fixer.Bump) (tree.Tree, error) {
		err := e.apply(bumps)
		return e.files, err
	})
	if err != nil {
		return fixer.Resolution{}, err
	}
	return e.finish(ctx, base)
}

// editor keeps a tree in step with a sandbox in which the go command changes it.
type editor struct {
	Fixer
	box     *gobox.Box
	log     io.Writer
	history goHistory

	files tree.Tree
	// vendorBefore is what regenerating each vendor directory gave before the first edit.
	vendorBefore map[string]tree.Tree
	notes        []string
}

// edit returns an editor, whose box must be closed.
func (f Fixer) edit(ctx context.Context, base tree.Tree, log io.Writer) (*editor, error) {
	index, err := f.Scanner.Library.Open(ctx, advisory.Go)
	if err != nil {
		return nil, err
	}
	e := &editor{Fixer: f, log: log, vendorBefore: map[string]tree.Tree{}}
	if e.history, err = readGoHistory(index); err != nil {
		return nil, err
	}
	if e.files, err = Readable(base); err != nil {
		return nil, err
	}
	if e.box, err = f.Boxes.Fetcher(ctx, e.files); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *editor) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.notes, note) {
		e.notes = append(e.notes, note)
	}
}

func (e *editor) put(edits tree.Edits) (err error) {
	if e.files, err = e.files.With(edits); err != nil {
		return err
	}
	return e.box.Put(edits)
}

func (e *editor) inventory() gomod.Inventory { return gomod.Read(e.files, e.Scanner.Scope) }

func (e *editor) apply(bumps []fixer.Bump) error {
	inventory := e.inventory()
	var raises []raise
	var touched []*gomod.Module
	for _, bump := range bumps {
		for _, m := range e.modulesOf(inventory, bump) {
			if touched = append(touched, m); bump.Package == fixer.GoRelease {
				for _, pin := range m.Pins {
					raises = append(raises, raise{pin, gomod.Release(bump.To)})
				}
			}
		}
	}
	if err := e.rememberVendoring(inventory.WithDependents(touched)); err != nil {
		return err
	}
	edits, err := raisePins(e.files, raises)
	if err != nil {
		return err
	}
	if err := e.put(edits); err != nil {
		return err
	}
	changed := slices.DeleteFunc(touched, func(m *gomod.Module) bool {
		return edits[m.ManifestPath()] == nil && (m.Workspace == nil || edits[m.Workspace.ManifestPath()] == nil)
	})
	for _, bump := range bumps {
		for _, m := range e.modulesOf(inventory, bump) {
			if bump.Package != fixer.GoRelease {
				changed, err = append(changed, m), errors.Join(err, e.require(m, bump))
			}
		}
	}
	if err != nil {
		return err
	}
	return e.settle(inventory.WithDependents(changed))
}

// require edits the directive that decides. Naming all versions at once with
// `go get` would fail wherever one of them needs more of another.
func (e *editor) require(m *gomod.Module, bump fixer.Bump) error {
	target := bump.Package + "@" + bump.To
	for _, d := range m.Dependencies {
		if d.InEffect.Path != bump.Package || d.InEffect.Version != bump.From {
			continue
		}
		tool, flag := "mod", "-require="+target
		if d.Replaces.Path != "" {
			flag = "-replace=" + d.Replaces.String() + "=" + target
		}
		if m.Workspace != nil && d.File == m.Workspace.ManifestPath() {
			tool = "work"
		}
		if err := e.box.Go(e.log, ".", []string{"GOWORK=off"}, tool, "edit", flag, "./"+d.File); err != nil {
			return err
		}
	}
	return nil
}

// finish regenerates vendor directories, and undoes what the go command
// changed for no reason of the fix.
func (e *editor) finish(ctx context.Context, base tree.Tree) (fixer.Resolution, error) {
	if err := e.regenerateVendoring(base); err != nil {
		return fixer.Resolution{}, err
	}
	edits, err := base.EditsTo(e.files)
	if err != nil {
		return fixer.Resolution{}, err
	}
	for _, name := range edits.Paths() {
		file := edits[name]
		old := base.File(name)
		switch {
		case !isGoFile(name) || file == nil:
		case old == nil && path.Base(name) == "go.work.sum":
			delete(edits, name) // the repository does without one, and go writes it when needed
		case old != nil:
			before, beforeErr := old.Bytes()
			after, afterErr := file.Bytes()
			if err := errors.Join(beforeErr, afterErr); err != nil {
				return fixer.Resolution{}, err
			}
			edits[name] = tree.NewFile(old.Mode, text.KeepLineEndings(text.Decode(before), after))
		}
	}
	files, err := base.With(edits)
	if err != nil {
		return fixer.Resolution{}, err
	}
	settled, err := e.Settle(ctx, base, files)
	if err != nil {
		return fixer.Resolution{}, err
	}
	moves := Moves(base, settled.Files, e.Scanner.Options, nil)
	files, err = e.followInCI(ctx, settled.Files, highestGo(moves))
	return fixer.Resolution{Files: files, Notes: append(settled.Notes, e.notes...), RaisedMinimum: raisedMinimum(moves)}, err
}

func isGoFile(name string) bool {
	return slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum"}, path.Base(name)) && !strings.Contains("/"+name, "/vendor/")
}

// Readable returns files without the byte-order marks that the go command refuses.
func Readable(files tree.Tree) (tree.Tree, error) {
	edits := tree.Edits{}
	for _, name := range files.Paths() {
		if file := files.File(name); isGoFile(name) && file.Size <= gomod.MaxFileBytes && !gomod.IsSample(name, ".") {
			data, err := file.Bytes()
			if err != nil {
				return tree.Tree{}, err
			}
			if decoded := text.Decode(data); len(decoded) != len(data) {
				edits[name] = tree.NewFile(file.Mode, decoded)
			}
		}
	}
	return files.With(edits)
}
