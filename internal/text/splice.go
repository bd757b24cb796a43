package text

import (
	"slices"
	"strings"
)

// Splice puts Text in the place of the bytes from Start up to End.
type Splice struct {
	Start, End int
	Text       string
}

// Spliced makes the splices, and drops one that overlaps an earlier one. Insertions at one place keep their order.
func Spliced(content string, splices ...Splice) string {
	slices.SortStableFunc(splices, func(a, b Splice) int { return a.Start - b.Start })
	var out strings.Builder
	done := 0
	for _, s := range splices {
		if s.Start >= done {
			out.WriteString(content[done:s.Start] + s.Text)
			done = s.End
		}
	}
	return out.String() + content[done:]
}
