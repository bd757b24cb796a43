package gomod

import (
	"go/version"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/caulk-project/caulk/internal/text"
)

// The names under which advisories list Go itself.
const (
	StandardLibrary = "stdlib"
	Toolchain       = "toolchain"
)

// IsGo reports whether an advisory's package is Go itself.
func IsGo(pkg string) bool { return pkg == StandardLibrary || pkg == Toolchain }

// Release is a Go release: "1.22.3", "1.23rc1", or "1.22" for the newest patch of
// that line, as images and version managers read it. Latest follows every release.
type Release string

// Latest is the release that golang:latest or golang:1 chooses.
const Latest Release = "latest"

var releasePattern = text.Pattern(`^1\.(0|[1-9]\d{0,3})(\.(0|[1-9]\d{0,3})|(rc|beta)[1-9]\d?)?`)

// Floats reports whether r moves on to each new patch by itself.
func (r Release) Floats() bool { return r == Latest || r == r.Line() }

// Line returns "1.22" for any release of Go 1.22.
func (r Release) Line() Release {
	return Release(strings.TrimPrefix(version.Lang("go"+string(r)), "go"))
}

// Semver spells r as advisories do.
func (r Release) Semver() string {
	switch {
	case r == Latest:
		return "1.9999.0"
	case r.Floats():
		return string(r) + ".9999"
	}
	return strings.NewReplacer("rc", ".0-rc.", "beta", ".0-beta.").Replace(string(r))
}

// Compare orders releases, a floating one after all the patches that it floats over.
func (r Release) Compare(other Release) int {
	return semver.Compare("v"+r.Semver(), "v"+other.Semver())
}

// Minimum returns the lowest release that a go line accepts.
func Minimum(goLine string) Release {
	if r := Release(goLine); !r.Floats() {
		return r
	}
	return Release(goLine + ".0")
}

// InEffect is the Go release that builds a module, and what chooses it.
type InEffect struct {
	Release Release
	File    string
	Line    int
	// Installed means that the repository does not choose, and this machine's Go was taken.
	Installed bool
}

// GoInEffect returns the oldest release that the repository chooses for m. If
// it chooses none, that is installed, the release on this machine.
func (m *Module) GoInEffect(installed Release) InEffect {
	if len(m.Pins) > 0 {
		pin := slices.MinFunc(m.Pins, func(a, b Pin) int { return a.Release.Compare(b.Release) })
		return InEffect{Release: pin.Release, File: pin.File, Line: pin.Line}
	}
	effect := InEffect{Release: Minimum(m.GoLine()), File: m.ManifestPath()}
	if m.File.Go != nil {
		effect.Line = m.File.Go.Syntax.Start.Line
	}
	if installed != "" && installed.Compare(effect.Release) >= 0 {
		effect.Release, effect.Installed = installed, true
	}
	return effect
}
