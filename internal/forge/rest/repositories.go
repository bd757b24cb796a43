package rest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/forge"
)

// OwnedBy keeps the repositories below an owner, each once, and sorts them by name.
func OwnedBy(owner string, repositories []forge.Repository) []forge.Repository {
	repositories = slices.DeleteFunc(repositories, func(r forge.Repository) bool {
		return !strings.HasPrefix(strings.ToLower(r.Name), strings.ToLower(owner)+"/")
	})
	slices.SortFunc(repositories, func(a, b forge.Repository) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(repositories, func(a, b forge.Repository) bool { return a.Name == b.Name })
}
