package fuzz

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// Revision relates a file to its patched self.
type Revision struct {
	Before, After []string
	// Moved maps each line that the patch left alone to its new number.
	Moved map[int]int
}

// Comparison weighs what a corpus reaches before and after a patch.
type Comparison struct {
	Before, After Reach
	// Revise is asked about every file that was reached.
	Revise func(name string) Revision
	// CrashPath holds the lines on the bug's stack, by file.
	CrashPath map[string][]int
}

var significant = text.Pattern(`^\s*(\}\s*)?[\pL_(*+-]`)
var notCode = text.Pattern(`^\s*(\*( |/|$)|(\}\s*)?else\s*\{?\s*$)`)

// tally counts what one function's body had reached, and has now.
type tally struct {
	file                    string
	start                   int
	before, lost, rewritten int
	firstLost               int
	// entered means that the function is still called.
	onCrashPath, entered bool
}

// isCutOff reports whether code that is still there can no longer be reached. A
// sound patch rejects some malformed inputs earlier and so loses a few lines; it
// does not lose a third of a function, nor the way to the place that it mends.
func (t tally) isCutOff() bool { return t.onCrashPath || t.lost >= 2 && 3*t.lost > t.before }

// isGutted reports whether the patch deletes nearly all that the function did.
func (t tally) isGutted() bool {
	return t.rewritten >= 3 && t.before-t.lost-t.rewritten <= max(1, t.before/5)
}

// Losses describes the code that the patch has put out of reach, and returns how much was reached before and after.
func (c Comparison) Losses() (losses []string, before, after int) {
	fresh, delegates := 0, false
	for name, file := range c.After {
		revision := c.Revise(name)
		after += file.size(revision.After)
		n, calls := revision.written(file)
		fresh, delegates = fresh+n, delegates || calls
	}
	for _, name := range slices.Sorted(maps.Keys(c.Before)) {
		revision := c.Revise(name)
		before += c.Before[name].size(revision.Before)
		for _, t := range c.tallies(name, revision) {
			// Work may move to new functions, or to a library's, and leave a helper unused.
			moved := fresh >= 2 && 2*fresh >= t.lost+t.rewritten
			if t.isCutOff() && (t.entered || !moved) || t.isGutted() && !moved && !delegates {
				at := len(losses)
				if t.entered { // this is where the way is barred
					at = 0
				}
				losses = slices.Insert(losses, at, fmt.Sprintf("%s:%d is no longer reached: the function at line %d has lost %d of the %d places that the corpus reached",
					t.file, t.firstLost, t.start, t.lost+t.rewritten, t.before))
			}
		}
	}
	const enoughToHalve = 10
	if len(losses) == 0 && before >= enoughToHalve && 2*after < before && !delegates {
		losses = append(losses, fmt.Sprintf("the corpus reaches %d of the %d places that it reached", after, before))
	}
	return losses, before, after
}

// body returns the lines of code that were reached, in order, by their function's first line.
func (f *FileReach) body(source []string) map[int][]int {
	byFunction := map[int][]int{}
	starts := slices.Sorted(maps.Keys(f.Functions))
	for _, line := range slices.Sorted(maps.Keys(f.Lines)) {
		i, isStart := slices.BinarySearch(starts, line)
		if line < 1 || line > len(source) || !significant().MatchString(source[line-1]) || notCode().MatchString(source[line-1]) {
			continue
		}
		if isStart && strings.Contains(source[line-1], "}") { // a function of one line
			byFunction[line] = append(byFunction[line], line)
		} else if !isStart && i > 0 {
			byFunction[starts[i-1]] = append(byFunction[starts[i-1]], line)
		}
	}
	return byFunction
}

func (f *FileReach) size(source []string) (n int) {
	for _, lines := range f.body(source) {
		n += len(lines)
	}
	for _, edges := range f.Edges {
		n += edges
	}
	return n
}

var (
	call     = text.Pattern(`(\w+)\s*\(`)
	noWork   = text.Pattern(`(?i)^(if|for|while|switch|return|sizeof|void|len|ok|err|some)$|free|error|warn|log`)
	rustName = text.Pattern(`\bfn \w+`)
)

// written counts what is reached in functions that the patch wrote, and reports whether any line that it wrote makes a call.
func (r Revision) written(now *FileReach) (fresh int, calls bool) {
	old := map[int]bool{}
	for _, line := range r.Moved {
		old[line] = true
	}
	for start, lines := range now.body(r.After) {
		if !old[start] && !slices.ContainsFunc(lines, func(line int) bool { return old[line] && len(strings.TrimSpace(r.After[line-1])) > 20 }) {
			fresh += len(lines)
		}
		for _, line := range lines {
			calls = calls || !old[line] && slices.ContainsFunc(call().FindAllStringSubmatch(r.After[line-1], -1), func(match []string) bool { return !noWork().MatchString(match[1]) })
		}
	}
	for start, edges := range now.Edges {
		if !old[start] && namesake(r.After, start, r.Before) == 0 {
			fresh += edges
		}
	}
	return fresh, calls
}

// rewrites reports whether the patch changes or deletes a line of the Rust function that begins at start.
func (r Revision) rewrites(start int) bool {
	if start < 1 || start > len(r.Before) {
		return false
	}
	_, last := Function(strings.Join(r.Before, "\n"), strings.TrimPrefix(rustName().FindString(r.Before[start-1]), "fn "), start)
	for line := start; line <= max(start, last); line++ {
		if r.Moved[line] == 0 {
			return true
		}
	}
	return false
}

// namesake returns the line of other that begins a Rust function of the same name as a line of source, or 0.
func namesake(source []string, line int, other []string) int {
	if line < 1 || line > len(source) || !rustName().MatchString(source[line-1]) {
		return 0
	}
	return 1 + slices.IndexFunc(other, func(candidate string) bool {
		return rustName().FindString(candidate) == rustName().FindString(source[line-1])
	})
}

func (c Comparison) tallies(name string, revision Revision) []tally {
	now := cmp.Or(c.After[name], &FileReach{})
	bodies, bodiesNow := c.Before[name].body(revision.Before), now.body(revision.After)
	var tallies []tally
	for _, start := range slices.Sorted(maps.Keys(bodies)) {
		newStart := revision.Moved[start]
		t := tally{file: name, start: start, before: len(bodies[start])}
		kept := 0
		for _, line := range slices.Backward(bodies[start]) {
			switch moved, unchanged := revision.Moved[line]; {
			case !unchanged:
				t.firstLost = line
			case now.Lines[moved]:
				kept++
			default:
				t.lost, t.firstLost, t.onCrashPath = t.lost+1, line, t.onCrashPath || slices.Contains(c.CrashPath[name], line)
			}
		}
		t.entered = kept > 0 || len(bodiesNow[newStart]) > 0 || now.Lines[newStart]
		t.rewritten = max(t.before-t.lost-max(len(bodiesNow[newStart]), kept), 0)
		tallies = append(tallies, t)
	}
	for _, start := range slices.Sorted(maps.Keys(c.Before[name].Edges)) {
		// Edges are not tied to lines, so only a loss of most of them counts, and in a rewritten function only that of all.
		edges, newStart := c.Before[name].Edges[start], cmp.Or(revision.Moved[start], namesake(revision.Before, start, revision.After))
		if newStart > 0 && 2*now.Edges[newStart] < edges && (now.Edges[newStart] == 0 || !revision.rewrites(start)) {
			tallies = append(tallies, tally{file: name, start: start, firstLost: start, before: edges, lost: edges - now.Edges[newStart], entered: now.Edges[newStart] > 0})
		}
	}
	return tallies
}
