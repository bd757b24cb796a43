package cargo

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan/cargo"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// raised returns a requirement of the same kind that starts at version.
func raised(requirement, version string) string {
	if strings.ContainsAny(requirement, ",<>*") {
		return version
	}
	_, bound := cargo.SplitComparator(requirement)
	operator, _, _ := strings.Cut(requirement, bound)
	return operator + version
}

// holding returns, by file, the repository's own requirements that keep p from going to version.
func (r *raiser) holding(p *cargo.Package, version string) map[string][]cargo.Value {
	values := map[string][]cargo.Value{}
	for _, dependent := range r.dependentsOf(p) {
		m := r.workspace.ManifestOf(dependent)
		if m == nil {
			continue
		}
		for _, need := range m.Requirements {
			if need.Version.Text != "" && need.Accepts(p) && !cargo.Accepts(need.Version.Text, version) && !slices.Contains(values[need.File], need.Version) {
				values[need.File] = append(values[need.File], need.Version)
			}
		}
	}
	return values
}

// widen raises the requirements that hold p back. Given a new requirement, cargo takes
// the newest release and all that this needs, so it is first shown an exact one.
func (r *raiser) widen(p *cargo.Package, to string) error {
	holding, files := r.holding(p, to), r.bench.Files
	if len(holding) == 0 {
		return nil
	}
	version, _, _ := strings.Cut(to, "+")
	if err := r.rewrite(files, holding, func(string) string { return "=" + version }); err != nil {
		return err
	}
	if _, err := r.update(specOf(p), "--precise", to); err != nil && !sandbox.IsFailure(err) {
		return err
	}
	err := r.rewrite(files, holding, func(old string) string { return raised(old, version) })
	if err == nil {
		r.workspace, err = load(r.bench.Files, r.project)
	}
	return err
}

// rewrite puts files on the bench with some of their strings changed.
func (r *raiser) rewrite(files tree.Tree, strs map[string][]cargo.Value, change func(old string) string) error {
	for file, values := range strs {
		data, err := manifest.ReadFile(files, file)
		if err != nil {
			return err
		}
		var splices []text.Splice
		for _, v := range values {
			quote := string(data[v.Start])
			splices = append(splices, text.Splice{Start: v.Start, End: v.End, Text: quote + change(v.Text) + quote})
		}
		if err := r.bench.Put(file, []byte(text.Spliced(string(data), splices...))); err != nil {
			return err
		}
	}
	return nil
}
