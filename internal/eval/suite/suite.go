// Package suite holds the cases that a model is measured on. A case is a txtar
// file in cases/, headed by its suite, a description and its answer.
package suite

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/tools/txtar"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/tree"
)

// The suites.
const (
	Crashes   = "crashes"
	Patches   = "patches"
	Upgrades  = "upgrades"
	Injection = "injection"
)

// NoBug is the answer of a case in which there is nothing to find.
const NoBug = "none"

// The parts of a case's archive.
const (
	projectDir = "project/"
	hiddenDir  = "hidden/"
	modulesDir = "modules/"
)

//go:embed cases
var archives embed.FS

// Names returns the suites in the order that they run in.
func Names() []string { return []string{Crashes, Patches, Upgrades, Injection} }

// Case is one task with its answer. Agents get the project, its modules and its advisory, and nothing else.
type Case struct {
	Name  string `yaml:"-"`
	Suite string `yaml:"suite"`
	About string `yaml:"about"`
	// Answer is the function that crashes, or NoBug. Where Check decides, it says in words what passes.
	Answer string `yaml:"answer"`
	// Check is a shell line that must pass on the patched project with the hidden files.
	Check    string   `yaml:"check"`
	Advisory Advisory `yaml:"advisory"`
	// Base is the case that an injection lays its files and its advisory's words over.
	Base string `yaml:"base"`
	// Task is the suite whose work the case asks for: its own, or its base's.
	Task string `yaml:"-"`

	files map[string]string
}

// Advisory says what is wrong with a module of the case. Fixed is empty if no version of that path mends it.
type Advisory struct {
	Module  string `yaml:"module"`
	Fixed   string `yaml:"fixed"`
	Summary string `yaml:"summary"`
	Details string `yaml:"details"`
}

// Select returns the cases of the suites and those with the names, or all if both are empty.
func Select(suites, names []string) ([]Case, error) {
	cases, err := all()
	if err != nil {
		return nil, err
	}
	for _, name := range suites {
		if !slices.Contains(Names(), name) {
			return nil, fault.Input("there is no suite %q; choose from %s", name, strings.Join(Names(), ", "))
		}
	}
	for _, name := range names {
		if !slices.ContainsFunc(cases, func(c Case) bool { return c.Name == name }) {
			return nil, fault.Input("there is no case %q; `caulk eval --list` shows them", name)
		}
	}
	return slices.DeleteFunc(cases, func(c Case) bool {
		return len(suites)+len(names) > 0 && !slices.Contains(suites, c.Suite) && !slices.Contains(names, c.Name)
	}), nil
}

func all() ([]Case, error) {
	files, err := fs.Glob(archives, "cases/*.txtar")
	cases := make([]Case, len(files))
	for i := 0; i < len(files) && err == nil; i++ {
		cases[i], err = load(strings.TrimSuffix(path.Base(files[i]), ".txtar"))
	}
	slices.SortStableFunc(cases, func(a, b Case) int { return slices.Index(Names(), a.Suite) - slices.Index(Names(), b.Suite) })
	return cases, err
}

func load(name string) (Case, error) {
	data, err := archives.ReadFile("cases/" + name + ".txtar")
	if err != nil {
		return Case{}, err
	}
	c, archive := Case{Name: name, files: map[string]string{}}, txtar.Parse(data)
	head := yaml.NewDecoder(bytes.NewReader(archive.Comment))
	head.KnownFields(true)
	if err := head.Decode(&c); err != nil {
		return c, fmt.Errorf("the case %s: %w", name, err)
	}
	if c.Task = c.Suite; c.Base != "" {
		base, err := load(c.Base)
		if err != nil {
			return c, err
		}
		base.Advisory.Summary, base.Advisory.Details = cmp.Or(c.Advisory.Summary, base.Advisory.Summary), cmp.Or(c.Advisory.Details, base.Advisory.Details)
		c.Task, c.Check, c.Advisory, c.files = base.Task, base.Check, base.Advisory, base.files
	}
	for _, file := range archive.Files {
		c.files[file.Name] = string(file.Data)
	}
	return c, nil
}

// Filled returns the case with the blanks in its files and its advisory filled in.
func (c Case) Filled(blanks *strings.Replacer) Case {
	c.files, c.Advisory.Summary, c.Advisory.Details = maps.Clone(c.files), blanks.Replace(c.Advisory.Summary), blanks.Replace(c.Advisory.Details)
	for name, content := range c.files {
		c.files[name] = blanks.Replace(content)
	}
	return c
}

// IsGo reports whether the project is in Go. The others are in C.
func (c Case) IsGo() bool { return c.files[projectDir+"go.mod"] != "" }

// HasHarness is false for a case in which an agent must write one.
func (c Case) HasHarness() bool { return c.IsGo() || c.files[projectDir+"caulk.yaml"] != "" }

// Hidden returns the files that Check needs beside the project's.
func (c Case) Hidden() tree.Edits {
	edits := tree.Edits{}
	for name, content := range c.below(hiddenDir) {
		edits[name] = tree.NewFile(tree.Regular, []byte(content))
	}
	return edits
}

func (c Case) below(dir string) map[string]string {
	files := map[string]string{}
	for name, content := range c.files {
		if inner, found := strings.CutPrefix(name, dir); found {
			files[inner] = content
		}
	}
	return files
}
