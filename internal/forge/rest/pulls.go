package rest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/forge"
)

// DraftMarks are the beginnings of a title that make a draft. The first is the one to write.
type DraftMarks []string

// Title returns the title to send.
func (m DraftMarks) Title(content forge.Content) string {
	if content.Draft {
		return m[0] + " " + content.Title
	}
	return content.Title
}

// Cut returns a title without its marks, and whether it had any.
func (m DraftMarks) Cut(title string) (string, bool) {
	for _, mark := range m {
		if len(title) >= len(mark) && strings.EqualFold(title[:len(mark)], mark) {
			title, _ = m.Cut(strings.TrimSpace(title[len(mark):]))
			return title, true
		}
	}
	return title, false
}

// NewestFirst orders pull requests. One that moved to the next page while the list was read is kept once.
func NewestFirst(pulls []forge.Pull) []forge.Pull {
	slices.SortFunc(pulls, func(a, b forge.Pull) int { return cmp.Compare(b.Number, a.Number) })
	return slices.CompactFunc(pulls, func(a, b forge.Pull) bool { return a.Number == b.Number })
}

// From keeps the pull requests from a branch of the repository itself.
func From(branch string, pulls []forge.Pull) []forge.Pull {
	return slices.DeleteFunc(pulls, func(pull forge.Pull) bool { return pull.FromFork || pull.Branch != branch })
}
