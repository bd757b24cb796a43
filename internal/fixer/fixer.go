// Package fixer chooses the smallest upgrade that clears a finding. Its
// sub-packages carry upgrades out, one per ecosystem.
package fixer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
)

// Bump raises one package in one file.
type Bump struct {
	// Ecosystem is that of the fixer which makes the bump: OSV's name, or Containers.
	Ecosystem string `json:"ecosystem"`
	// Kind tells a fixer's kinds of change apart, where it has several.
	Kind     string   `json:"kind,omitempty"`
	Package  string   `json:"package"`
	Path     string   `json:"path"`
	Projects []string `json:"projects"`
	From     string   `json:"from"`
	To       string   `json:"to"`
	// Later is the newest patch release of To that would do as well, to try if To fails.
	Later string `json:"later,omitempty"`
	// InsteadOf is the lower version that has failed.
	InsteadOf string `json:"instead_of,omitempty"`
	// Clears holds the IDs of the findings that the bump is for.
	Clears []string `json:"clears"`
	// Covers names those findings exactly, where they lie in other packages, as in a base image.
	Covers []finding.Key `json:"covers,omitempty"`
}

// Containers is the Ecosystem of a change to a Dockerfile.
const Containers = scan.Containers

func (b Bump) String() string { return fmt.Sprintf("%s %s → %s", b.Package, b.From, b.To) }

// IsFor reports whether the bump is meant to clear f.
func (b Bump) IsFor(f finding.Finding) bool {
	if b.Covers != nil {
		return slices.Contains(b.Covers, f.Key())
	}
	return f.Image == nil && f.Path == b.Path && f.Version == b.From && (f.Package == b.Package || b.Package == GoRelease && gomod.IsGo(f.Package)) && slices.Contains(b.Clears, f.ID)
}

// GoRelease is the Package of a bump of Go itself.
const GoRelease = "go"

// Cleared returns the findings that some bump is meant to clear.
func Cleared(findings []finding.Finding, bumps []Bump) []finding.Finding {
	return finding.Select(findings, func(f finding.Finding) bool {
		return slices.ContainsFunc(bumps, func(b Bump) bool { return b.IsFor(f) })
	})
}

// Proposal is the ways to raise one package, the one that clears most first.
// The others are lower versions to fall back on.
type Proposal []Bump

// Plan is what can be done about some findings, and why not the rest.
type Plan struct {
	Proposals []Proposal          `json:"proposals"`
	Unfixable []finding.Explained `json:"unfixable"`
}

// Best returns the first bump of each proposal.
func Best(proposals []Proposal) []Bump {
	bumps := make([]Bump, len(proposals))
	for i, proposal := range proposals {
		bumps[i] = proposal[0]
	}
	return bumps
}

// GiveUp records that findings cannot be fixed.
func (p *Plan) GiveUp(findings []finding.Finding, reason string) {
	for _, f := range findings {
		p.Unfixable = append(p.Unfixable, finding.Explained{Finding: f, Reason: reason})
	}
}

// Move is a version that a change alters, on purpose or as a consequence.
type Move struct {
	Package string `json:"package"`
	Path    string `json:"path"`
	// From is empty for a package that was added, and To for one that was dropped.
	From   string   `json:"from"`
	To     string   `json:"to"`
	Clears []string `json:"clears"`
	Major  bool     `json:"major,omitempty"`
}

// GoMinimum is the Package of a move of the least Go that a module accepts.
const GoMinimum = "go (minimum)"

// IsGo reports whether the move is of Go itself.
func (m Move) IsGo() bool { return m.Package == GoRelease || m.Package == GoMinimum }

// SortMoves puts the fixes first.
func SortMoves(moves []Move) {
	slices.SortStableFunc(moves, func(a, b Move) int {
		return cmp.Or(min(len(b.Clears), 1)-min(len(a.Clears), 1), strings.Compare(a.Path, b.Path), strings.Compare(a.Package, b.Package), strings.Compare(a.From, b.From))
	})
}

// Add appends another plan.
func (p *Plan) Add(other Plan) {
	p.Proposals, p.Unfixable = append(p.Proposals, other.Proposals...), append(p.Unfixable, other.Unfixable...)
}
