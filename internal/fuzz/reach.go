package fuzz

import (
	"cmp"
	"maps"
	"slices"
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
	// Missed are lines with code that did not run; where there are only Edges, the first lines of functions.
	Missed map[int]bool `json:"-"`
}

// File returns the entry for a file, and adds it if need be.
func (r Reach) File(name string) *FileReach {
	if r[name] == nil {
		r[name] = &FileReach{Functions: map[int]bool{}, Lines: map[int]bool{}, Edges: map[int]int{}, Missed: map[int]bool{}}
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

// Beyond counts the lines and branches that r reaches and other does not.
func (r Reach) Beyond(other Reach) (gain int) {
	for name, ours := range r {
		theirs := cmp.Or(other[name], &FileReach{})
		for line := range ours.Lines {
			if !theirs.Lines[line] {
				gain++
			}
		}
		for line, edges := range ours.Edges {
			gain += max(edges-theirs.Edges[line], 0)
		}
	}
	return gain
}

// Gaps returns the first and last line of each stretch that did not run.
func (f *FileReach) Gaps() (gaps [][2]int) {
	for _, line := range slices.Sorted(maps.Keys(f.Missed)) {
		switch last := len(gaps) - 1; {
		case f.Lines[line] || f.Edges[line] > 0:
		case last >= 0 && line-gaps[last][1] <= 2 && !f.Lines[line-1] && !f.Functions[line]:
			gaps[last][1] = line
		default:
			gaps = append(gaps, [2]int{line, line})
		}
	}
	return gaps
}
