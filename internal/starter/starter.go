// Package starter is `caulk init`: it writes a project's first settings and
// its first harness. It reads the project and runs none of it.
package starter

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/starter/recipe"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

// Request says what to write.
type Request struct {
	Dir string
	// Function, if set, gets a harness.
	Function string
	// System, if set, overrides the choice of a build system.
	System string
	// Force replaces files that exist.
	Force bool
}

// Result says what was written.
type Result struct {
	System string `json:"build_system"`
	// Alternatives are the project's other build systems.
	Alternatives []string         `json:"other_build_systems"`
	Files        []File           `json:"files"`
	Harnesses    []recipe.Harness `json:"harnesses"`
	// Candidates are the likeliest functions for a harness, when there is none.
	Candidates []source.Function `json:"candidates"`
	Notes      []string          `json:"notes"`
}

// Run writes the settings, and the harness if one is asked for. On an error
// that is the user's to correct, it has written nothing.
func Run(ctx context.Context, request Request) (Result, error) {
	checkout, files, err := git.Open(ctx, request.Dir)
	if err != nil {
		return Result{}, err
	}
	found, err := examine(source.New(files, checkout.Scope, checkout.Submodules), request)
	if err != nil {
		return Result{}, err
	}
	out, err := openOutput(filepath.Join(checkout.Root, checkout.Scope), request.Force)
	if err != nil {
		return Result{}, err
	}
	defer out.root.Close()
	existing, err := out.settings()
	if err != nil {
		return Result{}, err
	}
	if existing.name != "" && !request.Force && request.Function == "" {
		return Result{}, fault.Input("%s exists; add a harness with --harness FUNCTION, or start again with --force", existing.name)
	}
	var added source.Harness
	if request.Function != "" {
		if added, err = chooseHarness(found.functions, request.Function); err != nil {
			return Result{}, err
		}
		if err := out.addHarness(added); err != nil {
			return Result{}, err
		}
	}
	if err := found.planSettings(out, existing, added, request.Force); err != nil {
		return Result{}, err
	}
	if err := out.commit(); err != nil {
		return Result{}, err
	}
	result := found.result(added)
	result.Files = out.files
	ignored, err := ignoredFiles(ctx, request.Dir, out.files)
	if len(ignored) > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("git ignores what a hunt needs; run `git add -f %s`", text.ShellCommand(ignored)))
	}
	return result, err
}

// ignoredFiles returns the files that a hunt's copy of the project would lack.
func ignoredFiles(ctx context.Context, dir string, written []File) ([]string, error) {
	files, err := git.Files(ctx, dir)
	var ignored []string
	for _, file := range written {
		if err == nil && files.File(file.Path) == nil {
			ignored = append(ignored, file.Path)
		}
	}
	return ignored, err
}
