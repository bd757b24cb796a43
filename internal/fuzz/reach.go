package fuzz

import "maps"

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
