package recipe

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

// Harness is a source file with libFuzzer's entry point.
type Harness struct {
	// Name is that of its program.
	Name   string `json:"name"`
	Source string `json:"source"`
	// guard is a macro without which the entry point is not compiled.
	guard string
}

var (
	notInName  = text.Pattern(`[^\w-]+|^-`)
	frameworks = text.Pattern(`\.pb\.h$|libprotobuf|libfuzzer_macro|^(gtest|fuzztest)/`)
)

// NewHarness names the harness in a file differently from the others.
func NewHarness(file string, others []Harness) Harness {
	stem := notInName().ReplaceAllString(strings.TrimSuffix(path.Base(file), path.Ext(file)), "_")
	name := stem
	for n := 2; name == "" || slices.ContainsFunc(others, func(h Harness) bool { return h.Name == name }); n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	return Harness{Name: name, Source: file}
}

// FindHarnesses returns a project's own harnesses, and says why it leaves any out.
func FindHarnesses(index *cdecl.Index) (found []Harness, notes []string) {
	for _, file := range index.Files {
		if source.IsHeader(file.Path) || !file.Defines(cdecl.EntryPoint) || index.Project.Role(file.Path) == source.Vendored {
			continue
		}
		if i := slices.IndexFunc(file.Includes, func(i cdecl.Include) bool { return !i.Conditional && frameworks().MatchString(i.Path) }); i >= 0 {
			notes = append(notes, fmt.Sprintf("%s is left out, since it needs %s", file.Path, file.Includes[i].Path))
			continue
		}
		harness := NewHarness(file.Path, found)
		if len(file.Requires) > 0 {
			notes = append(notes, fmt.Sprintf("%s is left out, since it needs a macro; add `%s -D%s=VALUE` to fuzz.build", file.Path, harness.Line(), file.Requires[0]))
			continue
		}
		harness.guard = file.EntryGuard
		found = append(found, harness)
	}
	return found, notes
}

// Line is the line of fuzz.build that links the harness.
func (h Harness) Line() string {
	line := "harness " + h.Name + " " + word(h.Source)
	if h.guard != "" {
		line += " -D" + h.guard
	}
	return line
}

// Link is the line for a new harness, whose function is in the file body. If
// the project's build may leave that file out, the harness then brings it along.
func (r Recipe) Link(h Harness, body string) []string {
	stem := strings.TrimSuffix(path.Base(body), path.Ext(body))
	if body == "" || r.certain == "" || strings.Contains(r.certain, path.Base(body)) || strings.Contains(r.certain, stem+".o") {
		return []string{h.Line()}
	}
	return []string{h.Line() + " || # the build may leave the function out", "  " + h.Line() + " -include " + word(body)}
}

// Lines links the harnesses that a project already had. They may need more
// than can be seen from here, so one that fails does not take the others along.
func Lines(existing []Harness, alone bool) []string {
	lines := make([]string, len(existing))
	for i, harness := range existing {
		if lines[i] = harness.Line(); !alone {
			lines[i] += ` || echo "caulk: not built: ` + harness.Name + `" >&2`
		}
	}
	return lines
}
