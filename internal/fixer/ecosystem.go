package fixer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

// Ecosystem plans and makes the changes for one kind of finding.
type Ecosystem interface {
	// Plan picks a version for each package that has wanted findings.
	Plan(ctx context.Context, files tree.Tree, wanted []finding.Finding) (Plan, error)
	// Resolve makes the bumps, and then any that they make necessary. Before is the scan of the source.
	Resolve(ctx context.Context, base tree.Tree, before scan.Result, bumps []Bump, log io.Writer) (Resolution, error)
}

// EcosystemOf names the fixer of a finding.
func EcosystemOf(f finding.Finding) string {
	if f.Image != nil {
		return Containers
	}
	return f.Ecosystem
}

// Refusal says why bumps cannot be made. It is the bumps' fault, not the machine's.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refuse formats a Refusal.
func Refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// IsRefusal reports whether err is one.
func IsRefusal(err error) bool { return errors.As(err, new(Refusal)) }

// Resolution is a tree with bumps made, and what a reviewer should know of it.
type Resolution struct {
	Files tree.Tree
	Notes []string
	// RaisedMinimum says so if a go line went up, which can break code by itself.
	RaisedMinimum string
	// Alternatives are other ways to make some of the bumps.
	Alternatives []Bump
}

// Submodules are directories that a patch to this repository cannot change.
type Submodules []string

// Around says why a file is not this repository's to change, or returns "".
func (s Submodules) Around(name string) string {
	for _, dir := range s {
		if tree.Within(name, dir) {
			return fmt.Sprintf("it lies in the submodule %s; run caulk in that repository", dir)
		}
	}
	return ""
}

// Group sorts items by a key, in the order of their first appearance.
func Group[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	position := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := position[key]; !seen {
			position[key], groups = len(groups), append(groups, nil)
		}
		groups[position[key]] = append(groups[position[key]], item)
	}
	return groups
}

// MaxRounds bounds a chain of upgrades, each of which makes the next necessary.
const MaxRounds = 6

// Follow applies bumps, and then those for what they leave uncleared or bring in.
func Follow(ctx context.Context, e Ecosystem, scanner scan.Scanner, before scan.Result, bumps []Bump, apply func([]Bump) (tree.Tree, error)) error {
	ecosystem, known, meant := bumps[0].Ecosystem, finding.NewSet(before.All()), Cleared(before.Findings, bumps)
	others, expected := finding.Except(before.All(), meant), finding.NewSet(meant)
	for round := 0; len(bumps) > 0 && round < MaxRounds; round++ {
		files, err := apply(bumps)
		if err != nil {
			return err
		}
		after, err := scanner.Scan(ctx, files)
		if err != nil {
			return err
		}
		plan, err := e.Plan(ctx, files, finding.Select(finding.Except(after.Findings, others), func(f finding.Finding) bool {
			return f.Ecosystem == ecosystem && (expected.Has(f) || len(known.New([]finding.Finding{f})) > 0)
		}))
		if err != nil {
			return err
		}
		next := Best(plan.Proposals)
		if slices.EqualFunc(next, bumps, func(a, b Bump) bool { return a.String() == b.String() }) {
			return nil // it would do no better; the rescan says what is left
		}
		bumps = next
	}
	return nil
}
