// Package finding is the vocabulary that scanners, fixers and reports share.
package finding

import (
	"cmp"
	"slices"
	"strings"
)

// Finding is one vulnerability, under all its names, in one version of a
// package that one file chooses.
type Finding struct {
	ID        string   `json:"id"`
	Aliases   []string `json:"aliases"`
	Ecosystem string   `json:"ecosystem"`
	Package   string   `json:"package"`
	Version   string   `json:"version"`
	// Path is the file that chooses Version, relative to the directory scanned.
	Path string `json:"path"`
	Line int    `json:"line,omitempty"`
	// Projects are the directories whose builds use Version, relative like Path.
	Projects []string `json:"projects"`
	// ProjectFiles tell projects of one directory apart: their lockfiles, manifests or Dockerfiles. Go has none.
	ProjectFiles []string `json:"project_files,omitempty"`
	// FixedIn is the next version without this vulnerability; empty if there is none.
	FixedIn  string   `json:"fixed_in"`
	Severity Severity `json:"severity"`
	Score    float64  `json:"score,omitempty"`
	Vector   string   `json:"vector,omitempty"`
	Summary  string   `json:"summary,omitempty"`
	// Via leads from the project to Package, both included.
	Via          []string     `json:"via,omitempty"`
	Reachability Reachability `json:"reachability,omitempty"`
	// Trace leads from the project's code to the vulnerable symbol.
	Trace []string `json:"trace,omitempty"`
	Note  string   `json:"note,omitempty"`
	// Dev means that only development dependencies bring Package in.
	Dev   bool     `json:"dev,omitempty"`
	Image *InImage `json:"image,omitempty"`
	// ChosenBy is the repository's file that has this finding too, and puts it into the image.
	ChosenBy string `json:"chosen_by,omitempty"`
}

// Key tells a finding from all others of the same scan.
type Key struct {
	Path    string `json:"path"`
	Package string `json:"package"`
	Version string `json:"version"`
	ID      string `json:"id"`
	// File is the one in an image.
	File string `json:"file,omitempty"`
}

// Key returns the finding's key.
func (f Finding) Key() Key {
	key := Key{Path: f.Path, Package: f.Package, Version: f.Version, ID: f.ID}
	if f.Image != nil {
		key.File = f.Image.File
	}
	return key
}

// Reachability is how near the project's code comes to the vulnerable symbol.
// It is empty when that was not asked for.
type Reachability string

// The answers of a call-graph analysis.
const (
	Called       Reachability = "called"
	NotCalled    Reachability = "not-called"
	NotImported  Reachability = "not-imported"
	ReachUnknown Reachability = "unknown"
)

// Unreachable reports whether the analysis ruled the vulnerable code out.
func (r Reachability) Unreachable() bool { return r == NotCalled || r == NotImported }

// Names returns the ID and the aliases.
func (f Finding) Names() []string { return append([]string{f.ID}, f.Aliases...) }

// Is reports whether id, in any letter case, is one of the finding's names.
func (f Finding) Is(id string) bool {
	return slices.ContainsFunc(f.Names(), func(name string) bool { return strings.EqualFold(name, id) })
}

// Compare orders findings by file, package and ID.
func Compare(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Package, b.Package), cmp.Compare(a.Version, b.Version), cmp.Compare(a.ID, b.ID))
}

// IDs returns the distinct IDs of findings, in order.
func IDs(findings []Finding) []string {
	ids := make([]string, len(findings))
	for i, f := range findings {
		ids[i] = f.ID
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Explained is a finding that was ignored or left unfixed, with the reason.
type Explained struct {
	Finding
	Reason string `json:"reason"`
}
