package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/text"
)

// mostDated bounds the tags whose dates one look reads. Later looks read the rest.
const mostDated = 200

// movingTags are given to one image after another, so their dates are not kept.
var movingTags = []string{"latest", "main", "master", "stable", "edge", "nightly"}

func latestTag(ctx context.Context, registries image.Registries, settings config.Registry, subject *store.Subject) (string, error) {
	if settings.Tag != "" {
		return settings.Tag, nil
	}
	tags, err := registries.Tags(ctx, subject.Name)
	if err != nil {
		return "", err
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, "sha256-") }) // signatures and attestations
	if len(tags) == 0 {
		return "", errors.New("it has no tag; push an image, or exclude it")
	}
	slices.SortFunc(tags, func(a, b string) int { return compareTags(b, a) })
	if settings.Latest == config.ByVersion {
		if len(tags) > 1 && standingOf(tags[0]) == noVersion {
			return "", errors.New("no tag is a version or `latest`; give its registry `latest: date` or `tag: NAME`")
		}
		return tags[0], nil
	}
	dates, read := map[string]time.Time{}, 0
	for _, tag := range tags {
		if date, isKnown := subject.Dates[tag]; isKnown && !slices.Contains(movingTags, tag) {
			dates[tag] = date
		} else if read++; read <= mostDated {
			if dates[tag], err = madeAt(ctx, registries, subject.Name+":"+tag, settings.Platform); err != nil {
				return "", err
			}
		}
	}
	subject.Dates = dates
	return slices.MaxFunc(tags, func(a, b string) int { return dates[a].Compare(dates[b]) }), nil
}

// madeAt returns the zero time for a tag that is no image of the platform.
func madeAt(ctx context.Context, registries image.Registries, name, platform string) (time.Time, error) {
	img, err := registries.Open(ctx, name, platform)
	if fault.IsInput(err) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	defer img.Close()
	settings, err := img.ConfigFile()
	if err != nil {
		return time.Time{}, err
	}
	return settings.Created.UTC(), nil
}

// The standings of a tag, the lowest first.
const (
	noVersion = iota
	counter
	prerelease
	namedLatest
	release
)

var (
	versionTag    = text.Pattern(`^[vV]?(\d+(?:\.\d+)*)([-_].*)?$`)
	prereleaseTag = text.Pattern(`(?i)[-_.](alpha|beta|rc|pre|preview|dev|snapshot|nightly|canary|debug|test)(\d|\b|_)`)
)

func standingOf(tag string) int {
	const shortCommit = 7
	switch parts := versionTag().FindStringSubmatch(tag); {
	case tag == "latest":
		return namedLatest
	case parts == nil || !strings.Contains(parts[1], ".") && len(parts[1]) >= shortCommit:
		return noVersion
	case prereleaseTag().MatchString(tag):
		return prerelease
	case strings.Contains(parts[1], "."):
		return release
	}
	return counter
}

// compareTags orders by standing and number. Of one version, the plain tag is above its flavours.
func compareTags(a, b string) int {
	numbers := func(tag string) (all []string, suffix string) {
		parts := versionTag().FindStringSubmatch(tag)
		if parts == nil {
			return nil, ""
		}
		for number := range strings.SplitSeq(parts[1], ".") {
			all = append(all, fmt.Sprintf("%0128s", number))
		}
		return all, parts[2]
	}
	x, xSuffix := numbers(a)
	y, ySuffix := numbers(b)
	return cmp.Or(standingOf(a)-standingOf(b), slices.Compare(x, y), min(len(ySuffix), 1)-min(len(xSuffix), 1), len(xSuffix)-len(ySuffix), strings.Compare(a, b))
}
