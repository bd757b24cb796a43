package change

import (
	"bytes"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// MovedLines maps each line of before that is still in after to its number there. Indentation does not count.
func MovedLines(before, after string) map[int]int {
	flush := func(source string) (lines []byte) {
		for line := range strings.Lines(source) {
			lines = append(append(lines, strings.TrimSpace(line)...), '\n')
		}
		return lines
	}
	old := flush(before)
	moved, from, to := map[int]int{}, 1, 1
	keepUpTo := func(line int) {
		for ; from < line; from, to = from+1, to+1 {
			moved[from] = to
		}
	}
	fragments, _ := hunks(old, flush(after))
	for _, fragment := range fragments {
		keepUpTo(int(fragment.OldPosition))
		for _, line := range fragment.Lines {
			switch line.Op {
			case gitdiff.OpContext:
				keepUpTo(from + 1)
			case gitdiff.OpDelete:
				from++
			case gitdiff.OpAdd:
				to++
			}
		}
	}
	keepUpTo(bytes.Count(old, []byte("\n")) + 1)
	return moved
}
