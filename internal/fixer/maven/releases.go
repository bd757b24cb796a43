package maven

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/maven"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Releases implements language.Manager.
func (m Manager) Releases(ctx context.Context, _ tree.Tree, project manifest.Project, name string) ([]language.Release, error) {
	versions, err := m.Reader.Open().Versions(ctx, name)
	if errors.Is(err, maven.ErrNotServed) {
		return nil, fixer.Refusal("none of your repositories lists the versions of " + name)
	} else if err != nil {
		return nil, err
	}
	var releases []language.Release
	for _, d := range project.Dependencies {
		if d.Name != name {
			continue
		}
		for _, version := range alike(versions, d.Version) {
			if release := (language.Release{Version: version, Prerelease: isPrerelease(version)}); !slices.Contains(releases, release) {
				releases = append(releases, release)
			}
		}
	}
	return releases, nil
}

// Published implements language.Dater.
func (m Manager) Published(ctx context.Context, name, version string) (time.Time, error) {
	return m.Reader.Open().Published(ctx, name, version)
}

var (
	prerelease = text.Pattern(`(?i)[-._\d](alpha|beta|milestone|rc|cr|pre|pr|preview|ea|dev|snapshot|[abm]\d+)([-._]?\d+)*(\b|_)`)
	// ordinary matches the parts of a version that do not make it a flavour.
	ordinary = text.Pattern(`(?i)^[\d._-]+|[._-]?\b(final|release|ga|(sp|sr|sec|v|r)\d+)\b|[._-]\d+\b`)
)

func isPrerelease(version string) bool { return prerelease().MatchString(version) }

// flavourOf returns "jre" for 31.1-jre, and "" for 4.1.0.Final.
func flavourOf(version string) string {
	return ordinary().ReplaceAllString(prerelease().ReplaceAllString(version, ""), "")
}

// alike returns the versions of the same flavour as current. Where an artifact
// took on flavours later, as Guava did, "jre" continues the plain one.
func alike(versions []string, current string) []string {
	flavour := flavourOf(current)
	return slices.DeleteFunc(slices.Clone(versions), func(version string) bool {
		other := flavourOf(version)
		// Early releases of some libraries were numbered by date, and so sort last.
		isDate := len(lineOf(version, 1)) >= 8 && len(lineOf(current, 1)) < 8
		return isDate || other != flavour && (flavour != "" || other != "jre")
	})
}

// lineOf returns a version's first numbers.
func lineOf(version string, numbers int) string {
	parts := strings.FieldsFunc(version, func(r rune) bool { return r < '0' || r > '9' })
	return strings.Join(parts[:min(numbers, len(parts))], ".")
}
