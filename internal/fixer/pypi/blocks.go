package pypi

import (
	"regexp"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/pypi"
)

// lockText is a lockfile cut into its packages, so that those that stay can keep their bytes.
type lockText struct {
	pypi.Lock
	head, tail string
	// blocks has the text of each package, without the blank line after it.
	blocks []string
}

func cutLock(name, content string) (lockText, error) {
	lock, problem := pypi.ParseLock(name, content)
	if problem != nil {
		return lockText{}, fixer.Refusal(name + ": " + problem.String())
	}
	t := lockText{Lock: lock}
	if at := regexp.MustCompile(`(?m)^\[(extras|metadata)\]$`).FindStringIndex(content); at != nil {
		content, t.tail = content[:at[0]], content[at[0]:]
	}
	const heading = "[[package]]\n"
	parts := strings.Split("\n"+content, "\n"+heading)
	t.head = (parts[0] + "\n")[1:]
	for _, part := range parts[1:] {
		t.blocks = append(t.blocks, heading+strings.TrimRight(part, "\n")+"\n")
	}
	if len(t.blocks) != len(lock.Packages) {
		return lockText{}, fixer.Refusal(name + " is not laid out as its tool writes it; lock again")
	}
	return t, nil
}

func (t lockText) String() string {
	content := t.head + strings.Join(t.blocks, "\n")
	if t.tail != "" && len(t.blocks) > 0 {
		content += "\n"
	}
	return content + t.tail
}

func (t lockText) versions() versions {
	found := versions{}
	for _, p := range t.Packages {
		if !p.Foreign && !found.has(p.Name, p.Version) {
			found[p.Name] = append(found[p.Name], p.Version)
		}
	}
	return found
}

// find returns the position of the same version as p, or else of another, or -1.
func (t lockText) find(p pypi.Locked) (at int, same bool) {
	at = -1
	for i, old := range t.Packages {
		if old.Name == p.Name && old.Version == p.Version && (!same || old.Index == p.Index) {
			at, same = i, true
		} else if old.Name == p.Name && !same {
			at = i
		}
	}
	return at, same
}

// field returns the lines of a key, in a text whose arrays end at the margin.
func field(block, key string) string {
	return regexp.MustCompile(`(?m)^"?` + regexp.QuoteMeta(key) + `"? = (?:\[\n(?:[ \t].*\n)*\]|.*)\n`).FindString(block)
}

// withField replaces the lines of a key, if the block has it.
func withField(block, key, lines string) string {
	if old := field(block, key); old != "" {
		return strings.Replace("\n"+block, "\n"+old, "\n"+lines, 1)[1:]
	}
	return block
}
