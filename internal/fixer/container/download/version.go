package download

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
)

func versionPattern() *regexp.Regexp {
	return regexp.MustCompile(`\d+(\.\d+)+(-?(rc|alpha|beta|pre)[.-]?\d+)?`)
}

func isStable(version string) bool {
	return version != "" && len(version) < 40 && !slices.ContainsFunc(strings.Split(version, "."), func(part string) bool {
		return part == "" || strings.Trim(part, "0123456789") != ""
	})
}

// numbers returns the leading numbers of a version, and what follows them.
func numbers(version string) (parts []int, rest string) {
	rest = strings.TrimLeft(version, "0123456789.")
	for part := range strings.SplitSeq(version[:len(version)-len(rest)], ".") {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return append(parts, make([]int, max(0, 4-len(parts)))...), rest
}

// compare orders versions by number. A prerelease comes before its release.
func compare(a, b string) int {
	partsA, restA := numbers(a)
	partsB, restB := numbers(b)
	return cmp.Or(slices.Compare(partsA, partsB), min(len(restB), 1)-min(len(restA), 1))
}

// shared returns how many of major and minor two versions have in common.
func shared(a, b string) int {
	partsA, _ := numbers(a)
	partsB, _ := numbers(b)
	n := 0
	for n < 2 && partsA[n] == partsB[n] {
		n++
	}
	return n
}

// occurrences returns where s holds a version that is not part of a longer number.
func occurrences(s, version string) []int {
	isDigit := func(i int) bool { return i >= 0 && i < len(s) && '0' <= s[i] && s[i] <= '9' }
	var found []int
	for at := 0; version != ""; {
		i := strings.Index(s[at:], version)
		if i < 0 {
			break
		}
		start, end := at+i, at+i+len(version)
		longer := isDigit(start-1) || isDigit(end) || isDigit(start-2) && s[start-1] == '.' || isDigit(end+1) && s[end] == '.'
		if at = start + 1; !longer {
			found, at = append(found, start), end
		}
	}
	return found
}

// pathStart returns where an address's path begins: a host may look like a version.
func pathStart(address string) int {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return 0
	}
	host, _, _ := strings.Cut(rest, "/")
	return len(scheme) + len("://") + len(host)
}

// respell returns s with another version.
func respell(s, from, to string) string {
	start := pathStart(s)
	for _, at := range slices.Backward(occurrences(s[start:], from)) {
		s = s[:start+at] + to + s[start+at+len(from):]
	}
	return s
}

// rewrite returns the edits that give a word another version.
func rewrite(word dockerfile.Value, from, to string) ([]dockerfile.Edit, error) {
	var edits []dockerfile.Edit
	start := pathStart(word.String())
	for _, at := range occurrences(word.String()[start:], from) {
		more, err := word.Slice(start+at, start+at+len(from)).Become(to)
		if err != nil {
			return nil, err
		}
		edits = append(edits, more...)
	}
	return edits, nil
}

// place is an address, cut at the first segment of its path that holds a version.
type place struct {
	// parent ends in a slash. The segment is prefix, version and suffix, unescaped.
	parent, prefix, version, suffix string
}

// placeOf finds the version in a fetch. For a go install, parent is the package and prefix is "v".
func placeOf(f *fetch, pattern *regexp.Regexp) (place, bool) {
	if f.isInstall() {
		program, version, _ := strings.Cut(f.word.String(), "@")
		return place{parent: program, prefix: "v", version: strings.TrimPrefix(version, "v")}, strings.HasPrefix(version, "v") && f.word.Known()
	}
	address, _, _ := strings.Cut(f.address, "?")
	start := pathStart(address)
	const forge = "/releases/download/"
	if i := strings.Index(address, forge); i >= 0 {
		start = i + len(forge)
	}
	at := pattern.FindStringIndex(address[start:])
	if at == nil {
		return place{}, false
	}
	from, to := start+at[0], start+at[1]
	segment := strings.LastIndex(address[:from], "/") + 1
	if strings.HasSuffix(address[:start], forge) { // a tag may hold slashes
		segment = start
	}
	suffix, _, _ := strings.Cut(address[to:], "/")
	prefix, _ := url.PathUnescape(address[segment:from])
	suffix, _ = url.PathUnescape(suffix)
	return place{address[:segment], prefix, address[from:to], suffix}, true
}

// versionOf returns the stable version in a tag or file name that is spelled like the place's.
func (p place) versionOf(name string) (string, bool) {
	version, starts := strings.CutPrefix(name, p.prefix)
	version, ends := strings.CutSuffix(version, p.suffix)
	return version, starts && ends && isStable(version)
}

// name tells one program's releases from another's, and is the same on all platforms.
func (p place) name() string {
	_, rest, isURL := strings.Cut(shown(p.parent), "://")
	if !isURL || !strings.Contains(p.parent, "://") {
		return p.parent
	}
	rest = strings.TrimSuffix(rest, "releases/download/") + strings.TrimRight(strings.TrimSuffix(p.prefix, "v"), "-_/.")
	return strings.Join(slices.DeleteFunc(strings.Split(rest, "/"), func(segment string) bool { return segment == "" || isProcessor(segment) }), "/")
}

func isProcessor(segment string) bool {
	segment = strings.TrimLeft(strings.TrimPrefix(segment, "linux"), "-_")
	return slices.ContainsFunc(dockerfile.Platforms(), func(platform string) bool { return slices.Contains(dockerfile.Processors(platform), segment) })
}
