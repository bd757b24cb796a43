package hunt

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// These bound the parts of a brief. An agent can read the rest.
const (
	mostListed     = 120
	mostFrames     = 10
	mostInputShown = 1000
	mostCodeLines  = 80
)

func harnessesBrief(harnesses []fuzz.Harness) string {
	if len(harnesses) == 0 {
		return "There is no harness yet."
	}
	var lines []string
	hint := ""
	for _, h := range harnesses[:min(len(harnesses), mostListed)] {
		lines = append(lines, fmt.Sprintf("%s: %s", h.Name, cmp.Or(h.Source, h.Line, "source unknown")))
		if h.Entry != "" && !h.Raw {
			hint = "\nFor a Go harness, an input is its first string or []byte argument. To set all arguments, give a whole corpus file, which begins with `go test fuzz v1`."
		}
	}
	return "The harnesses, by name:\n" + agent.Quote("harnesses", strings.Join(lines, "\n")) + hint
}

var (
	codeFile = text.Pattern(`\.(c|cc|cpp|cxx|h|hpp|go|rs)$`)
	notOwn   = text.Pattern(`(?i)(^|/)(vendor|third[_-]?party|testdata|node_modules|tests?|examples?)/|_test\.go$`)
)

// filesBrief lists the project's own source files, or their directories if they are many.
func filesBrief(t fuzz.Target) string {
	names := t.Paths(func(name string) bool {
		return codeFile().MatchString(name) && !notOwn().MatchString(tree.Relative(t.Scope, name))
	})
	sizes := map[string]int64{}
	for _, name := range names {
		if size := t.Files.File(name).Size; len(names) > mostListed {
			sizes[path.Dir(name)+"/"] += size
		} else {
			sizes[name] = size
		}
	}
	largest := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), strings.Compare(a, b)) })
	var lines []string
	for _, name := range slices.Sorted(slices.Values(largest[:min(len(largest), mostListed)])) {
		lines = append(lines, fmt.Sprintf("%s %d", name, sizes[name]))
	}
	return "Its source, with sizes in bytes:\n" + agent.Quote("files", strings.Join(lines, "\n"))
}

func areaBrief(area role.Area) string {
	return "Your area:\n" + agent.Quote("area", fmt.Sprintf("name: %s\nwhy: %s\nfiles: %s", area.Name, text.Shorten(area.Why, 2000), text.List(area.Files, 40)))
}

func bugLine(bug report.Bug) string {
	return fmt.Sprintf("%s %s (%s)", bug.ID, bug.Title(), bug.Site().Place())
}

func bugsBrief(bugs []report.Bug) string {
	var lines []string
	for _, bug := range bugs[:min(len(bugs), mostListed)] {
		lines = append(lines, bugLine(bug))
	}
	return agent.Quote("bugs", cmp.Or(strings.Join(lines, "\n"), "none"))
}

// crashText is a sanitizer's report without its addresses and shadow bytes.
func crashText(c crash.Crash) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n%s\n", c.Title(), report.Describe(c))
	for _, part := range []struct {
		heading string
		frames  []crash.Frame
	}{{"stack", c.Stack}, {"allocated by", c.Allocated}, {"freed by", c.Freed}, {"the other access", c.Previous}} {
		for i, f := range part.frames[:min(len(part.frames), mostFrames)] {
			if i == 0 {
				fmt.Fprintf(&b, "%s:\n", part.heading)
			}
			fmt.Fprintf(&b, "  %s %s\n", text.Shorten(f.Name(), 120), f.Place())
		}
	}
	return b.String()
}

func inputText(input []byte) string {
	shown := input[:min(len(input), mostInputShown)]
	return fmt.Sprintf("%s, of which %d are shown\ntext: %s\nhex: %x", text.Count(len(input), "byte"), len(shown), strconv.Quote(string(shown)), shown)
}

// numbered returns a file's lines from first to last, as far as it has them.
func numbered(files tree.Tree, name string, first, last int) string {
	lines := strings.Split(fuzz.TextOf(files, name), "\n")
	var b strings.Builder
	for n := max(first, 1); n <= min(last, len(lines)); n++ {
		fmt.Fprintf(&b, "%d\t%s\n", n, text.Shorten(lines[n-1], 200))
	}
	return name + "\n" + b.String()
}

// codeBrief shows the functions of a crash, of its caller, and of its memory's allocation and free.
func codeBrief(files tree.Tree, c crash.Crash) string {
	var parts []string
	for _, f := range append(slices.Clone(c.Path[:min(len(c.Path), 2)]), firstIn(files, c.Allocated), firstIn(files, c.Freed)) {
		first, last := fuzz.Function(fuzz.TextOf(files, f.File), crash.BareName(f.Function), f.Line)
		if first > f.Line || last < f.Line || last-first > mostCodeLines {
			first, last = f.Line-mostCodeLines*3/4, f.Line+mostCodeLines/8
		}
		if part := numbered(files, f.File, first, last); files.File(f.File) != nil && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return agent.Quote("source", strings.Join(parts, "\n"))
}

// bugBrief is all that an agent is told about a bug, in the files that have it.
func (j *job) bugBrief(bug report.Bug, files tree.Tree) (string, error) {
	input, err := j.ledger.read(bug.Reproducer)
	parts := []string{
		fmt.Sprintf("The bug %s crashes the harness %s.", bug.ID, bug.Harness),
		agent.Quote("crash", crashText(bug.Crash)), agent.Quote("reproducer", inputText(input)), codeBrief(files, bug.Crash),
	}
	return strings.Join(parts, "\n"), err
}
