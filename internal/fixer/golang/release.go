package golang

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// goHistory is the vulnerabilities of the standard library and the toolchain together.
type goHistory [2]advisory.History

func readGoHistory(index *advisory.Index) (goHistory, error) {
	library, libraryErr := index.History(gomod.StandardLibrary)
	toolchain, toolchainErr := index.History(gomod.Toolchain)
	return goHistory{library, toolchain}, errors.Join(libraryErr, toolchainErr)
}

func (h goHistory) at(release string) []finding.Finding {
	version := gomod.Release(release).Semver()
	return append(h[0].At(version), h[1].At(version)...)
}

// releases returns the releases that advisories name as fixes, lowest first.
func (h goHistory) releases() []gomod.Release {
	var releases []gomod.Release
	for _, version := range append(h[0].FixedVersions(), h[1].FixedVersions()...) {
		final, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), "-")
		if release := gomod.Release(final); release.Line() != "" {
			releases = append(releases, release)
		}
	}
	slices.SortFunc(releases, gomod.Release.Compare)
	return slices.Compact(releases)
}

func (f Fixer) offerReleases(index *advisory.Index, modules []*gomod.Module, choice *fixer.Choice) (refusal string, err error) {
	var pins []gomod.Pin
	for _, m := range modules {
		pins = append(pins, m.Pins...)
	}
	if len(pins) == 0 {
		return "the repository chooses no Go release, so this is the Go on this machine; update Go wherever the project is built, or add a `toolchain` line to go.mod", nil
	}
	history, err := readGoHistory(index)
	if err != nil {
		return "", err
	}
	allFloat := !slices.ContainsFunc(pins, func(pin gomod.Pin) bool { return !pin.Release.Floats() })
	for _, release := range history.releases() {
		if allFloat {
			release = release.Line()
		}
		if release.Compare(gomod.Release(choice.Bump.From)) > 0 && !slices.Contains(choice.Candidates, string(release)) {
			choice.Candidates = append(choice.Candidates, string(release))
		}
	}
	choice.At = history.at
	choice.Obstacle = func(version string) (string, error) {
		release := gomod.Release(version)
		needed := gomod.Minimum(string(release.Line()))
		for _, pin := range pins {
			if obstacle := frozen(pin, release); obstacle != "" {
				return obstacle, nil
			}
			if pin.IsGoLine {
				needed = release
			}
		}
		return f.releaseObstacle(needed), nil
	}
	return "", nil
}

func frozen(pin gomod.Pin, target gomod.Release) string {
	if pin.Frozen == "" || pin.Release.Compare(target) >= 0 {
		return ""
	}
	return fmt.Sprintf("needs Go raised at %s:%d, and %s; raise it by hand", pin.File, pin.Line, pin.Frozen)
}

// releaseObstacle says why code that needs a Go release cannot be built here.
func (f Fixer) releaseObstacle(needed gomod.Release) string {
	env := f.Boxes.Go
	if env.MayDownloadToolchains() || gomod.Release(env.Version).Compare(needed) >= 0 {
		return ""
	}
	return fmt.Sprintf("needs Go %s, and this machine has %s with GOTOOLCHAIN=%s (update Go, or run with GOTOOLCHAIN=auto)", needed, env.Version, env.Toolchain)
}

// safestPatch returns the lowest release from minimum on, in its line and usable here,
// that has all of the line's known fixes.
func (f Fixer) safestPatch(history goHistory, minimum gomod.Release, enforced bool) gomod.Release {
	safest := minimum
	for _, release := range history.releases() {
		if release.Line() == minimum.Line() && release.Compare(safest) > 0 && (!enforced || f.releaseObstacle(release) == "") {
			safest = release
		}
	}
	return safest
}

// raise asks for a pin to be at least a release.
type raise struct {
	pin gomod.Pin
	to  gomod.Release
}

// raisePins rewrites the version in each pin that is too low, to the same
// precision, and no other byte.
func raisePins(files tree.Tree, raises []raise) (tree.Edits, error) {
	raises = slices.DeleteFunc(raises, func(r raise) bool { return r.pin.Release.Compare(r.to) >= 0 })
	// From the end of a file, so that offsets hold; and the highest wish for a pin wins.
	slices.SortFunc(raises, func(a, b raise) int {
		return cmp.Or(strings.Compare(a.pin.File, b.pin.File), b.pin.Offset-a.pin.Offset, b.to.Compare(a.to))
	})
	edits := tree.Edits{}
	for i, r := range raises {
		if obstacle := frozen(r.pin, r.to); obstacle != "" {
			return nil, fixer.Refusal("it " + obstacle)
		}
		if i > 0 && raises[i-1].pin.File == r.pin.File && raises[i-1].pin.Offset == r.pin.Offset {
			continue
		}
		file := cmp.Or(edits[r.pin.File], files.File(r.pin.File))
		if file.Mode == tree.Symlink {
			return nil, fixer.Refusal(fmt.Sprintf("it needs Go raised in %s, which is a symlink; raise it by hand", r.pin.File))
		}
		raw, err := file.Bytes()
		if err != nil {
			return nil, err
		}
		if r.pin.Release.Floats() {
			r.to = r.to.Line()
		}
		data := text.Decode(raw)
		data = slices.Concat(data[:r.pin.Offset], []byte(r.to), data[r.pin.Offset+len(r.pin.Release):])
		if bytes.HasPrefix(raw, []byte(text.BOM)) {
			data = append([]byte(text.BOM), data...)
		}
		edits[r.pin.File] = tree.NewFile(file.Mode, data)
	}
	return edits, nil
}

// toolchainEnv makes the go command download a newer line of Go, where only an
// image or a version file asks for it.
func (f Fixer) toolchainEnv(m *gomod.Module) []string {
	wanted, installed := m.GoInEffect("").Release, gomod.Release(f.Boxes.Go.Version)
	if wanted == gomod.Latest || !f.Boxes.Go.MayDownloadToolchains() || wanted.Line().Compare(installed.Line()) <= 0 {
		return nil
	}
	return []string{"GOTOOLCHAIN=go" + string(gomod.Minimum(string(wanted))) + "+auto"}
}
