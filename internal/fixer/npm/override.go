package npm

import (
	"slices"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/npm"
)

// addOverride limits the override to the dependent that needs it, as narrowly as the tool can say that.
func (j *job) addOverride(m move) error {
	j.editedRanges = true
	parent, root, value := m.edge.From, j.lock.Members[0].Package, m.spec.Prefix+m.to
	others := slices.DeleteFunc(slices.Clone(j.lock.Packages), func(n *npm.Node) bool { return n.Name != m.edge.To.Name || n.Version == m.edge.To.Version })
	switch {
	case j.lock.Tool == npm.PNPM:
		return j.set(j.pnpmOverride(m.edge), value)
	case j.lock.IsBerry():
		key := parent.Name + "/" + m.edge.Alias
		if parent.Published {
			key = parent.Name + "@npm:" + parent.Version + "/" + m.edge.Alias
		}
		return j.set(npm.Site{File: root.File, Path: []string{"resolutions", key}}, value)
	case j.lock.Tool == npm.Yarn:
		for _, other := range others {
			if !sameLine(other.Version, m.to) && slices.ContainsFunc(other.Wanted, func(e *npm.Edge) bool { return e.From.Name == parent.Name }) {
				return fixer.Refuse("%s asks for %s %s, and a resolution of Yarn 1 would also replace the %s of another version of it", parent, m.edge.Alias, m.spec.Range, other)
			}
		}
		return j.set(npm.Site{File: root.File, Path: []string{"resolutions", "**/" + parent.Name + "/" + m.edge.Alias}}, value)
	}
	key := m.edge.Alias
	if len(others) > 0 { // npm's overrides hold for all that lies below the dependent
		key += "@" + m.edge.To.Version
	}
	return j.edit(root.File, func(content string) (string, error) {
		at := []string{"overrides", parent.Name}
		if own := find(content, at); own.Exists() && !own.IsObject() {
			content = setJSON(setJSON(content, at, "{}"), append(at, "."), own.Raw)
		}
		return setJSON(content, append(at, key), quoteJSON(value)), nil
	})
}

// pnpmOverride returns the place for an override: beside the others, or where this pnpm looks.
func (j *job) pnpmOverride(edge *npm.Edge) npm.Site {
	key, workspace := edge.From.Name+">"+edge.Alias, j.lock.Path(npm.PNPMWorkspace)
	if edge.From.Published {
		key = edge.From.Name + "@" + edge.From.Version + ">" + edge.Alias
	}
	if j.tool.major() > 10 || slices.ContainsFunc(j.lock.Overrides, func(o npm.Override) bool { return o.Site.File == workspace }) {
		return npm.Site{File: workspace, Path: []string{"overrides", key}}
	}
	return npm.Site{File: j.lock.Members[0].Manifest(), Path: []string{"pnpm", "overrides", key}}
}
