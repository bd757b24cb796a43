package starter

import (
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/charness"
	"github.com/caulk-project/caulk/internal/starter/goharness"
	"github.com/caulk-project/caulk/internal/starter/recipe"
	"github.com/caulk-project/caulk/internal/starter/rustharness"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

// A hunt builds the harnesses of these two by itself.
const (
	goSystem    recipe.System = "go"
	cargoSystem recipe.System = "cargo"
)

// Systems returns what Request.System may be.
func Systems() []string {
	return []string{string(recipe.CMake), string(recipe.Meson), string(recipe.Autotools), string(recipe.Make), string(recipe.None), string(goSystem), string(cargoSystem)}
}

// findings is what a project holds.
type findings struct {
	project *source.Project
	index   *cdecl.Index
	// builds has the chosen one first.
	builds    []recipe.Build
	functions []source.Function
	// harnesses are in C or C++, and native in Go or Rust.
	harnesses, native []recipe.Harness
	notes             []string
}

func examine(project *source.Project, request Request) (*findings, error) {
	f := &findings{project: project, index: cdecl.NewIndex(project)}
	for _, language := range []struct {
		system   recipe.System
		manifest string
		survey   func(*source.Project) (functions, harnesses []source.Function)
	}{{goSystem, "go.mod", goharness.Survey}, {cargoSystem, "Cargo.toml", rustharness.Survey}} {
		manifest := project.Manifest(language.manifest)
		if manifest == "" {
			continue
		}
		functions, harnesses := language.survey(project)
		for _, harness := range harnesses {
			f.native = append(f.native, recipe.Harness{Name: harness.Name, Source: harness.File})
		}
		if len(functions)+len(harnesses) > 0 {
			f.functions, f.builds = append(f.functions, functions...), append(f.builds, recipe.Build{System: language.system, File: manifest})
		}
	}
	if slices.ContainsFunc(f.index.Files, func(file *cdecl.File) bool { return project.Role(file.Path) != source.Vendored }) {
		f.examineC()
	}
	if len(f.builds) == 0 {
		return nil, fault.Input("%s holds no C, C++, Go or Rust project; name the directory that does", request.Dir)
	}
	if request.System != "" {
		chosen := slices.IndexFunc(f.builds, func(b recipe.Build) bool { return string(b.System) == request.System })
		if chosen < 0 {
			return nil, fault.Input("--build-system %s: the project has no such build; choose from %s", request.System, strings.Join(systemsOf(f.builds), ", "))
		}
		f.builds[0], f.builds[chosen] = f.builds[chosen], f.builds[0]
	} else if usable := slices.IndexFunc(f.builds, func(b recipe.Build) bool { return lacks(b) == "" }); usable > 0 && f.builds[usable].System != recipe.None && !isNative(f.builds[usable]) {
		f.builds[0], f.builds[usable] = f.builds[usable], f.builds[0]
	}
	return f, nil
}

// lacks returns the program that a build needs and this machine has not, or "".
func lacks(b recipe.Build) string {
	program := map[recipe.System]string{recipe.CMake: "cmake", recipe.Meson: "meson", recipe.Autotools: "make", recipe.Make: "make"}[b.System]
	if _, err := exec.LookPath(program); err == nil {
		return ""
	}
	return program
}

func (f *findings) examineC() {
	f.harnesses, f.notes = recipe.FindHarnesses(f.index)
	functions, builds := charness.Functions(f.index, harnessDir(f.project)), recipe.Detect(f.project)
	// A Go or Rust project often has a makefile for chores, and a C library bindings in a subdirectory.
	ownsRoot := len(f.builds) > 0 && !strings.Contains(strings.ReplaceAll(f.builds[0].File, "../", ""), "/")
	if ownsRoot && (builds[0].System == recipe.None || builds[0].System == recipe.Make) && len(f.harnesses) == 0 && len(functions) <= len(f.functions) {
		f.functions, f.builds = append(f.functions, functions...), append(f.builds, builds...)
	} else {
		f.functions, f.builds = append(functions, f.functions...), append(builds, f.builds...)
	}
}

// harnessDir returns a directory for new harnesses that neither a file, the
// makefile's own program nor an ignore rule has the name of.
func harnessDir(project *source.Project) string {
	claimed := strings.FieldsFunc(project.Text(".gitignore"), func(r rune) bool { return r == '\n' })
	for _, dir := range []string{"fuzz", "fuzzers", "harnesses"} {
		isIgnored := slices.ContainsFunc(claimed, func(rule string) bool {
			matches, _ := path.Match(strings.Trim(rule, "/ "), dir)
			return matches
		})
		if !isIgnored && !project.Has(dir) && !project.Has(dir+".c") && !project.Has(dir+"/Cargo.toml") {
			return dir
		}
	}
	return "fuzz_targets"
}

func systemsOf(builds []recipe.Build) []string {
	systems := []string{}
	for _, build := range builds {
		systems = append(systems, string(build.System))
	}
	return systems
}

func isNative(build recipe.Build) bool {
	return build.System == goSystem || build.System == cargoSystem
}

func (f *findings) result(added source.Harness) Result {
	result := Result{
		System:       string(f.builds[0].System),
		Alternatives: slices.DeleteFunc(systemsOf(f.builds[1:]), func(system string) bool { return system == string(recipe.None) }),
		Harnesses:    append([]recipe.Harness{}, slices.Concat(f.harnesses, f.native)...),
		Candidates:   []source.Function{},
		Notes:        append([]string{}, slices.Concat(f.notes, added.Notes)...),
	}
	if added.Path != "" && !slices.ContainsFunc(result.Harnesses, func(h recipe.Harness) bool { return h.Source == added.Path }) {
		result.Harnesses = append(result.Harnesses, recipe.NewHarness(added.Path, result.Harnesses))
	}
	if len(result.Harnesses) == 0 {
		result.Candidates = candidates(f.functions)
	}
	if program := lacks(f.builds[0]); program != "" {
		result.Notes = append(result.Notes, fmt.Sprintf("the build needs %s; install it, or list it under packages in caulk.yaml", program))
	}
	if unread := f.project.Unread(); len(unread) > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("too large to read, or unreadable: %s", text.List(unread, 3)))
	}
	return result
}
