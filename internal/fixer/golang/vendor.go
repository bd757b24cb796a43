package golang

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// VendorDirs returns the vendor directories that modules build from.
func VendorDirs(modules []*gomod.Module) []string {
	var dirs []string
	for _, m := range modules {
		if m.VendorDir != "" && !slices.Contains(dirs, m.VendorDir) {
			dirs = append(dirs, m.VendorDir)
		}
	}
	return dirs
}

// VendorCommand returns the arguments of the go command that regenerates dir.
func VendorCommand(files tree.Tree, dir string) []string {
	if files.File(path.Join(path.Dir(dir), "go.work")) != nil {
		return []string{"work", "vendor"}
	}
	return []string{"mod", "vendor"}
}

// regenerate runs the go command on a vendor directory, and returns the sandbox's files.
func regenerate(box *gobox.Box, log io.Writer, files tree.Tree, dir string) (tree.Tree, error) {
	command := VendorCommand(files, dir)
	var env []string
	if command[0] == "mod" {
		env = []string{"GOWORK=off"}
	}
	if err := box.Go(log, path.Dir(dir), env, command...); err != nil {
		return tree.Tree{}, err
	}
	return box.Collect(files)
}

func (e *editor) rememberVendoring(modules []*gomod.Module) error {
	for _, m := range modules {
		if m.VendorDir != "" && gomod.Minimum(m.GoLine()).Compare("1.14.0") < 0 {
			e.notef("the go command ignores %s below go 1.14, so the proof's builds may not have used it", m.VendorDir)
		}
	}
	for _, dir := range VendorDirs(modules) {
		if _, known := e.vendorBefore[dir]; known {
			continue
		}
		regenerated, err := regenerate(e.box, e.log, e.files, dir)
		if err == nil {
			e.files = regenerated
		} else if !sandbox.IsFailure(err) {
			return err
		}
		e.vendorBefore[dir] = e.files
	}
	return nil
}

// regenerateVendoring keeps what the repository changed in, added to or left
// out of vendor/, wherever the bumps do not touch it.
func (e *editor) regenerateVendoring(base tree.Tree) error {
	keep := tree.Edits{}
	for _, dir := range slices.Sorted(maps.Keys(e.vendorBefore)) {
		var err error
		if e.files, err = regenerate(e.box, e.log, e.files, dir); err != nil {
			return err
		}
		if !sameVendoredVersions(base, e.vendorBefore[dir], dir) {
			e.notef("%s did not match go.mod before the change, so all of it is regenerated", dir)
			continue
		}
		local, localErr := e.vendorBefore[dir].EditsTo(base)
		bumped, bumpedErr := e.vendorBefore[dir].EditsTo(e.files)
		if err := errors.Join(localErr, bumpedErr); err != nil {
			return err
		}
		var lost []string
		for _, name := range local.Paths() {
			if _, overwritten := bumped[name]; tree.Within(name, dir) && !overwritten {
				keep[name] = local[name]
			} else if tree.Within(name, dir) && local[name] != nil {
				lost = append(lost, name)
			}
		}
		if len(lost) > 0 {
			e.notef("regenerating %s drops local edits to %s", dir, text.List(lost, 5))
		}
	}
	var err error
	e.files, err = e.files.With(keep)
	return err
}

// sameVendoredVersions tells local edits from a vendor directory that is out of date.
func sameVendoredVersions(a, b tree.Tree, dir string) bool {
	versions := func(files tree.Tree) (lines []string) {
		list, _ := files.Read(path.Join(dir, "modules.txt"), gomod.MaxFileBytes)
		for line := range strings.Lines(string(text.Decode(list))) {
			if strings.HasPrefix(line, "# ") {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
		return lines
	}
	return slices.Equal(versions(a), versions(b))
}

// CheckVendoring returns the files of changed's vendor directory that regenerating
// would not leave as they are, but for local edits that base had and still fit.
func (f Fixer) CheckVendoring(ctx context.Context, base, changed tree.Tree, dir string, log io.Writer) ([]string, error) {
	regenerated, err := f.regenerateAfresh(ctx, changed, dir, log)
	if err != nil {
		return nil, err
	}
	differing, err := regenerated.EditsTo(changed)
	if err != nil {
		return nil, err
	}
	if maps.DeleteFunc(differing, func(name string, _ *tree.File) bool { return !tree.Within(name, dir) }); len(differing) == 0 {
		return nil, nil
	}
	fmt.Fprintln(log, "# the same on the unchanged tree, to tell its local edits")
	regeneratedBase, err := f.regenerateAfresh(ctx, base, dir, log)
	if sandbox.IsFailure(err) || err == nil && !sameVendoredVersions(base, regeneratedBase, dir) {
		return differing.Paths(), nil
	}
	edited, editedErr := base.EditsTo(changed)
	due, dueErr := regeneratedBase.EditsTo(regenerated)
	return slices.DeleteFunc(differing.Paths(), func(name string) bool {
		_, isEdited := edited[name]
		_, isDue := due[name]
		return !isEdited && !isDue
	}), errors.Join(err, editedErr, dueErr)
}

func (f Fixer) regenerateAfresh(ctx context.Context, files tree.Tree, dir string, log io.Writer) (tree.Tree, error) {
	box, err := f.Boxes.Fetcher(ctx, files)
	if err != nil {
		return tree.Tree{}, err
	}
	defer box.Close()
	return regenerate(box, log, files, dir)
}
