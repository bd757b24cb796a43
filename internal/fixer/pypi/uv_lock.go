package pypi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// merged returns the new lockfile with the old one's revision and addresses,
// its lists of files for the versions that stay, and no trace of the stubs.
func (u *uvLocker) merged(stubs []stub) string {
	merged := u.new
	merged.blocks = slices.Clone(u.new.blocks)
	merged.head = withField(u.new.head, "revision", field(u.old.head, "revision"))
	for _, s := range stubs {
		trace := regexp.MustCompile(`\[\[manifest\.dependency-metadata\]\]\nname = "` + regexp.QuoteMeta(s.Name) + `"\n(?:.+\n)*\n`)
		if !trace.MatchString(u.old.head) {
			merged.head = trace.ReplaceAllString(merged.head, "")
		}
	}
	if !strings.Contains(u.old.head, "[manifest]") {
		merged.head = strings.TrimSuffix(merged.head, "[manifest]\n\n")
	}
	indexes, hosts := u.oldAddresses()
	for i, p := range u.new.Packages {
		at, same := u.old.find(p)
		stubbed := slices.ContainsFunc(stubs, func(s stub) bool { return s.Name == p.Name })
		switch {
		case p.Foreign:
		case same && stubbed:
			merged.blocks[i] = u.old.blocks[at]
		case same:
			merged.blocks[i] = withFiles(merged.blocks[i], u.old.blocks[at])
		default:
			if stubbed {
				u.noteUnresolved(p.Name)
			}
			merged.blocks[i] = hosts.Replace(merged.blocks[i])
			if index := fmt.Sprintf("registry = %q", p.Index); indexes.Replace(index) != index && !strings.Contains(u.inputs[u.project.File], hostOf(firstURL(merged.blocks[i]))) {
				u.Notef("%s was locked on another index than this machine's, and now links to this one's files of %s", u.project.File, p.Name)
			}
		}
	}
	return indexes.Replace(merged.String())
}

func withFiles(block, from string) string {
	files := func(block string) string { return field(block, "sdist") + field(block, "wheels") }
	if files(block) == "" {
		return block
	}
	return strings.Replace(block, files(block), files(from), 1)
}

// oldAddresses translates from the operator's mirror to the index that the lockfile
// names. Where each keeps its files is learnt from a package that both list.
func (u *uvLocker) oldAddresses() (indexes, hosts *strings.Replacer) {
	var indexPairs, hostPairs []string
	for i, p := range u.new.Packages {
		at, _ := u.old.find(p)
		if at < 0 || p.Foreign || u.old.Packages[at].Foreign || u.old.Packages[at].Index == p.Index {
			continue
		}
		indexPairs = append(indexPairs, fmt.Sprintf("registry = %q", p.Index), fmt.Sprintf("registry = %q", u.old.Packages[at].Index))
		hostPairs = append(hostPairs, prefixes(firstURL(u.new.blocks[i]), firstURL(u.old.blocks[at]))...)
	}
	return strings.NewReplacer(indexPairs...), strings.NewReplacer(hostPairs...)
}

func firstURL(block string) string {
	_, rest, _ := strings.Cut(block, `{ url = "`)
	address, _, _ := strings.Cut(rest, `"`)
	return address
}

func hostOf(address string) string {
	parts := strings.SplitAfterN(address, "/", 4)
	return strings.Join(parts[:min(3, len(parts))], "")
}

// prefixes returns what precedes the directories of two files, if both are filed under their digest, as true mirrors have them.
func prefixes(mirror, original string) []string {
	byDigest := regexp.MustCompile(`^(.*/)[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/]+$`)
	a, b := byDigest.FindStringSubmatch(mirror), byDigest.FindStringSubmatch(original)
	if a == nil || b == nil {
		return nil
	}
	return []string{`url = "` + a[1], `url = "` + b[1]}
}
