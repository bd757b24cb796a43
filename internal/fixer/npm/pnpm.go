package npm

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/text"
)

// narrowPNPM adds overrides for the first of the two runs, since pnpm's lockfile holds no package's ranges.
func (j *job) narrowPNPM(moves []move) error {
	for _, m := range moves {
		if m.written == nil {
			if err := j.set(j.pnpmOverride(m.edge), m.spec.Prefix+m.to); err != nil {
				return err
			}
		}
	}
	return nil
}

// pnpmEntry is the lines under one key of `packages`.
type pnpmEntry struct {
	name       string
	start, end int
	text       string
}

func pnpmEntriesOf(lock *npm.Lock) map[string]pnpmEntry {
	names := map[int]string{}
	for _, node := range lock.Packages {
		if node.Published {
			names[node.Line] = node.Name
		}
	}
	entries := map[string]pnpmEntry{}
	key, number, offset := "", 0, 0
	for line := range strings.Lines(lock.Text) {
		if number, offset = number+1, offset+len(line); names[number] != "" {
			key = line
			entries[key] = pnpmEntry{name: names[number], start: offset, end: offset}
		} else if entry, inside := entries[key]; inside && strings.HasPrefix(line, "    ") {
			entries[key] = pnpmEntry{entry.name, entry.start, offset, lock.Text[entry.start:offset]}
		} else {
			key = ""
		}
	}
	return entries
}

// tarball returns the address in the entry's resolution, and all that is written for it.
func (e pnpmEntry) tarball() (address, written string) {
	resolution, _, _ := strings.Cut(e.text, "}")
	at := strings.Index(resolution, ", tarball: ")
	if at < 0 {
		return "", ""
	}
	return strings.Trim(resolution[at+len(", tarball: "):], "'"), resolution[at:]
}

// substance leaves out the lines that only repeat what the registry said at the time.
func (e pnpmEntry) substance() string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(e.text)), func(line string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "    "), ":")
		return slices.Contains([]string{"resolution", "deprecated", "engines", "libc", "hasBin", "requiresBuild"}, name)
	}), "")
}

func tidyPNPM(old, now *npm.Lock, style addressStyle) (string, error) {
	were := pnpmEntriesOf(old)
	for _, was := range were {
		address, _ := was.tarball()
		style.learn(was.name, address)
	}
	var splices []text.Splice
	for key, entry := range pnpmEntriesOf(now) {
		kept := entry.text
		if was, existed := were[key]; existed && (was.substance() == entry.substance() || strings.HasPrefix(now.Format, "9")) {
			kept = was.text
		} else if address, written := entry.tarball(); address != "" {
			if restyled := style.restyle(entry.name, address); restyled == "" {
				kept = strings.Replace(kept, written, "", 1)
			} else {
				kept = strings.Replace(kept, address, restyled, 1)
			}
		}
		splices = append(splices, text.Splice{Start: entry.start, End: entry.end, Text: kept})
	}
	return text.Spliced(now.Text, splices...), nil
}
