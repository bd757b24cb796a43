package web

import (
	"fmt"
	"strings"
)

type diffFile struct {
	Name           string
	Added, Removed int
	Lines          []diffLine
}

type diffLine struct {
	// Kind is add, del, same, hunk or note.
	Kind, Text string
	Old, New   int
}

// diffFiles colours a unified diff, also one that is cut short. It drops only headers that the file's name repeats,
// since a person approves what it shows.
func diffFiles(diff string) (files []diffFile) {
	var old, now, oldLeft, newLeft int
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		inHunk := oldLeft > 0 || newLeft > 0
		if begins := strings.HasPrefix(line, "diff --git "); files == nil || begins || !inHunk && strings.HasPrefix(line, "--- ") && old+now > 0 {
			files, old, now, oldLeft, newLeft = append(files, diffFile{}), 0, 0, 0, 0
			if begins {
				files[len(files)-1].Name = nameIn(line)
				continue
			}
		}
		f, shown := &files[len(files)-1], diffLine{Kind: "note", Text: line}
		switch {
		case inHunk && strings.HasPrefix(line, "+"):
			shown.Kind, shown.New, now, newLeft, f.Added = "add", now, now+1, newLeft-1, f.Added+1
		case inHunk && strings.HasPrefix(line, "-"):
			shown.Kind, shown.Old, old, oldLeft, f.Removed = "del", old, old+1, oldLeft-1, f.Removed+1
		case inHunk && !strings.HasPrefix(line, `\`):
			shown, old, now, oldLeft, newLeft = diffLine{"same", line, old, now}, old+1, now+1, oldLeft-1, newLeft-1
		case strings.HasPrefix(line, "@@ -"):
			from, to, _ := strings.Cut(strings.TrimPrefix(line, "@@ -"), " +")
			old, oldLeft = rangeOf(from)
			now, newLeft = rangeOf(to)
			shown.Kind = "hunk"
		case f.Name == "" && strings.HasPrefix(line, "+++ "):
			f.Name = strings.TrimPrefix(line[4:], "b/")
			continue
		case line == "--- a/"+f.Name || line == "+++ b/"+f.Name || line == "--- /dev/null" || line == "+++ /dev/null" || strings.HasPrefix(line, "index "):
			continue
		}
		f.Lines = append(f.Lines, shown)
	}
	return files
}

// nameIn returns both names of a header unless they are the same.
func nameIn(header string) string {
	names := strings.TrimPrefix(header, "diff --git ")
	if half := len(names) / 2; half > 2 && names == "a/"+names[2:half]+" b/"+names[2:half] {
		return names[2:half]
	}
	return names
}

func rangeOf(s string) (first, length int) {
	length = 1
	_, _ = fmt.Sscanf(s, "%d,%d", &first, &length)
	return first, length
}
