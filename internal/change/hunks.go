package change

import (
	"bytes"
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"github.com/rogpeppe/go-internal/diff"
)

// hunks compares two texts. The first pass is quick on any input, but matches only around
// lines that are unique, which a lockfile has few of. The second finds the rest.
func hunks(before, after []byte) ([]*gitdiff.TextFragment, error) {
	parsed, _, err := gitdiff.Parse(bytes.NewReader(diff.Diff("a", before, "b", after)))
	if len(parsed) == 0 {
		return nil, err
	}
	for _, hunk := range parsed[0].TextFragments {
		tighten(hunk)
	}
	return parsed[0].TextFragments, err
}

func tighten(hunk *gitdiff.TextFragment) {
	var lines []gitdiff.Line
	var removed, added []string
	write := func(op gitdiff.LineOp, texts []string) {
		for _, text := range texts {
			lines = append(lines, gitdiff.Line{Op: op, Line: text})
		}
	}
	flush := func() {
		kept, done := len(removed), 0
		for _, d := range lcs.DiffLines(removed, added) {
			write(gitdiff.OpContext, removed[done:d.Start])
			write(gitdiff.OpDelete, removed[d.Start:d.End])
			write(gitdiff.OpAdd, added[d.ReplStart:d.ReplEnd])
			kept, done = kept-(d.End-d.Start), d.End
		}
		write(gitdiff.OpContext, removed[done:])
		hunk.LinesAdded, hunk.LinesDeleted = hunk.LinesAdded-int64(kept), hunk.LinesDeleted-int64(kept)
		removed, added = nil, nil
	}
	for _, line := range hunk.Lines {
		switch line.Op {
		case gitdiff.OpDelete:
			removed = append(removed, line.Line)
		case gitdiff.OpAdd:
			added = append(added, line.Line)
		case gitdiff.OpContext:
			if len(removed)+len(added) > 0 {
				flush()
			}
			lines = append(lines, line)
		}
	}
	flush()
	isChange := func(line gitdiff.Line) bool { return line.Op != gitdiff.OpContext }
	hunk.Lines, hunk.LeadingContext = slices.Clone(lines), int64(slices.IndexFunc(lines, isChange))
	slices.Reverse(lines)
	hunk.TrailingContext = int64(slices.IndexFunc(lines, isChange))
}
