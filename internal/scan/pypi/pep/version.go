// Package pep reads the names, versions, constraints and requirements of Python packages.
package pep

import (
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/text"
)

// Normalize returns a name as indexes compare it.
func Normalize(name string) string { return advisory.NormalName(advisory.PyPI, name) }

const maxVersionBytes = 128

// The groups are the epoch, the release, and the marks of a prerelease and a development release.
var versionPattern = text.Pattern(`(?i)^v?(\d+!)?(\d+(?:\.\d+)*)([-_.]?(?:a|b|c|rc|alpha|beta|pre|preview)[-_.]?\d*)?` +
	`(?:-\d+|[-_.]?(?:post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(?:\+[a-z0-9]+(?:[-_.][a-z0-9]+)*)?$`)

// IsVersion reports whether PEP 440 allows the version.
func IsVersion(version string) bool {
	return len(version) <= maxVersionBytes && versionPattern().MatchString(version)
}

// IsPrerelease also counts development releases.
func IsPrerelease(version string) bool {
	parts := versionPattern().FindStringSubmatch(version)
	return parts != nil && parts[3]+parts[4] != ""
}

// Compare orders versions.
func Compare(a, b string) int {
	if a == b {
		return 0
	}
	return advisory.OrderOf(advisory.PyPI)(a, b)
}

// release is the numbers of a version, without its suffixes.
type release struct {
	epoch   string
	numbers []int
}

func releaseOf(version string) release {
	parts := versionPattern().FindStringSubmatch(strings.TrimSuffix(version, ".*"))
	if parts == nil {
		return release{numbers: []int{0}}
	}
	r := release{epoch: parts[1]}
	for word := range strings.SplitSeq(parts[2], ".") {
		number, _ := strconv.ParseInt(word, 10, 62) // a huge one is cut, and leaves room to count on
		r.numbers = append(r.numbers, int(number))
	}
	return r
}

// cut returns the first n numbers, padded with zeros.
func (r release) cut(n int) release {
	numbers := make([]int, n)
	copy(numbers, r.numbers)
	return release{r.epoch, numbers}
}

// next returns the first release that differs within the first n numbers.
func (r release) next(n int) release {
	r = r.cut(n)
	r.numbers[n-1]++
	return r
}

func (r release) String() string {
	words := make([]string, len(r.numbers))
	for i, number := range r.numbers {
		words[i] = strconv.Itoa(number)
	}
	return r.epoch + strings.Join(words, ".")
}

func sharePrefix(a, b string, n int) bool {
	return releaseOf(a).cut(n).String() == releaseOf(b).cut(n).String()
}

// Minor returns the first two numbers of a version, such as 3.11.
func Minor(version string) string { return releaseOf(version).cut(2).String() }
