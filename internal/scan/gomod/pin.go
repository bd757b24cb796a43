package gomod

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/tree"
)

// Pin is a place that chooses a Go release.
type Pin struct {
	File    string
	Line    int
	Release Release
	// Offset is where Release is written, in the decoded file.
	Offset int
	// IsGoLine marks the go line of a go.mod or go.work, which the go command enforces.
	IsGoLine bool
	// Frozen says why the pin cannot be raised by editing Release, if it cannot.
	Frozen string
	// Hidden means that a digest holds a floating tag at some release that the file does not show.
	Hidden bool
}

func pinAt(data []byte, offset int, release Release) Pin {
	return Pin{Line: 1 + bytes.Count(data[:offset], []byte("\n")), Offset: offset, Release: release}
}

// pinReader returns the function that finds pins in a file of this name, or nil.
func pinReader(base string) func([]byte) ([]Pin, error) {
	switch base = strings.ToLower(base); base {
	case ".go-version":
		return versionFilePins(`(?im)^[ \t]*(?:go|v)?(\d\S*)`)
	case ".tool-versions":
		return versionFilePins(`(?im)^[ \t]*(?:golang|go)[ \t]+(\d\S*|latest)`)
	case "mise.toml", ".mise.toml":
		return versionFilePins(`(?im)^[ \t]*"?(?:golang|go)"?[ \t]*=[ \t]*(?:\{[ \t]*version[ \t]*=[ \t]*|\[[ \t]*)?["'](\d[^"']*|latest)`)
	}
	if dockerfile.IsName(base) {
		return dockerfilePins
	}
	return nil
}

func versionFilePins(pattern string) func([]byte) ([]Pin, error) {
	return func(data []byte) ([]Pin, error) {
		match := regexp.MustCompile(pattern).FindSubmatchIndex(data)
		if match == nil {
			return nil, nil
		}
		word := strings.ToLower(string(data[match[2]:match[3]]))
		release := Release(releasePattern().FindString(word))
		if word == "1" || word == string(Latest) {
			release = Latest
		}
		if release == "" {
			return nil, errors.New("it names no Go release like 1.26.8")
		}
		return []Pin{pinAt(data, match[2], release)}, nil
	}
}

func (r *reader) assignPins(pinFiles []string) {
	nearest := map[*Module]map[string][]Pin{} // by version file's name; inner ones replace outer ones
	slices.SortStableFunc(pinFiles, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	for _, name := range pinFiles {
		pins := r.pinsIn(name)
		if len(pins) == 0 || strings.Contains("/"+name, "/.devcontainer/") { // it builds nothing that ships
			continue
		}
		if dockerfile.IsName(path.Base(name)) {
			for _, m := range r.builtBy(path.Dir(name)) {
				m.Pins = append(m.Pins, pins...)
			}
			continue
		}
		for _, m := range r.below(path.Dir(name)) {
			if nearest[m] == nil {
				nearest[m] = map[string][]Pin{}
			}
			nearest[m][path.Base(name)] = pins
		}
	}
	for _, m := range r.Modules {
		for _, pins := range nearest[m] {
			m.Pins = append(m.Pins, pins...)
		}
		slices.SortStableFunc(m.Pins, func(a, b Pin) int { return strings.Compare(a.File, b.File) })
		toolchains, goLines := m.manifestPins()
		m.Pins = append(toolchains, m.Pins...)
		if !slices.ContainsFunc(m.Pins, func(pin Pin) bool { return pin.Release != Latest }) {
			m.Pins = append(goLines, m.Pins...)
		}
	}
}

func (r *reader) pinsIn(name string) []Pin {
	var pins []Pin
	data, err := r.read(name)
	if err == nil {
		pins, err = pinReader(path.Base(name))(data)
	}
	if err != nil {
		r.problem(name, err)
	}
	for i := range pins {
		pins[i].File = name
	}
	return pins
}

func (r *reader) below(dir string) []*Module {
	return slices.DeleteFunc(slices.Clone(r.Modules), func(m *Module) bool { return !tree.Within(m.Dir, dir) })
}

// builtBy guesses what a Dockerfile in dir builds: the module around it, or
// else the modules nearest to it.
func (r *reader) builtBy(dir string) []*Module {
	if m := r.Owner(dir); m != nil && m.Workspace != nil {
		return m.Workspace.Members
	} else if m != nil {
		return []*Module{m}
	}
	for ; ; dir = path.Dir(dir) {
		if modules := r.below(dir); len(modules) > 0 {
			return modules
		}
	}
}

// manifestPins returns the toolchain lines, and the go lines that name a patch
// release. "go 1.22" and "go 1.22.0" only state a minimum.
func (m *Module) manifestPins() (toolchains, goLines []Pin) {
	add := func(file string, toolchain *modfile.Toolchain, goLine *modfile.Go) {
		if toolchain != nil {
			if release := releasePattern().FindString(strings.TrimPrefix(toolchain.Name, "go")); release != "" {
				offset := toolchain.Syntax.End.Byte - len(toolchain.Name) + len("go")
				toolchains = append(toolchains, Pin{File: file, Line: toolchain.Syntax.Start.Line, Release: Release(release), Offset: offset})
			}
		}
		if goLine != nil && strings.Count(goLine.Version, ".") == 2 && !strings.HasSuffix(goLine.Version, ".0") {
			offset := goLine.Syntax.End.Byte - len(goLine.Version)
			goLines = append(goLines, Pin{File: file, Line: goLine.Syntax.Start.Line, Release: Release(goLine.Version), Offset: offset, IsGoLine: true})
		}
	}
	add(m.ManifestPath(), m.File.Toolchain, m.File.Go)
	if m.Workspace != nil {
		add(m.Workspace.ManifestPath(), m.Workspace.File.Toolchain, m.Workspace.File.Go)
	}
	return toolchains, goLines
}
