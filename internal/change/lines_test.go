package change

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMovedLinesAreEqualAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.StringMatching(`[a-f]{1,2}`), 0, 40)
		before, after := lines.Draw(t, "before"), lines.Draw(t, "after")
		moved, last := MovedLines(strings.Join(before, "\n"), strings.Join(after, "\n")), 0
		for i, line := range before {
			if to, stays := moved[i+1]; stays {
				if to <= last || after[to-1] != line {
					t.Fatalf("line %d moves to %d", i+1, to)
				}
				last = to
			}
		}
		if indented := MovedLines(strings.Join(before, "\n"), "new\n"+strings.Join(before, "\n\t")); len(indented) != len(before) {
			t.Fatalf("%d of %d lines stay", len(indented), len(before))
		}
	})
}
