// Package pypi raises versions in pip requirements and the lockfiles of uv and Poetry.
package pypi

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

//go:embed scripts
var scripts embed.FS

// scriptsDir is in a sandbox's home directory.
const scriptsDir = ".python"

// Manager implements language.Manager.
type Manager struct {
	Presets *preset.Source
}

// keyOf names a project's directory below scriptsDir. Several projects can share a sandbox.
func keyOf(project manifest.Project) string {
	return fmt.Sprintf("%s-%.3x", project.Tool, sha256.Sum256([]byte(project.Dir)))
}

func homeOf(project manifest.Project) string {
	return path.Join(toolbox.HomeDir, scriptsDir, keyOf(project))
}

// prelude starts every shell line.
func prelude(project manifest.Project) string {
	return fmt.Sprintf(". ~/%s/tools.sh; project %s; ", scriptsDir, keyOf(project))
}

// Needs implements language.Manager.
func (Manager) Needs(ctx context.Context, files tree.Tree, project manifest.Project) (toolbox.Needs, error) {
	if !slices.Contains([]string{pypi.Pip, pypi.UV, pypi.Poetry}, project.Tool) {
		return toolbox.Needs{}, fault.Input("caulk reads %s but does not change it; upgrade the package with the tool that wrote it", path.Base(project.File))
	}
	own, forTools, err := choosePythons(ctx, targetOf(files, project))
	if err != nil {
		return toolbox.Needs{}, err
	}
	needs := toolbox.Needs{
		Presets: []string{"pypi"}, Toolchains: []sandbox.Toolchain{{Prefix: own.prefix}, {Prefix: forTools.prefix}},
		Env: []string{
			"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1", "PIP_PROGRESS_BAR=off", "PIP_RETRIES=2", "UV_PYTHON_DOWNLOADS=never", "UV_LINK_MODE=copy",
			"POETRY_VIRTUALENVS_CREATE=false", "POETRY_KEYRING_ENABLED=false",
		},
		Home: tree.Edits{
			path.Join(scriptsDir, keyOf(project), "env.path"):   newFile(own.program),
			path.Join(scriptsDir, keyOf(project), "tools.path"): newFile(forTools.program),
		},
	}
	names, err := fs.Glob(scripts, "scripts/*.*")
	for _, name := range names {
		data, _ := scripts.ReadFile(name)
		needs.Home[path.Join(scriptsDir, path.Base(name))] = tree.NewFile(tree.Regular, data)
	}
	return needs, err
}

func newFile(content string) *tree.File { return tree.NewFile(tree.Regular, []byte(content)) }

// job is one call of Raise.
type job struct {
	*language.Bench
	project manifest.Project
	catalog *catalog
	// inputs holds the project's files as they were.
	inputs map[string]string
}

// Raise implements language.Manager.
func (m Manager) Raise(ctx context.Context, bench *language.Bench, project manifest.Project, bumps []fixer.Bump) (err error) {
	j := job{Bench: bench, project: project, inputs: map[string]string{}}
	if j.catalog, err = m.openCatalog(ctx, bench.Files, project); err != nil {
		return err
	}
	for _, name := range project.Inputs {
		if j.inputs[name], err = pypi.Text(bench.Files, name); err != nil {
			return fixer.Refusal(err.Error())
		}
	}
	if t, own := j.catalog.target, j.catalog.python; t.stated != "" && t.stated != own.minor {
		j.Notef("%s names Python %s, which this machine lacks; unless `image` is set, the proof runs on %s", t.statedIn, t.stated, own.minor)
	}
	wanted := make([]limit, len(bumps))
	for i, bump := range bumps {
		wanted[i] = limit{bump.Package, bump.From, bump.To, bump.To}
	}
	err = map[string]func(context.Context, []limit) error{pypi.Pip: j.raisePip, pypi.UV: j.raiseUV, pypi.Poetry: j.raisePoetry}[project.Tool](ctx, wanted)
	if c, ok := errors.AsType[conflict](err); ok {
		return fixer.Refusal(c.Error())
	}
	return err
}

// shell runs a line in the project's directory. If that fails, the error is a conflict with all that it said.
func (j job) shell(format string, args ...any) (string, error) {
	const line = `%s(%s) 2>"$home/errors" || { cat "$home/errors"; exit 1; }`
	output, err := j.Run(j.project.Dir, sandbox.Shell(fmt.Sprintf(line, prelude(j.project), fmt.Sprintf(format, args...)))...)
	if sandbox.IsFailure(err) {
		err = conflict(output)
	}
	return string(output), err
}

// prepare makes the project's environment, and installs a tool beside it.
func (j job) prepare(command, requirement string) error {
	_, err := j.shell("new_env env && %s %s", command, text.ShellWord(requirement))
	if c, ok := errors.AsType[conflict](err); ok {
		return fixer.Refusal(fmt.Sprintf("%s could not be installed from the index; add an index that has it to pip's extra-index-url: %s", requirement, c.summary()))
	}
	return err
}

// save puts the files that have changed on the bench.
func (j job) save(contents map[string]string) error {
	for name, content := range contents {
		if content == j.inputs[name] {
			continue
		}
		if target, inside := j.Files.Resolve(name); inside {
			name = target
		}
		if err := j.Put(name, []byte(content)); err != nil {
			return err
		}
	}
	return nil
}

// stage writes files in the sandbox alone, for a trial.
func (j job) stage(contents map[string]string) error {
	edits := tree.Edits{}
	for name, content := range contents {
		edits[name] = newFile(content)
	}
	return j.Box.Put(edits)
}

func (j job) settler(ctx context.Context, before versions, solve func([]limit) (versions, error)) settler {
	return settler{before, solve, func(name string) ([]string, error) { return j.catalog.usable(ctx, name) }}
}
