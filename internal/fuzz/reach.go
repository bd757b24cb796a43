package fuzz

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Reach is the code that inputs run, by file.
type Reach map[string]*FileReach

// FileReach has Lines, or only Edges where the toolchain cannot tell lines.
type FileReach struct {
	// Functions are the lines at which functions begin.
	Functions map[int]bool `json:"functions"`
	Lines     map[int]bool `json:"lines,omitempty"`
	// Edges counts the branches taken, by the function's first line.
	Edges map[int]int `json:"edges,omitempty"`
}

// File returns the entry for a file, and adds it if need be.
func (r Reach) File(name string) *FileReach {
	if r[name] == nil {
		r[name] = &FileReach{Functions: map[int]bool{}, Lines: map[int]bool{}, Edges: map[int]int{}}
	}
	return r[name]
}

// Add takes in what other reaches.
func (r Reach) Add(other Reach) {
	for name, theirs := range other {
		ours := r.File(name)
		maps.Copy(ours.Functions, theirs.Functions)
		maps.Copy(ours.Lines, theirs.Lines)
		for line, edges := range theirs.Edges {
			ours.Edges[line] = max(ours.Edges[line], edges)
		}
	}
}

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

var significant = regexp.MustCompile(`^\s*(\}\s*)?[\pL_(*+-]`)
var notCode = regexp.MustCompile(`^\s*(\*( |/|$)|(\}\s*)?else\s*\{?\s*$)`)

// tally counts what one function's body had reached, and has now.
type tally struct {
	file                    string
	start                   int
	before, lost, rewritten int
	firstLost               int
	onCrashPath, gone       bool
}

// isCut reports whether the patch cuts off the function's work. A sound patch
// rejects some malformed inputs earlier and so loses a few lines; it does not
// lose a third of a function, nor the way to the place that it mends.
func (t tally) isCut() bool {
	left := t.before - t.lost - t.rewritten
	return t.onCrashPath || t.lost >= 2 && 3*t.lost > t.before || !t.gone && t.rewritten >= 3 && left <= max(1, t.before/5)
}

// Losses describes the code that the patch has put out of reach, and returns how much was reached before and after.
func (c Comparison) Losses() (losses []string, before, after int) {
	var cut []tally
	fresh, lost := 0, 0
	for _, name := range slices.Sorted(maps.Keys(c.After)) {
		revision := c.Revise(name)
		after += c.After[name].size(revision.After)
		fresh += c.freshIn(name, revision)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Before)) {
		revision := c.Revise(name)
		before += c.Before[name].size(revision.Before)
		for _, t := range c.tallies(name, revision) {
			if t.isCut() {
				cut, lost = append(cut, t), lost+t.lost+t.rewritten
			}
		}
	}
	if len(cut) == 0 && 2*after < before {
		return []string{fmt.Sprintf("the corpus reaches %d of the %d places that it reached", after, before)}, before, after
	}
	if fresh >= 2 && 2*fresh >= lost { // the work has moved to other functions
		return nil, before, after
	}
	for _, t := range cut {
		losses = append(losses, fmt.Sprintf("%s:%d is no longer reached: the function at line %d has lost %d of the %d places that the corpus reached",
			t.file, t.firstLost, t.start, t.lost+t.rewritten, t.before))
	}
	return losses, before, after
}

// body returns the lines of code that were reached, in order, by their function's first line.
func (f *FileReach) body(source []string) map[int][]int {
	byFunction := map[int][]int{}
	starts := slices.Sorted(maps.Keys(f.Functions))
	for _, line := range slices.Sorted(maps.Keys(f.Lines)) {
		i, isStart := slices.BinarySearch(starts, line)
		if line < 1 || line > len(source) || !significant.MatchString(source[line-1]) || notCode.MatchString(source[line-1]) {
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

// freshIn counts what is reached in functions that the patch wrote.
func (c Comparison) freshIn(name string, revision Revision) (n int) {
	old := map[int]bool{}
	for _, line := range revision.Moved {
		old[line] = true
	}
	for start, lines := range c.After[name].body(revision.After) {
		if !old[start] && !slices.ContainsFunc(lines, func(line int) bool { return old[line] && len(strings.TrimSpace(revision.After[line-1])) > 20 }) {
			n += len(lines)
		}
	}
	for start, edges := range c.After[name].Edges {
		if !old[start] {
			n += edges
		}
	}
	return n
}

func (c Comparison) tallies(name string, revision Revision) []tally {
	now := cmp.Or(c.After[name], &FileReach{})
	bodies, bodiesNow := c.Before[name].body(revision.Before), now.body(revision.After)
	var tallies []tally
	for _, start := range slices.Sorted(maps.Keys(bodies)) {
		newStart, stays := revision.Moved[start]
		t := tally{file: name, start: start, before: len(bodies[start]), gone: !stays}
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
		t.rewritten = max(t.before-t.lost-max(len(bodiesNow[newStart]), kept), 0)
		tallies = append(tallies, t)
	}
	for _, start := range slices.Sorted(maps.Keys(c.Before[name].Edges)) {
		// Edges are not tied to lines, so only a loss of most of them counts.
		edges := c.Before[name].Edges[start]
		if newStart, stays := revision.Moved[start]; stays && 2*now.Edges[newStart] < edges {
			tallies = append(tallies, tally{file: name, start: start, firstLost: start, before: edges, lost: edges - now.Edges[newStart]})
		}
	}
	return tallies
}
