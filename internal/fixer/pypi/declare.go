package pypi

import (
	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/text"
)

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

func constraintSplices(entries []pypi.Entry, limits []limit) (splices []text.Splice) {
	for _, entry := range entries {
		if c := constraintUnder(entry, limits); c != entry.Constraint {
			splices = append(splices, text.Splice{Start: entry.At, End: entry.At + len(entry.Constraint), Text: string(c)})
		}
	}
	return splices
}

// filesUnder returns the files with every constraint under the limits.
func filesUnder(contents map[string]string, limits []limit) map[string]string {
	edited := map[string]string{}
	for name, content := range contents {
		edited[name] = text.Spliced(content, constraintSplices(pypi.Entries(name, content), limits)...)
	}
	return edited
}
