package fuzz

import (
	"archive/zip"
	"bytes"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// SeedLimits bound the seeds of one harness.
var SeedLimits = tree.Limits{Files: 5000, Bytes: 64 << 20}

var (
	seedDir = text.Pattern(`(?i)(^|/)([^/]*(corpus|corpora|seeds?)|(corpus|corpora|seeds?)[_-][^/]*|fuzz[^/]*|[^/]*[_-]fuzz(er|ing)?)/`)
	notSeed = text.Pattern(`(?i)(\.(c|cc|cpp|cxx|h|hh|hpp|go|mod|sum|rs|lock|sh|am|ac|in|mk|cmake|build|dict|options|o|a)|(^|/)(\.git\w+|readme[^/]*|license[^/]*|makefile|dockerfile|cmakelists\.txt|cargo\.toml))$|(^|/)(vendor|third_party|node_modules|testdata/fuzz|artifacts|crashers)/`)
)

func plainName(s string) string { return strings.ToLower(strings.ReplaceAll(s, "-", "_")) }

// isNamedFor reports whether a part of a path is a harness's name, alone or with a word such as corpus.
func isNamedFor(name, harness string) bool {
	for part := range strings.SplitSeq(plainName(name), "/") {
		for _, ending := range []string{".zip", ".dict", "_corpus", "_seeds", "_seed"} {
			part = strings.TrimSuffix(part, ending)
		}
		if strings.TrimPrefix(strings.TrimPrefix(part, "corpus_"), "seeds_") == plainName(harness) {
			return true
		}
	}
	return false
}

// meantFor returns the paths that are named for the harness, or if there are none, those named for no other.
func meantFor(paths []string, harness string, all []string) []string {
	if own := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !isNamedFor(name, harness) }); len(own) > 0 {
		return own
	}
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		return slices.ContainsFunc(all, func(other string) bool { return isNamedFor(name, other) })
	})
}

// named returns the files at or below paths from the settings.
func (t Target) named(paths []string) []string {
	return slices.DeleteFunc(t.Files.Paths(), func(name string) bool {
		return !slices.ContainsFunc(paths, func(dir string) bool { return tree.Within(name, path.Join(t.Scope, dir)) })
	})
}

// NamedPaths returns the seeds and dictionaries in the settings.
func (t Target) NamedPaths() []string {
	return t.named(slices.Concat(t.Settings.Fuzz.Seeds, t.Settings.Fuzz.Dictionaries))
}

// Unmatched returns the seeds and dictionaries in the settings that name no file.
func (t Target) Unmatched() []string {
	return slices.DeleteFunc(slices.Concat(t.Settings.Fuzz.Seeds, t.Settings.Fuzz.Dictionaries), func(name string) bool { return len(t.named([]string{name})) > 0 })
}

// SeedFiles returns the sample inputs that the source holds for one of all harnesses.
func (t Target) SeedFiles(harness string, all []string) []string {
	found := t.Paths(func(name string) bool {
		name = tree.Relative(t.Scope, name)
		return !notSeed().MatchString(name) && (seedDir().MatchString(name) || strings.HasSuffix(strings.ToLower(name), "corpus.zip"))
	})
	return slices.Concat(t.named(t.Settings.Fuzz.Seeds), meantFor(found, harness, all))
}

// Seeds reads the SeedFiles.
func (t Target) Seeds(harness string, all []string) [][]byte {
	return ReadSeeds(t.Files, t.SeedFiles(harness, all))
}

// ReadSeeds reads files, and the files in zipped corpora, up to SeedLimits.
func ReadSeeds(files tree.Tree, names []string) [][]byte {
	var seeds [][]byte
	left := SeedLimits
	for _, name := range names {
		if !strings.HasSuffix(strings.ToLower(name), "corpus.zip") {
			if data, err := files.Read(name, MaxInputBytes); err == nil && left.Take(int64(len(data))) {
				seeds = append(seeds, data)
			}
			continue
		}
		data, _ := files.Read(name, SeedLimits.Bytes)
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			continue
		}
		for _, f := range archive.File {
			if f.Mode().IsRegular() && f.UncompressedSize64 <= MaxInputBytes && left.Take(int64(f.UncompressedSize64)) {
				if seed, err := unzip(f); err == nil {
					seeds = append(seeds, seed)
				}
			}
		}
	}
	return seeds
}

func unzip(f *zip.File) ([]byte, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r) // the reader stops at the stated size
}

// Tokens returns the words of the dictionaries that the source holds for one of all harnesses.
func (t Target) Tokens(harness string, all []string) [][]byte {
	found := t.Paths(func(name string) bool { return strings.EqualFold(path.Ext(name), ".dict") })
	var tokens [][]byte
	for _, name := range slices.Concat(t.named(t.Settings.Fuzz.Dictionaries), meantFor(found, harness, all)) {
		tokens = append(tokens, ParseDictionary(t.Text(name))...)
	}
	return tokens
}

// ParseDictionary reads the format of AFL and libFuzzer. It passes over a line that would stop them.
func ParseDictionary(dictionary string) [][]byte {
	var tokens [][]byte
	for line := range strings.Lines(dictionary) {
		line = strings.TrimSpace(line)
		first, last := strings.IndexByte(line, '"'), strings.LastIndexByte(line, '"')
		if last > first+1 && line[0] != '#' {
			tokens = append(tokens, unescape(line[first+1:last]))
		}
	}
	return tokens
}

func unescape(s string) []byte {
	var token []byte
	for s != "" {
		value, _, rest, err := strconv.UnquoteChar(s, '"')
		if s[0] != '\\' || err != nil || value > 0xff {
			value, rest = rune(s[0]), s[1:]
		}
		token, s = append(token, byte(value)), rest //nolint:gosec // checked above
	}
	return token
}
