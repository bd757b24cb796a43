package golang

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caulk-project/caulk/internal/tree"
)

// mention is a place where a CI or Compose file names a version of Go or of its linter.
type mention struct {
	linter     bool
	version    string
	start, end int
	// fixed means that it is one of a list, or tied to a digest or a distribution's release, and so a person's to change.
	fixed bool
}

const maxMentionFileBytes = 1 << 20

// mayMention reports whether a file is a CI service's or Compose's.
func mayMention(name string) bool {
	return doublestar.MatchUnvalidated("{.{github,gitea,forgejo,gitlab,ci,circleci,buildkite,woodpecker}/**/*,**/*.gitlab-ci,.{travis,drone,woodpecker,cirrus},"+
		"{azure,bitbucket}-pipelines*,{cloudbuild,buildspec},**/{docker-,}compose*}.{yml,yaml}", strings.ToLower(name))
}

func mentionsIn(data []byte) []mention {
	const linterVersion = `(v[12]\.\d+(?:\.\d+)?)`
	namesARelease := regexp.MustCompile(`@sha256:|^-(alpine\d|stretch|buster|bullseye|bookworm|trixie)`)
	var mentions []mention
	for _, kind := range []struct {
		linter  bool
		pattern string
	}{
		{false, `(?im)(?:(?:^|[\s"'/])(?:golang|cimg/go):|(?:^|[\s"'{,])go(?:lang)?(?:[-_]?version)?["']?[ \t]*[:=][\s\["'-]*)(1\.\d+(?:\.\d+)?)`},
		{true, `(?i)golangci[-_]?lint(?:[:@]|[-_]?version["']?[ \t]*[:=][ \t"']*)` + linterVersion},
		{true, `golangci-lint-action@.*\n(?:[ \t]+[^-\s].*\n){0,6}?[ \t]+version:[ \t"']*` + linterVersion},
	} {
		for _, at := range regexp.MustCompile(kind.pattern).FindAllSubmatchIndex(data, -1) {
			lead := bytes.TrimLeft(data[at[0]:at[2]], "\n")
			rest, _, _ := bytes.Cut(data[at[3]:], []byte("\n"))
			if line := data[bytes.LastIndexByte(data[:at[2]], '\n')+1 : at[2]]; !bytes.Contains(line, []byte("#")) {
				fixed := !kind.linter && bytes.ContainsAny(lead, "[\n") || namesARelease.Match(rest)
				mentions = append(mentions, mention{kind.linter, string(data[at[2]:at[3]]), at[2], at[3], fixed})
			}
		}
	}
	slices.SortFunc(mentions, func(a, b mention) int { return a.start - b.start })
	return slices.CompactFunc(mentions, func(a, b mention) bool { return a.start == b.start })
}

// withVersions returns data with what to says in the place of each mention.
func withVersions(data []byte, to func(mention) string) []byte {
	var edited []byte
	done := 0
	for _, m := range mentionsIn(data) {
		edited, done = append(append(edited, data[done:m.start]...), to(m)...), m.end
	}
	return append(edited, data[done:]...)
}

// OnlyVersionsDiffer returns the edited files in which nothing changed but the version of Go or of its linter.
func OnlyVersionsDiffer(base tree.Tree, edits tree.Edits) []string {
	blank := func(file *tree.File) []byte {
		data, _ := file.Bytes() // then the two differ, or vetting fails to read it too
		return withVersions(data, func(mention) string { return "\x00" })
	}
	return slices.DeleteFunc(edits.Paths(), func(name string) bool {
		old, now := base.File(name), edits[name]
		return !mayMention(name) || old == nil || now == nil || old.Mode != now.Mode || old.Mode == tree.Symlink ||
			max(old.Size, now.Size) > maxMentionFileBytes || !bytes.Equal(blank(old), blank(now))
	})
}
