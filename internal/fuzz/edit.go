package fuzz

import (
	"regexp"
	"strings"
)

// Edit is one file of a patch, as text. A file that does not exist is "".
type Edit struct {
	Name, Before, After string
	// Fixture marks one of Language.Fixtures.
	Fixture bool
}

// EditsHarness is the objection to any change of a fixture.
const EditsHarness = "it edits the harness or its build"

// Adds returns a match of pattern that the edit brings in, or "".
func (e Edit) Adds(pattern *regexp.Regexp) string { return surplus(pattern, e.After, e.Before) }

// Alters returns a match of pattern that the edit brings in or takes away, or "".
func (e Edit) Alters(pattern *regexp.Regexp) string {
	if added := e.Adds(pattern); added != "" {
		return added
	}
	return surplus(pattern, e.Before, e.After)
}

func surplus(pattern *regexp.Regexp, more, less string) string {
	count := map[string]int{}
	for _, match := range pattern.FindAllString(less, -1) {
		count[match]++
	}
	for _, match := range pattern.FindAllString(more, -1) {
		if count[match]--; count[match] < 0 {
			return strings.TrimSpace(match)
		}
	}
	return ""
}
