package pypi

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
)

// splice replaces a range of a text.
type splice struct {
	start, end int
	text       string
}

func applySplices(content string, splices []splice) string {
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, s := range splices {
		out.WriteString(content[done:s.start] + s.text)
		done = s.end
	}
	return out.String() + content[done:]
}

// constraintUnder returns an entry's constraint, having given way to the limits:
// as little as it must to an exact one, and wholly to a range, which is only ever tried.
func constraintUnder(entry pypi.Entry, limits []limit) pep.Constraint {
	c := entry.Constraint
	for _, l := range limits {
		switch {
		case l.name != entry.Name || c == "" || !entry.Constraint.Allows(l.from):
		case l.isExact():
			c = c.Raised(l.from, l.low)
		case c.Pin() != "":
			c = l.constraint()
		case c.Floor() != "":
			c = pep.Constraint(">=" + c.Floor())
		default:
			c = ">=0"
		}
	}
	return c
}

func constraintSplices(entries []pypi.Entry, limits []limit) (splices []splice) {
	for _, entry := range entries {
		if c := constraintUnder(entry, limits); c != entry.Constraint {
			splices = append(splices, splice{entry.At, entry.At + len(entry.Constraint), string(c)})
		}
	}
	return splices
}

// filesUnder returns the files with every constraint under the limits.
func filesUnder(contents map[string]string, limits []limit) map[string]string {
	edited := map[string]string{}
	for name, content := range contents {
		edited[name] = applySplices(content, constraintSplices(pypi.Entries(name, content), limits))
	}
	return edited
}
