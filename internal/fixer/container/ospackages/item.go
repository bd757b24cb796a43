package ospackages

import (
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
)

// bound is how an item limits a package's version.
type bound int

const (
	free bound = iota
	exact
	// prefix is apt's 1.2*, apk's ~=1.2, and an rpm version without its release.
	prefix
	floor
	ceiling
)

// item is one package of a call.
type item struct {
	call *call
	// index is its place among the call's Args.
	index int
	name  string
	bound bound
	// version is without its operator, star and architecture.
	version dockerfile.Value
	starred bool
}

func (it *item) place() dockerfile.Place { return it.call.Places[it.index] }

func readItem(c *call, index int) *item {
	word := c.Args[index]
	it := &item{call: c, index: index, name: word.String()}
	if !word.Known() || strings.Contains(it.name, "/") || strings.HasSuffix(it.name, ".rpm") {
		return it
	}
	rest, _ := cutArch(it.name)
	start, operator := len(rest), ""
	if i := strings.IndexAny(rest, "=<>~"); i > 0 && (c.manager.kind != finding.RPM || rest[i] != '~') {
		start = len(rest) - len(strings.TrimLeft(rest[i:], "=<>~"))
		it.name, operator = rest[:i], rest[i:start]
	} else if i := rpmVersionAt(rest); i > 0 && c.manager.kind == finding.RPM {
		it.name, start, operator = rest[:i-1], i, "="
	}
	it.name, _, _ = strings.Cut(it.name, ":") // apt's architecture
	it.starred = strings.HasSuffix(rest, "*")
	it.version = word.Slice(start, max(start, len(strings.TrimSuffix(rest, "*"))))
	switch {
	case it.version.Len() == 0 || strings.ContainsAny(it.version.String(), "*?["):
	case operator[0] == '>':
		it.bound = floor
	case operator[0] == '<':
		it.bound = ceiling
	case it.starred || strings.Contains(operator, "~") || c.manager.kind == finding.RPM && !strings.Contains(rest[start:], "-"):
		it.bound = prefix
	default:
		it.bound = exact
	}
	return it
}

// rpmVersionAt returns where VERSION or VERSION-RELEASE starts in a word, or 0.
func rpmVersionAt(word string) int {
	at := 0
	for range 2 {
		i := strings.LastIndexByte(word, '-')
		if i <= 0 || i+1 == len(word) || !isDigit(word[i+1]) {
			break
		}
		at, word = i+1, word[:i]
	}
	return at
}

// comparable gives a version the pin's spelling: an rpm pin may leave the epoch out.
func (it *item) comparable(version string) string {
	if _, bare, hasEpoch := strings.Cut(version, ":"); hasEpoch && it.call.manager.kind == finding.RPM && !strings.Contains(it.version.String(), ":") {
		return bare
	}
	return version
}

// allows reports whether the package manager could take this version.
func (it *item) allows(version string) bool { return it.wouldAllow(it.version.String(), version) }

func (it *item) wouldAllow(pin, version string) bool {
	version = it.comparable(version)
	switch it.bound {
	case exact:
		return it.call.manager.order(version, pin) == 0
	case prefix:
		rest, starts := strings.CutPrefix(version, pin)
		return starts && (it.starred || rest == "" || !isDigit(rest[0]))
	case floor:
		return it.call.manager.order(version, pin) >= 0
	case ceiling:
		return it.call.manager.order(version, pin) < 0
	default:
		return true
	}
}

// spell returns what the pin must say to allow version and not avoid, as loosely as it did.
func (it *item) spell(version, avoid string) string {
	version = it.comparable(version)
	if it.bound != prefix {
		return version
	}
	const separators = ".-+~_"
	old := it.version.String()
	bare := strings.TrimRight(old, separators)
	parts := len(strings.FieldsFunc(bare, func(r rune) bool { return strings.ContainsRune(separators, r) }))
	for i := range len(version) {
		if !strings.Contains(separators, version[i:i+1]) {
			continue
		}
		pin := version[:i+min(1, len(old)-len(bare))]
		isWhole := it.call.manager.kind != finding.RPM || it.starred || version[i] == '-' // rpm matches no part of a version
		if parts--; parts <= 0 && isWhole && (avoid == "" || !it.wouldAllow(pin, avoid)) {
			return pin
		}
	}
	return version
}
