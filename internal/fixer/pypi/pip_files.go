package pypi

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/text"
)

// rewrite returns a file with the moves made, their hashes renewed, and its share of the newcomers added.
func (j job) rewrite(ctx context.Context, name, content string, moves []limit, news []pypi.Entry) (string, error) {
	return rewriteList(name, content, moves, news, func(name, version string) ([]string, error) { return j.catalog.hashes(ctx, name, version) })
}

func rewriteList(name, content string, moves []limit, news []pypi.Entry, hashesOf func(name, version string) ([]string, error)) (string, error) {
	entries := pypi.Entries(name, content)
	var splices []text.Splice
	news = slices.DeleteFunc(slices.Clone(news), func(e pypi.Entry) bool { return e.File != name })
	slices.SortStableFunc(news, func(a, b pypi.Entry) int { return strings.Compare(a.Name, b.Name) })
	hashed := slices.IndexFunc(entries, func(e pypi.Entry) bool { return e.Hashes != nil })
	for _, e := range slices.CompactFunc(news, func(a, b pypi.Entry) bool { return a.Name == b.Name && a.Marker == b.Marker }) {
		line := e.String()
		if hashed >= 0 {
			hashes, err := hashesOf(e.Name, e.Constraint.Pin())
			if err != nil {
				return "", err
			}
			separator := hashSeparator(content, entries[hashed])
			line += separator + strings.Join(hashes, separator)
		}
		splices = append(splices, insertion(content, entries, e.Name, withVia(content, line, e.Via)))
	}
	for _, e := range entries {
		if c := constraintUnder(e, moves); c != e.Constraint && e.Hashes != nil && c.Pin() != "" {
			hashes, err := hashesOf(e.Name, c.Pin())
			if err != nil {
				return "", err
			}
			last := e.Hashes[len(e.Hashes)-1]
			splices = append(splices, text.Splice{Start: e.Hashes[0].At, End: last.At + len(last.Value), Text: strings.Join(hashes, hashSeparator(content, e))})
		}
	}
	return text.Spliced(content, append(splices, constraintSplices(entries, moves)...)...), nil
}

// hashSeparator returns what leads up to an entry's last hash.
func hashSeparator(content string, e pypi.Entry) string {
	before := content[e.Start:e.Hashes[len(e.Hashes)-1].At]
	return before[len(strings.TrimRight(before[:strings.LastIndex(before, "--hash")], " \t\\\n")):]
}

// withVia adds the parents as the file notes them, if it does.
func withVia(content, line string, parents []string) string {
	beside := regexp.MustCompile(`(?m)^(.*\S +)# via `).FindStringSubmatch(content)
	switch {
	case len(parents) == 0:
	case beside != nil:
		return fmt.Sprintf("%-*s  # via %s", min(len(beside[1])-2, 24), line, strings.Join(parents, ", "))
	case !strings.Contains(content, "\n    # via"):
	case len(parents) == 1:
		return line + "\n    # via " + parents[0]
	default:
		return line + "\n    # via\n    #   " + strings.Join(parents, "\n    #   ")
	}
	return line
}

// insertion puts lines where the alphabet has them, which in an unsorted file is after the last earlier name.
func insertion(content string, entries []pypi.Entry, name, lines string) text.Splice {
	at := entries[0].Start
	for _, e := range entries {
		if e.Name < name && !isInstaller(e.Name) { // pip-compile lists those apart
			at = e.End
		}
	}
	for line := range strings.Lines(content[at:]) {
		if !strings.HasPrefix(line, " ") || !strings.HasPrefix(strings.TrimSpace(line), "#") {
			break
		}
		at += len(line)
	}
	if at > 0 && content[at-1] != '\n' {
		return text.Splice{Start: at, End: at, Text: "\n" + lines}
	}
	return text.Splice{Start: at, End: at, Text: lines + "\n"}
}
