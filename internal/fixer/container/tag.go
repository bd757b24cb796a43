package container

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// tag is an image's tag, taken apart around its first version.
type tag struct {
	text           string
	prefix, suffix string
	version        []int
	// dated means that the version is a day, like 20240110, and no release number.
	dated      bool
	prerelease bool
}

type tagPatterns struct{ version, unstable *regexp.Regexp }

var patterns = sync.OnceValue(func() tagPatterns {
	return tagPatterns{
		regexp.MustCompile(`^(\D*)(\d{1,15}(?:\.\d{1,15})*)(\D.*)?$`),
		regexp.MustCompile(`(?i)^[-._]?(?:rc|alpha|beta|preview|pre|ea|[ab]\d)[-.]?\d*\b`),
	}
})

func parseTag(text string) (tag, bool) {
	parts := patterns().version.FindStringSubmatch(text)
	if parts == nil {
		return tag{}, false
	}
	t := tag{text: text, prefix: parts[1], suffix: parts[3]}
	for number := range strings.SplitSeq(parts[2], ".") {
		n, _ := strconv.Atoi(number) // fifteen digits fit
		t.version = append(t.version, n)
	}
	const firstDay = 1_000_000
	mark := patterns().unstable.FindString(t.suffix)
	t.suffix, t.prerelease, t.dated = t.suffix[len(mark):], mark != "", t.version[0] >= firstDay
	return t, true
}

// follows reports whether t is a later release than current, of the same flavour and precision.
func (t tag) follows(current tag) bool {
	order := slices.Compare(t.version, current.version)
	return !t.prerelease && t.prefix == current.prefix && t.suffix == current.suffix && t.dated == current.dated &&
		len(t.version) == len(current.version) && (order > 0 || order == 0 && current.prerelease)
}

// step is the tags that lie equally far from the current one, lowest first.
type step struct {
	tags  []string
	major bool
}

// stepsFrom sorts the later tags by the first number that differs, the last number first. Of
// the major versions only the next one counts.
func stepsFrom(written string, tags []string) []step {
	current, ok := parseTag(written)
	if !ok {
		return nil
	}
	var later []tag
	for _, text := range tags {
		if t, ok := parseTag(text); ok && t.follows(current) {
			later = append(later, t)
		}
	}
	slices.SortFunc(later, func(a, b tag) int { return slices.Compare(a.version, b.version) })
	var steps []step
	lastDiffering, nextMajor := -1, 0
	for _, t := range later {
		differing := 0
		for differing < len(t.version)-1 && t.version[differing] == current.version[differing] {
			differing++
		}
		major := t.version[0] != current.version[0] && !t.dated
		if differing != lastDiffering || major && nextMajor == 0 {
			steps, lastDiffering = append(steps, step{major: major}), differing
		}
		if major {
			if nextMajor = cmp.Or(nextMajor, t.version[0]); t.version[0] != nextMajor {
				break
			}
		}
		steps[len(steps)-1].tags = append(steps[len(steps)-1].tags, t.text)
	}
	return steps
}

// nearestSuffix finds the tag with written's version on the next release of its
// distribution, such as 1.26-alpine3.22 for 1.26-alpine3.19. It returns "" if there is none.
func nearestSuffix(written string, tags []string) string {
	current, ok := parseTag(written)
	if !ok {
		return ""
	}
	start := strings.TrimSuffix(written, current.suffix)
	debian := []string{"-stretch", "-buster", "-bullseye", "-bookworm", "-trixie", "-forky"}
	if at := slices.Index(debian, current.suffix); at >= 0 {
		for _, later := range debian[at+1:] {
			if slices.Contains(tags, start+later) {
				return start + later
			}
		}
	}
	var suffixes []string
	for _, text := range tags {
		if suffix, found := strings.CutPrefix(text, start); found {
			suffixes = append(suffixes, suffix)
		}
	}
	if steps := stepsFrom(current.suffix, suffixes); len(steps) > 0 {
		return start + steps[0].tags[0]
	}
	return ""
}

// reference is an image's name as a Dockerfile writes it.
type reference struct{ repository, tag, digest string }

func parseReference(text string) reference {
	var r reference
	r.repository, r.digest, _ = strings.Cut(text, "@")
	if colon := strings.LastIndex(r.repository, ":"); colon > strings.LastIndex(r.repository, "/") {
		r.repository, r.tag = r.repository[:colon], r.repository[colon+1:]
	}
	return r
}

// version is all that follows the repository.
func (r reference) version() string { return strings.TrimLeft(r.String()[len(r.repository):], ":@") }

func (r reference) String() string {
	text := r.repository
	if r.tag != "" {
		text += ":" + r.tag
	}
	if r.digest != "" {
		text += "@" + r.digest
	}
	return text
}
