// Package gomod reads a tree's Go modules: the version of each dependency that
// is in effect, and the Go release that builds them. It runs nothing.
package gomod

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// MaxFileBytes is the go command's own limit for a go.mod.
const MaxFileBytes = 16 << 20

// Inventory is the Go modules of a tree. Paths are relative to its root.
type Inventory struct {
	Modules []*Module
	// Problems are the files that could not be read.
	Problems []Problem
}

// Problem is a file that could not be read, and why.
type Problem struct {
	File   string
	Reason string
}

// Module is one go.mod.
type Module struct {
	Dir  string
	Path string
	File *modfile.File
	// Workspace is the go.work that uses the module, or nil.
	Workspace    *Workspace
	Dependencies []Dependency
	// ReplacedByDirectory are the required modules that have no version to judge.
	ReplacedByDirectory []string
	// Pins are the places that choose the Go release for this module.
	Pins []Pin
	// VendorDir is the vendor directory that builds use, or "".
	VendorDir string
}

// Workspace is one go.work.
type Workspace struct {
	Dir     string
	File    *modfile.WorkFile
	Members []*Module

	memberPaths                      map[string]bool
	replacements, memberReplacements replacementTable
}

// ManifestPath returns the path of the module's go.mod.
func (m *Module) ManifestPath() string { return path.Join(m.Dir, "go.mod") }

// ManifestPath returns the path of the go.work.
func (w *Workspace) ManifestPath() string { return path.Join(w.Dir, "go.work") }

// GoLine returns the version on the go line, or what go assumes without one.
func (m *Module) GoLine() string {
	if m.File.Go == nil {
		return "1.16"
	}
	return m.File.Go.Version
}

// IsSample reports whether a path lies among test data or other people's code,
// seen from the directory that the user named.
func IsSample(name, scope string) bool {
	for part := range strings.SplitSeq(tree.Relative(scope, path.Dir(name)), "/") {
		if part == "vendor" || part == "testdata" || part == "node_modules" {
			return true
		}
	}
	return false
}

// Read finds every module of files. Scope matters only to IsSample.
func Read(files tree.Tree, scope string) Inventory {
	r := reader{files: files, byDir: map[string]*Module{}}
	var workspaces, pinFiles []string
	for _, name := range files.Paths() {
		base := path.Base(name)
		if base != "go.mod" && base != "go.work" && pinReader(base) == nil || IsSample(name, scope) {
			continue
		}
		switch base {
		case "go.mod":
			r.readModule(name)
		case "go.work":
			workspaces = append(workspaces, name)
		default:
			pinFiles = append(pinFiles, name)
		}
	}
	slices.SortFunc(r.Modules, func(a, b *Module) int { return strings.Compare(a.Dir, b.Dir) })
	// The go command takes the nearest go.work, so inner ones come last and win.
	slices.SortStableFunc(workspaces, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	for _, name := range workspaces {
		r.readWorkspace(name)
	}
	for _, m := range r.Modules {
		m.Dependencies = r.dependenciesOf(m)
		if vendor := path.Join(m.BuildRoot(), "vendor"); files.File(vendor+"/modules.txt") != nil {
			m.VendorDir = vendor
		}
	}
	if len(r.Modules) > 0 {
		r.assignPins(pinFiles)
	}
	return r.Inventory
}

type reader struct {
	Inventory
	files tree.Tree
	byDir map[string]*Module
}

func (r *reader) problem(name string, err error) {
	first, _, _ := strings.Cut(err.Error(), "\n")
	r.Problems = append(r.Problems, Problem{name, text.Shorten(first, 300) + "; correct the file"})
}

func (r *reader) read(name string) ([]byte, error) {
	data, err := r.files.Read(name, MaxFileBytes)
	return text.DecodeLines(data), err
}

func (r *reader) readModule(name string) {
	var file *modfile.File
	data, err := r.read(name)
	if err == nil {
		file, err = modfile.Parse(name, data, nil)
	}
	switch {
	case err != nil:
		r.problem(name, err)
	case file.Module != nil:
		m := &Module{Dir: path.Dir(name), Path: file.Module.Mod.Path, File: file}
		r.Modules, r.byDir[m.Dir] = append(r.Modules, m), m
	case len(file.Require) > 0:
		r.problem(name, fmt.Errorf("%s has no module line", name))
	} // an empty go.mod only fences a directory off from its parent
}

func (r *reader) readWorkspace(name string) {
	var file *modfile.WorkFile
	data, err := r.read(name)
	if err == nil {
		file, err = modfile.ParseWork(name, data, nil)
	}
	if err != nil {
		r.problem(name, err)
		return
	}
	workspace := &Workspace{Dir: path.Dir(name), File: file, memberPaths: map[string]bool{}, memberReplacements: replacementTable{}}
	workspace.replacements = replacementTable{}.with(name, file.Replace)
	for _, use := range file.Use {
		if m := r.byDir[path.Join(workspace.Dir, use.Path)]; m != nil {
			m.Workspace, workspace.Members = workspace, append(workspace.Members, m)
			workspace.memberPaths[m.Path] = true
			workspace.memberReplacements.with(m.ManifestPath(), m.File.Replace)
		}
	}
}

// BuildRoot is the directory of the module's workspace, or else its own.
func (m *Module) BuildRoot() string {
	if m.Workspace != nil {
		return m.Workspace.Dir
	}
	return m.Dir
}

// WorkspaceEnv lets the go command work in a module that a go.work above it leaves out.
func (m *Module) WorkspaceEnv() []string {
	if m.Workspace == nil {
		return []string{"GOWORK=off"}
	}
	return nil
}

// Module returns the module in dir, or nil.
func (inv Inventory) Module(dir string) *Module {
	i, found := slices.BinarySearchFunc(inv.Modules, dir, func(m *Module, dir string) int { return strings.Compare(m.Dir, dir) })
	if !found {
		return nil
	}
	return inv.Modules[i]
}

// Owner returns the innermost module at or above dir, or nil.
func (inv Inventory) Owner(dir string) *Module {
	for ; ; dir = path.Dir(dir) {
		if m := inv.Module(dir); m != nil || dir == "." {
			return m
		}
	}
}

// LocalDependencies returns the modules of the tree that m names in a replace.
func (inv Inventory) LocalDependencies(m *Module) []*Module {
	var found []*Module
	for _, replace := range m.File.Replace {
		if other := inv.Module(path.Join(m.Dir, replace.New.Path)); replace.New.Version == "" && other != nil && other != m {
			found = append(found, other)
		}
	}
	return found
}

// WithDependents returns modules and all that build on them, through a
// workspace or a local replace. A module comes after those it replaces.
func (inv Inventory) WithDependents(modules []*Module) []*Module {
	users := map[*Module][]*Module{}
	for _, m := range inv.Modules {
		for _, used := range inv.LocalDependencies(m) {
			users[used] = append(users[used], m)
		}
	}
	affected, workspaces := map[*Module]bool{}, map[*Workspace]bool{nil: true}
	for queue := slices.Clone(modules); len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; !affected[m] {
			affected[m] = true
			if queue = append(queue, users[m]...); !workspaces[m.Workspace] {
				workspaces[m.Workspace], queue = true, append(queue, m.Workspace.Members...)
			}
		}
	}
	var ordered []*Module
	var place func(*Module)
	place = func(m *Module) {
		if affected[m] {
			affected[m] = false
			for _, used := range inv.LocalDependencies(m) {
				place(used)
			}
			ordered = append(ordered, m)
		}
	}
	for _, m := range inv.Modules {
		place(m)
	}
	return ordered
}
