package golang

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const linterModule = "github.com/golangci/golangci-lint"

// highestGo returns the release that a change raises Go to, or "".
func highestGo(moves []fixer.Move) (highest gomod.Release) {
	for _, move := range moves {
		to := gomod.Release(move.To)
		if move.Package == fixer.GoMinimum {
			to = gomod.Minimum(move.To)
		}
		if move.IsGo() && move.To != "" && (highest == "" || to.Compare(highest) > 0) {
			highest = to
		}
	}
	return highest
}

// followInCI raises Go and its linter in CI and Compose files if the operator allows it, and notes what is left.
func (e *editor) followInCI(ctx context.Context, files tree.Tree, release gomod.Release) (tree.Tree, error) {
	edits := tree.Edits{}
	var left []string
	for _, name := range files.Paths() {
		file := files.File(name)
		if release == "" || !mayMention(name) || gomod.IsSample(name, e.Scanner.Scope) || file.Mode == tree.Symlink || file.Size > maxMentionFileBytes {
			continue
		}
		data, err := file.Bytes()
		if err != nil {
			return files, err
		}
		edited := withVersions(data, func(m mention) string {
			place := fmt.Sprintf("%s:%d", name, dockerfile.LineAt(data, m.start))
			wanted := e.versionFor(ctx, m, release, place)
			if wanted == m.version {
				return wanted
			}
			if m.fixed || !e.EditCI || e.Submodules.Around(name) != "" {
				left = append(left, fmt.Sprintf("%s (%s, needs %s)", place, m.version, wanted))
				return m.version
			}
			e.notef("%s goes from %s to %s, to follow Go; no proof runs that file", place, m.version, wanted)
			return wanted
		})
		if !bytes.Equal(edited, data) {
			edits[name] = tree.NewFile(file.Mode, edited)
		}
	}
	if len(left) > 0 {
		advice := "raise it there, or let caulk with edit_ci_versions: true"
		if e.EditCI {
			advice = "lists, digests and tags that name a distribution's release are left for you"
		}
		e.notef("Go goes up to %s, but an older version is still named in %s; %s", release, text.List(left, 8), advice)
	}
	return files.With(edits)
}

// versionFor returns what a mention should say once Go is at release, to the same precision.
func (e *editor) versionFor(ctx context.Context, m mention, release gomod.Release, place string) string {
	written := gomod.Release(m.version)
	switch {
	case m.linter:
		return e.linterFor(ctx, m.version, release, place)
	case written.Floats() && written.Line().Compare(release.Line()) < 0:
		return string(release.Line())
	case written.Floats() || written.Line() == release || written.Compare(release) >= 0:
		return m.version
	case release.Floats():
		return string(e.safestPatch(e.history, gomod.Minimum(string(release)), false))
	}
	return string(release)
}

// linterFor returns the lowest golangci-lint from current on that can read code for a
// release of Go. It supports one line more than its own go.mod asks for.
func (e *editor) linterFor(ctx context.Context, current string, release gomod.Release, place string) string {
	name := linterModule
	if major := semver.Major(current); major != "v1" {
		name += "/" + major
	}
	versions, err := e.Modules.Versions(ctx, name)
	versions = slices.DeleteFunc(versions, func(v string) bool { return semver.Prerelease(v) != "" || semver.Compare(v, current) < 0 })
	semver.Sort(versions)
	at := sort.Search(len(versions), func(i int) bool {
		file, _ := e.manifest(ctx, module.Version{Path: name, Version: versions[i]})
		return file != nil && file.Go != nil && minorOf(file.Go.Version)+1 >= minorOf(string(release))
	})
	switch {
	case err != nil || at == len(versions):
		e.notef("%s names golangci-lint %s, and no release of that major version was found that reads Go %s; check it", place, current, release.Line())
		return current
	case strings.Count(current, ".") == 1:
		return semver.MajorMinor(versions[at])
	}
	return versions[at]
}

func minorOf(release string) (minor int) {
	_, _ = fmt.Sscanf(release, "1.%d", &minor) // 0 is older than any
	return minor
}
