package cargo

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/cargo"
	"github.com/caulk-project/caulk/internal/scan/manifest"
)

// raised returns a requirement of the same kind that starts at version.
func raised(requirement, version string) string {
	version, _, _ = strings.Cut(version, "+")
	operator, bound := cargo.SplitComparator(requirement)
	if strings.ContainsAny(requirement, ",<>*") {
		return version
	}
	if operator == "" {
		return version
	}
	return requirement[:strings.Index(requirement, bound)] + version
}

// widen raises the repository's own requirements that hold p below version.
func (r *raiser) widen(p *cargo.Package, version string) error {
	edits := map[string][]cargo.Value{}
	for _, dependent := range r.dependentsOf(p) {
		m := r.workspace.ManifestOf(dependent)
		if m == nil {
			continue
		}
		for _, need := range m.Requirements {
			if need.Version.Text != "" && need.Accepts(p) && !cargo.Accepts(need.Version.Text, version) && !slices.Contains(edits[need.File], need.Version) {
				edits[need.File] = append(edits[need.File], need.Version)
			}
		}
	}
	for file, values := range edits {
		data, err := manifest.ReadFile(r.bench.Files, file)
		if err != nil {
			return err
		}
		slices.SortFunc(values, func(a, b cargo.Value) int { return b.Start - a.Start })
		for _, v := range values {
			quote := string(data[v.Start])
			data = slices.Concat(data[:v.Start], []byte(quote+raised(v.Text, version)+quote), data[v.End:])
		}
		if err := r.bench.Put(file, data); err != nil {
			return err
		}
	}
	return nil
}
